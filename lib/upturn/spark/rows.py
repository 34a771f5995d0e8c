"""Run a plain Python generator over a DataFrame's rows, a partition at a time, through Arrow."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from inspect import signature
from itertools import islice
from typing import Any, cast

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from upturn.spark.connect import is_connect, written_out

_BATCH_ROWS = 5000
# A batch is many small tuples with no cycles, which the collector would otherwise walk after every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
# Spark 4.2 asks for the time zone, where earlier releases assume it.
_IN_UTC: dict[str, Any] = {"timezone": "UTC"} if "timezone" in signature(to_arrow_schema).parameters else {}


def is_local(spark: SparkSession) -> bool:
    return not is_connect(spark) and bool(re.fullmatch(r"local(\[.*\])?", spark.sparkContext.master or ""))


def materialised(frame: DataFrame) -> DataFrame:
    """The rows as of now, computed once. A cache would be dropped at each commit to a table that they came from."""
    spark = frame.sparkSession
    if is_connect(spark):
        return written_out(frame)
    if is_local(spark):
        return frame.localCheckpoint(eager=False)
    # A local checkpoint would be lost with an executor. This keeps the lineage, to compute a lost part again.
    level = spark.sparkContext._getJavaStorageLevel(StorageLevel.MEMORY_AND_DISK)
    rows = frame._jdf.javaRDD().persist(level)
    return type(frame)(spark._jsparkSession.createDataFrame(rows, frame._jdf.schema()), spark)


def content_key(content: Column) -> Column:
    """128 bits of hash, under which paid work is stored."""
    return F.sha2(content, 256).substr(1, 32)


def map_rows(
    frame: DataFrame, function: Callable[[Iterator[tuple[Any, ...]]], Iterable[tuple[Any, ...]]], schema: str
) -> DataFrame:
    """`function` takes a partition's rows as tuples, in order, and yields tuples that match `schema`."""
    struct = StructType.fromDDL(schema)
    assert isinstance(struct, StructType)
    arrow = to_arrow_schema(struct, **_IN_UTC)

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        rows = (row for batch in batches for row in zip(*map(_values, batch.columns), strict=True))
        results = iter(function(rows))
        while chunk := list(islice(results, _BATCH_ROWS)):
            columns = [pa.array(values, f.type) for values, f in zip(zip(*chunk, strict=True), arrow, strict=True)]
            yield pa.RecordBatch.from_arrays(columns, schema=arrow)

    return frame.mapInArrow(run, struct)


def extend_rows(
    frame: DataFrame, inputs: Sequence[str], function: Callable[..., Iterable[tuple[Any, ...]]], added: str
) -> DataFrame:
    """Repeat each row with each tuple of `added` columns that `function` makes of its `inputs`."""
    places = [frame.columns.index(name) for name in inputs]

    def extend(rows: Iterator[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
        return ((*row, *more) for row in rows for more in function(*(row[place] for place in places)))

    kept = ", ".join(f"`{field.name}` {field.dataType.simpleString()}" for field in frame.schema.fields)
    return map_rows(frame, extend, f"{kept}, {added}")


def struct_udf(function: Callable[..., object], schema: str) -> Callable[..., Column]:
    """A pandas UDF. Spark may copy a deterministic one into a filter, and so run it twice."""
    return cast(Callable[..., Column], pandas_udf(function, schema).asNondeterministic())  # type: ignore[call-overload]


def _values(column: pa.Array) -> list[Any]:
    if column.null_count == len(column):
        return [None] * len(column)
    # NumPy is the faster way out of Arrow, but would turn numbers into floats wherever one is null.
    is_text = pa.types.is_string(column.type) or pa.types.is_binary(column.type)
    if is_text or (pa.types.is_primitive(column.type) and not column.null_count):
        return list(column.to_numpy(zero_copy_only=False).tolist())
    return list(column.to_pylist())
