"""Costly work in bounded steps, so that a crash loses one step at most."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.progress import progress, working
from upturn.spark.ranges import KeyRanges
from upturn.spark.session import task_slots
from upturn.warehouse.definitions import Table
from upturn.warehouse.store import Warehouse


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


def adopt_former_keys(warehouse: Warehouse, table: Table, key: str, former_keys: Sequence[str]) -> None:
    """Results that format 1 stored under a hub model's commit go on under the hash of its weights."""
    if not (former_keys and warehouse.exists(table)):
        return
    stored = warehouse.read(table)
    if not stored.where(F.col("model_key").isin(*former_keys)).isEmpty():
        renamed = stored.replace(list(former_keys), key, ["model_key"])
        # Two commits of the same weights have each scored the same texts.
        warehouse.replace(table, renamed.dropDuplicates(["model_key", "text_key"]))
