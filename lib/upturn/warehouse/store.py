"""The one place where tables are read and committed."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import unquote

from delta import DeltaTable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructField, StructType

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.locations import DEFAULT_FOLDER, qualified, warehouse_folder
from upturn.warehouse.tables import FORMAT_VERSION, TABLES, Table

_VERSION_PROPERTY = "upturn.format_version"
_PROPERTIES = {
    _VERSION_PROPERTY: str(FORMAT_VERSION),
    # Databricks would otherwise turn these on, and not every reader of Delta supports them.
    "delta.enableDeletionVectors": "false",
    # Statistics would copy people's words into the log, where a vacuum does not reach. No first column is text.
    "delta.dataSkippingNumIndexedCols": "1",
}
_COMMITS_BETWEEN_COMPACTIONS = 12
_HISTORY_DEPTH = 100
_HOUSEKEEPING = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES")


@cache
def spark_schema(table: Table) -> StructType:
    parsed = StructType.fromDDL(", ".join(f"`{field.name}` {field.type}" for field in table.fields))
    assert isinstance(parsed, StructType)
    columns = zip(table.fields, parsed.fields, strict=True)
    return StructType([StructField(f.name, typed.dataType, metadata={"comment": f.comment}) for f, typed in columns])


class Warehouse:
    """A set of Delta tables, under a folder or URI or in a catalog schema."""

    def __init__(self, spark: SparkSession, settings: Settings) -> None:
        self.spark = spark
        self.schema = settings.catalog_schema
        self.folder = warehouse_folder(settings)
        self.name = self.schema or settings.warehouse or DEFAULT_FOLDER
        self._root = qualified(self.name)
        self.before_commit: Callable[[Table], None] = lambda table: None
        self._opened: set[str] = set()

    def in_schema(self, *name: str) -> str:
        """The quoted name of something in the schema or, with no name, of the schema."""
        return _quoted(*str(self.schema).split("."), *name)

    def identifier(self, table: Table) -> str:
        if self.schema:
            return self.in_schema(table.name)
        return f"delta.{_quoted(self._path(table))}"

    def holds(self, uri: str) -> bool:
        """Whether a file is part of one of the tables."""
        inside = unquote(uri).removeprefix(f"{self._root}/")
        return inside.partition("/")[0] in TABLES

    def side_folder(self, name: str) -> str | None:
        """A place for files beside the tables; None in a catalog that manages its own storage."""
        if not self.schema:
            return f"{self._root}/{name}"
        location = self.spark.catalog.getDatabase(self.in_schema()).locationUri
        return f"{unquote(location)}/{name}" if location else None

    def exists(self, table: Table) -> bool:
        if table.name in self._opened:
            return True
        if self.schema:
            found = self.spark.catalog.tableExists(self.identifier(table))
        elif self.folder and not (self.folder / table.name).exists():
            found = False
        else:
            found = DeltaTable.isDeltaTable(self.spark, self._path(table))
        if found:
            self._check_format(table)
            self._opened.add(table.name)
        return found

    def read(self, table: Table) -> DataFrame:
        """The table; with no rows, if it has not been written yet."""
        return self.spark.table(self.identifier(table)) if self.exists(table) else self.frame(table, [])

    def read_version(self, table: Table, version: int) -> DataFrame:
        return self.spark.sql(f"SELECT * FROM {self.identifier(table)} VERSION AS OF {version:d}")

    def frame(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> DataFrame:
        """A few rows from the driver, in a table's shape. As JSON, they need no Python worker."""
        text = F.lit(json.dumps(rows, default=datetime.isoformat))
        parsed = F.inline(F.from_json(text, ArrayType(spark_schema(table)), {"mode": "FAILFAST"}))
        one = self.spark.range(1, numPartitions=1)
        return one.select(parsed) if rows else one.select(parsed).limit(0)

    def version(self, table: Table) -> int:
        """The last commit that changed the table's rows; -1 if there is no table."""
        if not self.exists(table):
            return -1
        for depth in (1, _HISTORY_DEPTH):
            commits = self._delta(table).history(depth).select("version", "operation").collect()
            if changes := [commit.version for commit in commits if commit.operation not in _HOUSEKEEPING]:
                return int(max(changes))
        return int(commits[0].version)

    def only_grew_since(self, table: Table, version: int) -> bool:
        """Whether every later commit only added rows. False if the history no longer reaches back that far."""
        mode = F.col("operationParameters")["mode"].alias("mode")
        commits = self._delta(table).history(_HISTORY_DEPTH).select("version", "operation", mode).collect()
        later = [commit for commit in commits if commit.version > version]
        appends = all(commit.mode == "Append" or commit.operation in _HOUSEKEEPING for commit in later)
        return appends and any(commit.version == version for commit in commits)

    def append(self, table: Table, rows: DataFrame) -> None:
        self._write(table, rows, "append")
        # Delta's own auto-compaction would look at the table after every commit, at a second each time.
        version = int(self.spark.conf.get("spark.databricks.delta.lastCommitVersionInSession", "0") or 0)
        if (version + 1) % _COMMITS_BETWEEN_COMPACTIONS == 0:
            self._delta(table).optimize().executeCompaction()

    def replace(self, table: Table, rows: DataFrame) -> None:
        """Swap all the table's rows for `rows`, in one commit."""
        self._write(table, rows, "overwrite")

    def change_matching(self, table: Table, keys: DataFrame, blank: Sequence[str] = ()) -> None:
        """Delete the rows that match `keys` in all of its columns; or, given `blank`, set those columns to null."""
        if not self.exists(table):
            return
        self.before_commit(table)
        same = " AND ".join(f"stored.{name} = keys.{name}" for name in keys.columns)
        merge = self._delta(table).alias("stored").merge(keys.distinct().alias("keys"), same)
        matched = merge.whenMatchedUpdate(set=dict.fromkeys(blank, "null")) if blank else merge.whenMatchedDelete()
        matched.execute()

    def vacuum(self, table: Table, retain_hours: float) -> None:
        """Delete the files that only versions older than `retain_hours` need."""
        conf = self.spark.conf
        changes = {
            # The check guards against writers at work, which the warehouse's lock rules out.
            "spark.databricks.delta.retentionDurationCheck.enabled": "false",
            # Delta lists a table's folder in this many tasks, and the default is 10,000.
            "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",
        }
        before = {key: str(conf.get(key)) for key in changes}
        try:
            for key, value in changes.items():
                conf.set(key, value)
            self._delta(table).vacuum(retain_hours)
        finally:
            for key, value in before.items():
                conf.set(key, value)

    def ensure(self, table: Table) -> None:
        if not self.exists(table):
            self.append(table, self.frame(table, []))

    def _write(self, table: Table, rows: DataFrame, mode: str) -> None:
        self.before_commit(table)
        shaped = rows.select(
            *(F.col(f.name).cast(f.dataType).alias(f.name, metadata=f.metadata) for f in spark_schema(table).fields)
        )
        if self.exists(table):
            writer = shaped.write.format("delta").mode(mode)
            if self.schema:
                writer.insertInto(self.identifier(table))
            else:
                writer.save(self._path(table))
            return
        if self.schema and not self.spark.catalog.databaseExists(self.in_schema()):
            self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self.in_schema()}")
        creator = shaped.writeTo(self.identifier(table)).using("delta")
        for key, value in (_PROPERTIES | {"comment": table.comment}).items():
            creator = creator.tableProperty(key, value)
        creator.create()
        self._opened.add(table.name)

    def _path(self, table: Table) -> str:
        return f"{self._root}/{table.name}"

    def _delta(self, table: Table) -> DeltaTable:
        if self.schema:
            return DeltaTable.forName(self.spark, self.identifier(table))
        return DeltaTable.forPath(self.spark, self._path(table))

    def _check_format(self, table: Table) -> None:
        properties = self.spark.sql(f"SHOW TBLPROPERTIES {self.identifier(table)}").collect()
        stored = next((row.value for row in properties if row.key == _VERSION_PROPERTY), None)
        if stored is None:
            raise UpturnError(
                f"{self.name} has a table `{table.name}` that upturn did not make. Use another warehouse."
            )
        if int(stored) > FORMAT_VERSION:
            raise UpturnError(f"`{table.name}` in {self.name} was written by a newer upturn. Upgrade to open it.")


def _quoted(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)
