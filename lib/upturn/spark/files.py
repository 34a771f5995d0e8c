"""Small files in a folder, with no Spark job: through Python on this machine, and through Hadoop elsewhere."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from upturn.errors import UpturnError
from upturn.locations import Location
from upturn.spark.connect import is_connect

# A file has this suffix until it is whole.
UNFINISHED = ".part"


class File(NamedTuple):
    location: Location
    size: int
    # In seconds.
    modified: float

    @classmethod
    def of(cls, path: Path) -> "File":
        status = path.stat()
        return cls(Location(path), status.st_size, status.st_mtime)


class Folder(ABC):
    def __init__(self, location: Location) -> None:
        self.location = location

    @staticmethod
    def at(spark: SparkSession, location: Location) -> "Folder":
        if is_connect(spark) and not location.path:
            raise UpturnError(
                f"On Spark Connect, {location} can only be an input. Use a schema, or a folder or Volume."
            )
        return _LocalFolder(location) if location.path else _RemoteFolder(spark, location)

    @abstractmethod
    def names(self) -> list[str]:
        """Of its files and folders; none, if it does not exist."""

    @abstractmethod
    def find(self, prefix: str) -> list[File]:
        """The files at any depth whose names begin so."""

    @abstractmethod
    def read(self, name: str, most: int = 2**30) -> bytes:
        """The file's first bytes."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """The file appears whole or not at all."""

    @abstractmethod
    def move(self, name: str, folder: "Folder", new_name: str) -> None:
        """Into a folder that exists, on the same file system."""

    @abstractmethod
    def delete_folder(self, name: str) -> None:
        """With all that it holds, if it exists."""

    @abstractmethod
    def delete(self, names: Iterable[str]) -> None:
        """Files only, and those that are missing are passed over."""


class _LocalFolder(Folder):
    @property
    def _root(self) -> Path:
        return Path(self.location.place)

    def names(self) -> list[str]:
        return os.listdir(self._root) if self._root.is_dir() else []

    def find(self, prefix: str) -> list[File]:
        return [File.of(path) for path in self._root.rglob(f"{prefix}*") if path.is_file()]

    def read(self, name: str, most: int = 2**30) -> bytes:
        with (self._root / name).open("rb") as file:
            return file.read(most)

    def write(self, name: str, content: bytes) -> None:
        with self._whole(name) as part:
            part.write_bytes(content)

    def move(self, name: str, folder: Folder, new_name: str) -> None:
        (self._root / name).replace(str(folder.location / new_name))

    def delete_folder(self, name: str) -> None:
        shutil.rmtree(self._root / name, ignore_errors=True)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self._root / name).unlink(missing_ok=True)

    @contextmanager
    def _whole(self, name: str) -> Iterator[Path]:
        try:
            if (self._root / name).is_dir():
                raise UpturnError(f"Cannot write {self.location / name}: it is a folder.")
            self._root.mkdir(parents=True, exist_ok=True)
            yield (part := self._root / f"{name}{UNFINISHED}")
            part.replace(self._root / name)
        except OSError as error:
            raise UpturnError(f"Cannot write {self.location / name}: {error.strerror}.") from None


class _RemoteFolder(Folder):
    """It has Spark's own credentials."""

    def __init__(self, spark: SparkSession, location: Location) -> None:
        super().__init__(location)
        jvm: Any = spark._jvm
        self._path = jvm.org.apache.hadoop.fs.Path
        self._root = self._path(location.for_spark)
        self._system = self._root.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())

    def names(self) -> list[str]:
        if not self._system.exists(self._root):
            return []
        return [status.getPath().getName() for status in self._system.listStatus(self._root)]

    def find(self, prefix: str) -> list[File]:
        found, listing = [], self._system.listFiles(self._root, True) if self._system.exists(self._root) else None
        while listing is not None and listing.hasNext():
            status = listing.next()
            if (location := Location(status.getPath().toString())).name.startswith(prefix):
                found.append(File(location, status.getLen(), status.getModificationTime() / 1000))
        return found

    def read(self, name: str, most: int = 2**30) -> bytes:
        stream = self._system.open(self._file(name))
        try:
            return bytes(stream.readNBytes(most))
        finally:
            stream.close()

    def write(self, name: str, content: bytes) -> None:
        with self._whole(name) as part:
            stream = self._system.create(part, True)
            try:
                stream.write(content)
            finally:
                stream.close()

    def move(self, name: str, folder: Folder, new_name: str) -> None:
        if not self._system.rename(self._file(name), self._path((folder.location / new_name).for_spark)):
            raise UpturnError(f"Cannot write {folder.location / new_name}.")

    def delete_folder(self, name: str) -> None:
        self._system.delete(self._file(name), True)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._system.delete(self._file(name), False)

    def _file(self, name: str) -> Any:
        return self._path((self.location / name).for_spark)

    @contextmanager
    def _whole(self, name: str) -> Iterator[Any]:
        if self._system.isDirectory(finished := self._file(name)):
            raise UpturnError(f"Cannot write {self.location / name}: it is a folder.")
        yield (part := self._file(f"{name}{UNFINISHED}"))
        self._system.delete(finished, False)
        if not self._system.rename(part, finished):
            raise UpturnError(f"Cannot write {self.location / name}.")


def is_delta_table(spark: SparkSession, location: Location) -> bool:
    """A log with no commit in it is what a killed first write leaves."""
    if is_connect(spark) and not location.path:
        try:
            return bool(spark.read.format("delta").load(location.for_spark).columns)
        except PySparkException:
            return False
    return any(
        re.fullmatch(r"\d+(\.checkpoint.*\.parquet|\.json)", name)
        for name in Folder.at(spark, location / "_delta_log").names()
    )
