"""Run a plain Python generator over a DataFrame's rows, a partition at a time, through Arrow."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

_BATCH_ROWS = 5000


def map_rows(
    frame: DataFrame, function: Callable[[Iterator[tuple[Any, ...]]], Iterable[tuple[Any, ...]]], schema: str
) -> DataFrame:
    """`function` takes a partition's rows as tuples, in order, and yields tuples that match `schema`."""
    struct = StructType.fromDDL(schema)
    assert isinstance(struct, StructType)
    arrow = to_arrow_schema(struct)

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        rows = (row for batch in batches for row in zip(*map(_values, batch.columns), strict=True))
        results = iter(function(rows))
        while chunk := list(islice(results, _BATCH_ROWS)):
            columns = [pa.array(values, f.type) for values, f in zip(zip(*chunk, strict=True), arrow, strict=True)]
            yield pa.RecordBatch.from_arrays(columns, schema=arrow)

    return frame.mapInArrow(run, struct)


def _values(column: pa.Array) -> list[Any]:
    # NumPy is the faster way out of Arrow, but would turn numbers into floats wherever one is null.
    is_text = pa.types.is_string(column.type) or pa.types.is_binary(column.type)
    if is_text or (pa.types.is_primitive(column.type) and not column.null_count):
        return list(column.to_numpy(zero_copy_only=False).tolist())
    return list(column.to_pylist())
