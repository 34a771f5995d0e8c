"""Small files on any file system that Spark can reach, with Spark's own credentials and no Spark job."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from upturn.warehouse.locations import escape_glob, qualified


class Folder:
    def __init__(self, spark: SparkSession, location: str) -> None:
        self._location = qualified(location)
        jvm: Any = spark._jvm
        self._path = jvm.org.apache.hadoop.fs.Path
        self._root = self._path(self._location)
        self._system = self._root.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())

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
        """The file appears whole or not at all."""
        unfinished, finished = self._path(self._root, f"{name}.part"), self._path(self._root, name)
        stream = self._system.create(unfinished, True)
        try:
            stream.write(content)
        finally:
            stream.close()
        self._system.delete(finished, False)
        if not self._system.rename(unfinished, finished):
            raise OSError(f"Cannot write {name} in {self._location}")

    def upload(self, file: Path) -> None:
        self._system.copyFromLocalFile(self._path(f"file:{file}"), self._path(self._root, file.name))

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._system.delete(self._path(self._root, name), False)
