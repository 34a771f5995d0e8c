"""The one place where tables are read and committed."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from pyspark.sql import Column, DataFrame, DataFrameWriterV2, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructField, StructType

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.locations import DEFAULT_WAREHOUSE, Location, warehouse_location
from upturn.spark.connect import is_connect
from upturn.spark.failures import plain_failures
from upturn.spark.files import Folder, is_delta_table
from upturn.spark.session import configured, setting
from upturn.warehouse.definitions import FORMAT_VERSION, Table
from upturn.warehouse.history import History
from upturn.warehouse.tables import TABLES

MAX_RETAIN_HOURS = 365 * 24
_RETENTION = "delta.deletedFileRetentionDuration"
_VERSION_PROPERTY = "upturn.format_version"
_PROPERTIES = {
    _VERSION_PROPERTY: str(FORMAT_VERSION),
    # Databricks would otherwise turn these on, and not every reader of Delta supports them.
    "delta.enableDeletionVectors": "false",
    # Statistics would copy people's words into the log, where a vacuum does not reach. No first column is text.
    "delta.dataSkippingNumIndexedCols": "1",
    # Past this age, Delta refuses to read an old version, and loses track of when its files went out of use.
    _RETENTION: f"interval {MAX_RETAIN_HOURS} hours",
    "delta.logRetentionDuration": f"interval {MAX_RETAIN_HOURS} hours",
}
_COMMITS_BETWEEN_COMPACTIONS = 12
_LOG = "_delta_log"
FILE_NAME = "file_name"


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
        self.location = warehouse_location(settings)
        self.folder = self.location.path if self.location else None
        self.name = self.schema or settings.warehouse or DEFAULT_WAREHOUSE
        self.before_commit: Callable[[Table], None] = lambda table: None
        # The format version of each table that has been opened.
        self._formats: dict[str, int] = {}

    def in_schema(self, *name: str) -> str:
        """The quoted name of something in the schema or, with no name, of the schema."""
        return _quoted(*str(self.schema).split("."), *name)

    def identifier(self, table: Table) -> str:
        return (
            f"delta.{_quoted((self.location / table.name).for_spark)}" if self.location else self.in_schema(table.name)
        )

    def holds(self, file: Location) -> bool:
        """Whether a file is part of one of the tables, or of what lies beside them."""
        top = str(file).removeprefix(f"{self.location}/").partition("/")[0]
        return top in TABLES or top.startswith(("_llm_journal", "_scratch"))

    def side_folder(self, name: str) -> Location | None:
        """A place for files beside the tables; None in a catalog that manages its own storage."""
        if self.location:
            return self.location / name
        uri = self.spark.catalog.getDatabase(self.in_schema()).locationUri
        folder = Location.from_spark(uri) / name if uri else None
        return None if folder and not folder.path and is_connect(self.spark) else folder

    def exists(self, table: Table) -> bool:
        if table.name in self._formats:
            return True
        if not self.location:
            found = self.spark.catalog.tableExists(self.identifier(table))
        else:
            found = is_delta_table(self.spark, self.location / table.name)
        if found:
            self._formats[table.name] = self._stored_format(table)
        return found

    def read(self, table: Table) -> DataFrame:
        """The table; with no rows, if it has not been written yet."""
        return _shaped(table, self.spark.table(self.identifier(table))) if self.exists(table) else self.frame(table, [])

    def read_with_file_names(self, table: Table) -> DataFrame:
        stored = self.spark.table(self.identifier(table))
        return _shaped(table, stored.select("*", F.col("_metadata.file_name").alias(FILE_NAME)))

    def file_names(self, table: Table, version: int) -> list[str]:
        rows = self.spark.sql(f"SELECT * FROM {self.identifier(table)} VERSION AS OF {version:d}")
        return [path.rpartition("/")[2] for path in rows.inputFiles()]

    def read_version(self, table: Table, version: int) -> DataFrame:
        if version == self.history(table).version:
            return self.read(table)
        try:
            with plain_failures():
                rows = self.spark.sql(f"SELECT * FROM {self.identifier(table)} VERSION AS OF {version:d}")
                # Counting the rows would not open the files.
                rows.agg(F.max(F.hash(rows.columns[1]))).collect()
        except UpturnError:
            raise UpturnError(
                f"`{table.name}` in {self.name} has no version {version}: it has expired or been vacuumed, or is "
                "yet to "
                "come. Leave export.versions out to use the latest."
            ) from None
        return _shaped(table, rows)

    def frame(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> DataFrame:
        """A few rows from the driver, in a table's shape. As JSON, they need no Python worker."""
        text = F.lit(json.dumps(rows, default=datetime.isoformat))
        parsed = F.inline(F.from_json(text, ArrayType(spark_schema(table)), {"mode": "FAILFAST"}))
        one = self.spark.range(1, numPartitions=1)
        return one.select(parsed) if rows else one.select(parsed).limit(0)

    def history(self, table: Table) -> History:
        return History(self.spark, self.identifier(table) if self.exists(table) else None)

    def append(self, table: Table, rows: DataFrame) -> None:
        self._write(table, rows, "append")
        # Delta's own auto-compaction would look at the table after every commit, at a second each time.
        version = int(
            setting(self.spark, "spark.databricks.delta.lastCommitVersionInSession") or self.history(table).version
        )
        if (version + 1) % _COMMITS_BETWEEN_COMPACTIONS == 0:
            self.spark.sql(f"OPTIMIZE {self.identifier(table)}")

    def replace(self, table: Table, rows: DataFrame) -> None:
        """Swap all the table's rows for `rows`, in one commit."""
        self._write(table, rows, "overwrite")

    def change_matching(self, table: Table, keys: DataFrame, blank: Sequence[str] = ()) -> None:
        """Delete the rows that match `keys` in all of its columns; or, given `blank`, set those columns to null."""
        action = f"UPDATE SET {', '.join(f'{name} = NULL' for name in blank)}" if blank else "DELETE"
        self._merge(table, keys.distinct(), keys.columns, f"WHEN MATCHED THEN {action}")

    def update(self, table: Table, rows: DataFrame, key: Sequence[str]) -> None:
        """Set the other columns of `rows` in the stored rows with the same key."""
        changes = ", ".join(f"{name} = given.{name}" for name in rows.columns if name not in key)
        self._merge(table, rows, key, f"WHEN MATCHED THEN UPDATE SET {changes}")

    def rename(self, table: Table, column: str, names: DataFrame) -> None:
        """Swap each `old` value of the column for its `new` one."""
        given = names.select(F.col("old").alias(column), "new")
        self._merge(table, given, [column], f"WHEN MATCHED THEN UPDATE SET {column} = given.new")

    def apply(self, table: Table, changes: DataFrame, key: Sequence[str]) -> None:
        """In one commit, delete the rows whose change is `gone`, and write or overwrite the others."""
        self.ensure(table)
        clauses = "WHEN MATCHED AND given.gone THEN DELETE WHEN MATCHED THEN UPDATE SET * "
        self._merge(table, changes, key, f"{clauses} WHEN NOT MATCHED AND NOT given.gone THEN INSERT *")

    def vacuum(self, table: Table, retain_hours: float) -> None:
        """Delete the files that only versions older than `retain_hours` need."""
        settings = {
            # The check guards against writers at work, which the warehouse's lock rules out.
            "spark.databricks.delta.retentionDurationCheck.enabled": "false",
            # Or Delta would go by the table's property, whatever hours it is given.
            "spark.databricks.delta.vacuum.retentionWindowIgnore.enabled": "false",
            # Delta lists a table's folder in this many tasks, and the default is 10,000.
            "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",
        }
        self.before_commit(table)
        identifier = self.identifier(table)
        with configured(self.spark, settings) as allowed:
            if allowed:
                self.spark.sql(f"VACUUM {identifier} RETAIN {retain_hours:f} HOURS")
                return
        # Serverless compute allows none of those, and goes by the table's property.
        self._set_properties(table, {_RETENTION: f"interval {retain_hours * 3600:.0f} seconds"})
        try:
            self.spark.sql(f"VACUUM {identifier}")
        finally:
            self._set_properties(table, _PROPERTIES)

    def _set_properties(self, table: Table, properties: Mapping[str, str]) -> None:
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        self.spark.sql(f"ALTER TABLE {self.identifier(table)} SET TBLPROPERTIES ({pairs})")

    def ensure(self, table: Table) -> None:
        if not self.exists(table):
            self.append(table, self.frame(table, []))

    def is_outdated(self, table: Table) -> bool:
        return self.exists(table) and self._formats[table.name] < FORMAT_VERSION

    def upgrade(self, table: Table) -> None:
        """Bring a table to today's definition. No row is rewritten, and each step can be repeated."""
        identifier = self.identifier(table)
        stored = self.spark.table(identifier).columns
        if added := [
            f"{f.name} {f.type} COMMENT {text_literal(f.comment)}" for f in table.fields if f.name not in stored
        ]:
            self.spark.sql(f"ALTER TABLE {identifier} ADD COLUMNS ({', '.join(added)})")
        if self.is_outdated(table):
            self._set_properties(table, _PROPERTIES)
            self._formats[table.name] = FORMAT_VERSION

    def _merge(self, table: Table, given: DataFrame, key: Sequence[str], clauses: str) -> None:
        if not self.exists(table):
            return
        self.before_commit(table)
        self.upgrade(table)
        same = " AND ".join(f"stored.{name} = given.{name}" for name in key)
        given.createOrReplaceTempView(view := f"upturn_{uuid.uuid4().hex}")
        try:
            self.spark.sql(f"MERGE INTO {self.identifier(table)} stored USING {view} given ON {same} {clauses}")
        finally:
            self.spark.catalog.dropTempView(view)

    def _write(self, table: Table, rows: DataFrame, mode: str) -> None:
        self.before_commit(table)
        shaped = rows.select(*(_typed(F.col(field.name), field) for field in spark_schema(table).fields))
        if not self.exists(table):
            self._create(table, shaped)
            return
        self.upgrade(table)
        writer = shaped.write.format("delta").mode(mode)
        if self.location:
            writer.save((self.location / table.name).for_spark)
        else:
            writer.insertInto(self.identifier(table))

    def _create(self, table: Table, rows: DataFrame) -> None:
        self.ensure_schema()
        home = self.side_folder(table.name)
        # Delta makes its log's folder first, so a killed attempt has one. A vacuum would delete anyone else's files.
        found = Folder.at(self.spark, home).names() if home else []
        if found and _LOG not in found:
            raise UpturnError(f"{home} holds files that upturn did not write. Use another warehouse.")
        if home and found and self.schema:
            self._adopt(table, home, rows)
        else:
            _creator(table, rows, self.identifier(table)).createOrReplace()
        self._formats[table.name] = FORMAT_VERSION

    def _adopt(self, table: Table, home: Location, rows: DataFrame) -> None:
        """A catalog will not create a table over what a killed attempt left, but it will register one."""
        by_path = f"delta.{_quoted(home.for_spark)}"
        if is_delta_table(self.spark, home):
            self._stored_format(table, by_path)
        _creator(table, rows, by_path).createOrReplace()
        self.spark.sql(f"CREATE TABLE {self.identifier(table)} USING delta LOCATION {text_literal(home.for_spark)}")

    def ensure_schema(self) -> None:
        if self.schema and not self.spark.catalog.databaseExists(self.in_schema()):
            self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self.in_schema()}")

    def _stored_format(self, table: Table, identifier: str | None = None) -> int:
        properties = self.spark.sql(f"SHOW TBLPROPERTIES {identifier or self.identifier(table)}").collect()
        stored = next((row.value for row in properties if row.key == _VERSION_PROPERTY), None)
        if stored is None:
            raise UpturnError(
                f"{self.name} has a table `{table.name}` that upturn did not make. Use another warehouse."
            )
        if int(stored) > FORMAT_VERSION:
            raise UpturnError(f"`{table.name}` in {self.name} was written by a newer upturn. Upgrade to open it.")
        return int(stored)


def text_literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _creator(table: Table, rows: DataFrame, identifier: str) -> DataFrameWriterV2:
    creator = rows.writeTo(identifier).using("delta")
    for key, value in (_PROPERTIES | {"comment": table.comment}).items():
        creator = creator.tableProperty(key, value)
    return creator


def _shaped(table: Table, stored: DataFrame) -> DataFrame:
    """A column that was defined after the table was written reads as null."""
    have = stored.columns
    missing = [_typed(F.lit(None), field) for field in spark_schema(table).fields if field.name not in have]
    return stored.select("*", *missing) if missing else stored


def _typed(column: Column, field: StructField) -> Column:
    # As an object, Spark Connect would send the type with a collation, which other readers of Delta refuse.
    return column.cast(field.dataType.simpleString()).alias(field.name, metadata=field.metadata)


def _quoted(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)
