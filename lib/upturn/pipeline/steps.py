"""Costly work in bounded steps, so that a crash loses one step at most."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.progress import progress, working
from upturn.warehouse.rows import materialised
from upturn.warehouse.spark import task_slots
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import Table

_KEY_SPACE = 16**8


class KeyRanges:
    """Rows under hashed keys, to be taken a range at a time. Any range of hashes is an even sample."""

    def __init__(self, rows: DataFrame, key: str) -> None:
        place = F.conv(F.col(key).substr(1, 8), 16, 10).cast("long")
        self.rows = rows.withColumn("key_place", place).transform(materialised)
        self.total = self.rows.count()
        self._start = 0 if self.total else _KEY_SPACE

    @property
    def taken(self) -> int:
        return self.total * self._start // _KEY_SPACE

    def take(self, about: float) -> DataFrame | None:
        """The next rows, about that many; None when there are no more."""
        if (start := self._start) >= _KEY_SPACE:
            return None
        width = math.ceil(_KEY_SPACE * about / self.total)
        self._start = _KEY_SPACE if start + 1.2 * width >= _KEY_SPACE else start + width
        return self.rows.where(F.col("key_place").between(start, self._start - 1)).drop("key_place")


@dataclass(frozen=True)
class Steps:
    title: str
    # The first step shows how fast the work goes. Later ones are sized to take `seconds`.
    first_rows_for_each_slot: int
    seconds: float

    def fill(
        self, warehouse: Warehouse, table: Table, missing: DataFrame, compute: Callable[[DataFrame], DataFrame]
    ) -> int:
        """Append `compute` of the missing rows to the table, on all slots. Returns how many there were."""
        with working("Finding new texts"):
            ranges = KeyRanges(missing, "text_key")
        if not ranges.total:
            return 0
        with progress(self.title, ranges.total) as advance:
            size, done = float(self.first_rows_for_each_slot * task_slots(warehouse.spark)), 0
            while (step := ranges.take(size)) is not None:
                began = time.monotonic()
                warehouse.append(table, compute(step.repartition(task_slots(warehouse.spark))))
                advance(ranges.taken - done)
                growth = min(self.seconds / (time.monotonic() - began), 20)
                size, done = max(size * growth, self.first_rows_for_each_slot), ranges.taken
        return ranges.total
