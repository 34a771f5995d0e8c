"""What an input's name stands for, as far as that can be told before Spark starts."""

import glob
import re
from pathlib import Path

from upturn.errors import UpturnError
from upturn.locations import Location

TABLE_PREFIX = "table:"


def is_glob(location: str) -> bool:
    path = Location.parse(location).path
    return bool(re.search(r"[*?\[{]", location)) and not (path and path.exists())


def local_files(location: str) -> list[Path] | None:
    """The files that an input names, or None if only Spark can list them."""
    path = None if location.startswith(TABLE_PREFIX) else Location.parse(location).path
    if path is None or (is_glob(location) and "{" in location):
        return None
    matches = [Path(match) for match in glob.glob(str(path))] if is_glob(location) else [path] * path.exists()
    if not matches:
        looks_like_table = re.fullmatch(r"\w+\.\w+\.\w{6,}", location)
        hint = f" For a table, write {TABLE_PREFIX}{location}" if looks_like_table else ""
        raise UpturnError(f"There is no such file or folder: {location}{hint}")
    return [file for match in matches for file in (match.rglob("*") if match.is_dir() else [match]) if file.is_file()]
