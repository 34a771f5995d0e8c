"""A large set of keyed rows, taken in bounded steps."""

import math

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.spark.rows import materialised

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
