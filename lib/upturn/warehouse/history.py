"""What a table's Delta log says has happened to its rows."""

from functools import cached_property

from pyspark.sql import Row, SparkSession

_DEPTH = 400
_HOUSEKEEPING = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES", "ADD COLUMNS")


class History:
    def __init__(self, spark: SparkSession, identifier: str | None) -> None:
        """The identifier is None for a table that does not exist."""
        self._spark, self._identifier = spark, identifier

    @cached_property
    def version(self) -> int:
        """The last commit that changed the rows; -1 if there is no table."""
        if self._identifier is None:
            return -1
        (latest,) = self._latest(1)
        if latest.operation not in _HOUSEKEEPING:
            return int(latest.version)
        changes = [commit.version for commit in self._commits if commit.operation not in _HOUSEKEEPING]
        return int(max(changes, default=latest.version))

    def only_grew_since(self, version: int) -> bool:
        changes = self._since(version)
        return changes is not None and all(commit.operationParameters.get("mode") == "Append" for commit in changes)

    def may_have_rewritten_since(self, version: int) -> bool:
        """Whether a row may now hold other values. Adding and deleting rows do not count."""
        changes = self._since(version)
        return changes is None or any(
            commit.operationParameters.get("mode") != "Append"
            and commit.operationMetrics.get("numTargetRowsUpdated") != "0"
            for commit in changes
        )

    def _since(self, version: int) -> list[Row] | None:
        """None if the log no longer reaches back that far."""
        if min(commit.version for commit in self._commits) > version + 1:
            return None
        return [c for c in self._commits if c.version > version and c.operation not in _HOUSEKEEPING]

    @cached_property
    def _commits(self) -> list[Row]:
        return self._latest(_DEPTH)

    def _latest(self, count: int) -> list[Row]:
        return self._spark.sql(f"DESCRIBE HISTORY {self._identifier} LIMIT {count}").collect()
