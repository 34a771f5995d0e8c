"""Where a file or folder is. What the user typed is parsed once, here, and never read as a URL again."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from upturn.config import Settings

DEFAULT_WAREHOUSE = "warehouse"
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")


@dataclass(frozen=True)
class Location:
    """A path on this machine, or a remote URI. `#`, `?` and `%` are letters like any other in both."""

    place: Path | str

    @classmethod
    def parse(cls, typed: str) -> "Location":
        if _is_volume(typed.removeprefix("dbfs:")):
            return cls(Path(typed.removeprefix("dbfs:")))
        if typed.startswith("file:"):
            return cls(Path(unquote(re.sub(r"^file:(//[^/]*)?", "", typed))).resolve())
        return cls(typed.rstrip("/") if _SCHEME.match(typed) else Path(typed).expanduser().resolve())

    @classmethod
    def from_spark(cls, uri: str) -> "Location":
        """Spark and its catalogs report locations with percent escapes."""
        return cls.parse(uri if uri.startswith("file:") else unquote(uri))

    @property
    def path(self) -> Path | None:
        """None for a remote URI."""
        return self.place if isinstance(self.place, Path) else None

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.path.parent if self.path else str(self).rpartition("/")[0])

    @property
    def for_spark(self) -> str:
        """With its scheme spelled out, or a cluster would look for a local folder on its default file system."""
        return f"{'dbfs' if _is_volume(str(self)) else 'file'}:{self}" if self.path else str(self)

    @property
    def for_reader(self) -> str:
        """Spark's file readers take every path as a glob."""
        return re.sub(r"([*?\[\]{}\\])", r"\\\1", self.for_spark)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.path / name if self.path else f"{self}/{name}")

    def __str__(self) -> str:
        return str(self.place)


def _is_volume(path: str) -> bool:
    """Python reads a Databricks Volume as a folder. Spark must not: `file:` there is the node's own disk."""
    return path.startswith("/Volumes/") and "DATABRICKS_RUNTIME_VERSION" in os.environ


def warehouse_location(settings: Settings) -> Location | None:
    """None for a warehouse in a catalog."""
    return None if settings.catalog_schema else Location.parse(settings.warehouse or DEFAULT_WAREHOUSE)
