"""A set of keys, to be looked up in a large table without shuffling that table."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.spark.rows import materialised

_MOST_TO_BROADCAST = 2_000_000


class Keys:
    def __init__(self, column: DataFrame) -> None:
        """The distinct values of a one-column frame. A null counts as a value."""
        self.rows = materialised(column.distinct())
        self.total = self.rows.count()

    def among(self, frame: DataFrame) -> DataFrame:
        """The rows that have one of the keys in their column of the same name."""
        return self._join(frame, "left_semi")

    def outside(self, frame: DataFrame) -> DataFrame:
        return self._join(frame, "left_anti") if self.total else frame

    def _join(self, frame: DataFrame, how: str) -> DataFrame:
        (name,), wanted = self.rows.columns, self.rows.toDF("wanted_key")
        wanted = F.broadcast(wanted) if self.total <= _MOST_TO_BROADCAST else wanted
        return frame.join(wanted, F.col(name).eqNullSafe(F.col("wanted_key")), how)
