"""The part of a large table that a night's data touches, so that the night's cost follows its own size."""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.spark.keys import Keys
from upturn.warehouse.definitions import Table
from upturn.warehouse.store import FILE_NAME, Warehouse

# Below this, finding a part takes longer than working on the whole.
LARGE_ROWS = 200_000


def is_large(warehouse: Warehouse, table: Table) -> bool:
    return warehouse.exists(table) and warehouse.read(table).count() >= LARGE_ROWS


def rows_where(warehouse: Warehouse, table: Table, choose: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """`choose` of the table. It runs twice: first on its own few columns, to find which files to read in full."""
    if not warehouse.exists(table):
        return choose(warehouse.read(table))
    rows = warehouse.read_with_file_names(table)
    names = [row[0] for row in choose(rows).select(FILE_NAME).distinct().collect()]
    return choose(rows.where(F.col(FILE_NAME).isin(names))).drop(FILE_NAME)


def added_since(warehouse: Warehouse, table: Table, version: int) -> DataFrame:
    """Of a table that has only grown: every row that is new, and any others that compaction has put in new files."""
    rows = warehouse.read_with_file_names(table)
    return rows.where(~F.col(FILE_NAME).isin(warehouse.file_names(table, version))).drop(FILE_NAME)


@dataclass(frozen=True)
class Part:
    """Some dialogues' rows, in any table. With no `dialogue_ids`, the whole warehouse."""

    warehouse: Warehouse
    dialogue_ids: Keys | None = None

    @property
    def is_whole(self) -> bool:
        return self.dialogue_ids is None

    def read(self, table: Table) -> DataFrame:
        if self.dialogue_ids is None:
            return self.warehouse.read(table)
        return rows_where(self.warehouse, table, self.dialogue_ids.among)

    def replace(self, table: Table, rows: DataFrame) -> None:
        """A part takes two commits. After a crash between them, the run log has the stage start again on the whole."""
        if self.dialogue_ids is None:
            self.warehouse.replace(table, rows)
            return
        if not self.dialogue_ids.among(self.warehouse.read(table)).isEmpty():
            self.warehouse.change_matching(table, self.dialogue_ids.rows)
        self.warehouse.append(table, rows)
