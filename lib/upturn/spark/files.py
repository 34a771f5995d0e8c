"""Small files on any file system that Spark can reach, with Spark's own credentials and no Spark job."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from upturn.errors import UpturnError
from upturn.locations import escape_glob, qualified


class Folder:
    def __init__(self, spark: SparkSession, location: str) -> None:
        self._location = qualified(location)
        jvm: Any = spark._jvm
        self._path = jvm.org.apache.hadoop.fs.Path
        self._root = self._path(self._location)
        self._system = self._root.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        if self._location.startswith("file:"):
            # Hadoop's usual view of a local disk leaves a checksum file beside each of ours.
            self._system = jvm.org.apache.hadoop.fs.FileSystem.getLocal(self._system.getConf()).getRawFileSystem()

    def pattern(self, glob: str) -> str:
        return f"{escape_glob(self._location)}/{glob}"

    def names(self, suffix: str) -> list[str]:
        if not self._system.exists(self._root):
            return []
        found = (status.getPath().getName() for status in self._system.listStatus(self._root))
        return [name for name in found if name.endswith(suffix)]

    def read(self, name: str) -> str:
        """A small text file; empty if there is none."""
        if not self._system.exists(path := self._path(self._root, name)):
            return ""
        stream = self._system.open(path)
        try:
            return bytes(stream.readAllBytes()).decode(errors="replace")
        finally:
            stream.close()

    def write(self, name: str, content: bytes) -> None:
        with self._whole(name) as part:
            stream = self._system.create(part, True)
            try:
                stream.write(content)
            finally:
                stream.close()

    def upload(self, file: Path) -> None:
        with self._whole(file.name) as part:
            self._system.copyFromLocalFile(self._path(f"file:{file}"), part)

    @contextmanager
    def _whole(self, name: str) -> Iterator[Any]:
        """The file appears whole or not at all."""
        part, finished = self._path(self._root, f"{name}.part"), self._path(self._root, name)
        yield part
        if self._system.isDirectory(finished):
            self._system.delete(part, False)
            raise UpturnError(f"Cannot write {self._location}/{name}: it is a folder.")
        self._system.delete(finished, False)
        if not self._system.rename(part, finished):
            raise UpturnError(f"Cannot write {name} in {self._location}.")

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._system.delete(self._path(self._root, name), False)
