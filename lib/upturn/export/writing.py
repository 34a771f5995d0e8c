"""An export's files. Executors write them in a hidden folder, and they take the last export's place once all are
whole.
"""

from collections.abc import Mapping
from contextlib import suppress

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from upturn.errors import UpturnError
from upturn.export.card import CARD, CARD_MARK
from upturn.export.layouts import DEFAULT, PAIRS, file_name
from upturn.export.splits import SPLITS
from upturn.locations import Location
from upturn.spark.files import Folder

_STAGED, _PREVIOUS = "__upturn_next", "__upturn_previous"
_FORMATS = {"jsonl": "json", "parquet": "parquet"}


_NAMES = [
    *(file_name(name, split, suffix) for name in (DEFAULT, PAIRS) for split in SPLITS for suffix in _FORMATS),
    CARD,
]


class Destination:
    def __init__(self, spark: SparkSession, typed: str) -> None:
        self._spark, self._typed = spark, typed
        self._folder = Folder.at(spark, Location.parse(typed))
        self._put_back()
        taken = set(self._folder.names()) & set(_NAMES)
        if taken and not (CARD in taken and CARD_MARK.encode() in self._folder.read(CARD)):
            raise UpturnError(f"{typed} holds files that an export would overwrite. Name another folder.")

    def write(self, splits: Mapping[tuple[str, str], DataFrame], card: str) -> None:
        """`splits` are by dataset and split."""
        staged = self._inside(_STAGED)
        try:
            self._folder.delete_folder(_STAGED)
            staged.write(CARD, card.encode())
            for (dataset, split), rows in splits.items():
                # Ordered by hash, a file is shuffled, and the same every time.
                ordered = rows.repartition(1).sortWithinPartitions(F.col("key")).drop("split", "key")
                for suffix, format in _FORMATS.items():
                    self._write_one(ordered, format, file_name(dataset, split, suffix))
            self._swap(staged)
        except BaseException:
            with suppress(Exception):
                self._put_back()
            raise
        finally:
            self._folder.delete_folder(_STAGED)

    def _write_one(self, rows: DataFrame, format: str, name: str) -> None:
        parts = self._inside(f"{_STAGED}/{name}.parts")
        rows.write.format(format).option("ignoreNullFields", "false").save(parts.location.for_spark)
        if not (written := [part for part in parts.names() if part.startswith("part-")]):
            raise UpturnError(
                f"Executors write an export, so {self._typed} must be a folder or URI that all nodes share."
            )
        parts.move(written[0], self._inside(_STAGED), name)

    def _swap(self, staged: Folder) -> None:
        """The card leaves first and arrives last, so a folder with a card holds one whole export."""
        previous = self._inside(_PREVIOUS)
        previous.write("_begun", b"")
        for name in reversed([name for name in _NAMES if name in self._folder.names()]):
            self._folder.move(name, previous, name)
        previous.write("_emptied", b"")
        for name in [name for name in _NAMES if name in staged.names()]:
            staged.move(name, self._folder, name)
        self._folder.delete_folder(_PREVIOUS)

    def _put_back(self) -> None:
        """Undo a swap that failed or was killed."""
        previous = self._inside(_PREVIOUS)
        if (waiting := previous.names()) and CARD not in self._folder.names():
            if "_emptied" in waiting:
                self._folder.delete(_NAMES)
                previous.delete(["_emptied"])
            for name in [name for name in _NAMES if name in waiting]:
                previous.move(name, self._folder, name)
        self._folder.delete_folder(_PREVIOUS)

    def _inside(self, name: str) -> Folder:
        return Folder.at(self._spark, self._folder.location / name)
