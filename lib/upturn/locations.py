"""Whether a folder or URI is on this machine."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from upturn.config import Settings

DEFAULT_FOLDER = "warehouse"


def local_path(location: str) -> Path | None:
    """The path on this machine that a folder or URI names, or None for a remote URI."""
    if location.startswith("file:"):
        return Path(unquote(urlsplit(location).path))
    return None if ":/" in location else Path(location).expanduser().absolute()


def warehouse_folder(settings: Settings) -> Path | None:
    """The warehouse's folder, if it is on this machine."""
    return None if settings.catalog_schema else local_path(settings.warehouse or DEFAULT_FOLDER)


def qualified(location: str) -> str:
    """With its scheme spelled out, or a cluster would look for a local folder on its default file system."""
    path = local_path(location)
    return f"file:{path.resolve()}" if path else location.rstrip("/")


def escape_glob(path: str) -> str:
    """Spark takes every path as a glob."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)
