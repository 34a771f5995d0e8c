"""From the inputs that the user named to a DataFrame of their lines, read on the executors."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from delta import DeltaTable
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from upturn.config import Ingest
from upturn.errors import UpturnError, first_line
from upturn.ingest.inputs import TABLE_PREFIX, is_glob
from upturn.ingest.reading import DELIMITED, JSON_LINES, extension
from upturn.ingest.records import InputFile
from upturn.locations import escape_glob, local_path, qualified
from upturn.progress import note
from upturn.text.keys import key_of

_READABLE = (".txt", ".json", ".parquet", *JSON_LINES, *DELIMITED)
_UNREADABLE = (".xlsx", ".xls", ".ods", ".zip", ".tar", ".tgz", ".zst", ".xz", ".pdf", ".docx")
# What lies beside the dialogues in a download: notes, and DailyDialog's lists of numbers.
_NOT_DIALOGUES = re.compile(r"(readme|licen[cs]e|dialogues_(act|emotion|topic))(\W|_|$)", re.IGNORECASE)
_MAX_DOCUMENT_BYTES = 2**30
_PART_FILE = re.compile(r"part[-.]\d+")


@dataclass(frozen=True)
class Source:
    file: InputFile
    # As Spark's `_metadata.file_path` has it, or a table's name.
    uri: str
    size: int | None = None
    # Changes when the file, or the way to read it, does. None for a table, which is always read.
    ledger_key: str | None = None

    @property
    def id(self) -> int:
        return _number(self.uri)


def find_sources(spark: SparkSession, inputs: Sequence[str], settings: Ingest) -> list[Source]:
    found = [source for location in inputs for source in _find(spark, location, settings)]
    return list({source.uri: source for source in found}.values())


def read_lines(spark: SparkSession, sources: Sequence[Source], settings: Ingest) -> DataFrame:
    """(file, piece, bytes), each piece's lines together and in order. Rows of tables come as JSON lines."""
    ids = spark.createDataFrame(_ids(sources))
    parts = [_table_lines(spark, source) for source in sources if source.file.is_table]
    parquet = defaultdict(list)
    for source in sources:
        if not source.file.is_table and not source.file.is_text:
            parquet[source.file.scope].append(_literal(source.uri))
    for paths in parquet.values():
        parts.append(_file_lines(spark.read.parquet(*paths), _AS_JSON, ids))
    if texts := [_literal(source.uri) for source in sources if source.file.is_text]:
        # The text reader passes bytes through untouched, whatever their encoding.
        parts.append(_file_lines(spark.read.text(texts, lineSep="\n"), "value", ids))

    lines = reduce(DataFrame.unionByName, parts)
    limit = F.when(F.col("is_document"), _MAX_DOCUMENT_BYTES).otherwise(settings.max_record_mb * 2**20)
    bounded = lines.withColumn("bytes", F.when(F.length("bytes") <= limit, F.col("bytes")))
    ordered = bounded.repartition("file", "piece").sortWithinPartitions("file", "piece", "block", "row")
    return ordered.select("file", "piece", "bytes")


_AS_JSON = (
    "to_json(struct(*), map('ignoreNullFields', 'false', 'timestampFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX\", "
    "'timestampNTZFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\"))"
)


def _ids(sources: Sequence[Source]) -> pa.Table:
    rows = [{"uri": source.uri, "file": source.id, "is_document": source.file.suffix == ".json"} for source in sources]
    return pa.Table.from_pylist(rows)


def _file_lines(frame: DataFrame, content: str, ids: DataFrame) -> DataFrame:
    lines = frame.select(
        F.col("_metadata.file_path").alias("uri"),
        *_line(content, F.lit(0), F.col("_metadata.file_block_start")),
    )
    return lines.join(F.broadcast(ids), "uri", "inner").drop("uri")


def _table_lines(spark: SparkSession, source: Source) -> DataFrame:
    name = source.uri.removeprefix(TABLE_PREFIX)
    frame = spark.table(name) if name != source.uri else spark.read.format("delta").load(name)
    file = F.lit(source.id).cast("long").alias("file")
    return frame.select(file, F.lit(False).alias("is_document"), *_line(_AS_JSON, F.spark_partition_id(), F.lit(0)))


def _line(content: str, piece: Column, block: Column) -> list[Column]:
    return [
        piece.cast("long").alias("piece"),
        block.cast("long").alias("block"),
        F.monotonically_increasing_id().alias("row"),
        F.expr(content).cast("binary").alias("bytes"),
    ]


def _find(spark: SparkSession, location: str, settings: Ingest) -> list[Source]:
    if location.startswith(TABLE_PREFIX):
        name = location.removeprefix(TABLE_PREFIX)
        if not spark.catalog.tableExists(name):
            raise UpturnError(f"There is no table named {name}.")
        return [_table(location, settings.source or name.rpartition(".")[2].strip("`"))]

    path, pattern = local_path(location), is_glob(location)
    uri = qualified(location)
    if not pattern and (not path or path.is_dir()) and DeltaTable.isDeltaTable(spark, uri):
        return [_table(uri, settings.source or _stem(uri))]
    try:
        listing = spark.read.format("binaryFile").option("recursiveFileLookup", "true")
        files = (
            listing.load(uri if pattern else escape_glob(uri))
            .select(*(f"_metadata.file_{name}" for name in ("path", "name", "size", "modification_time")))
            .collect()
        )
    except AnalysisException as error:
        raise UpturnError(f"Cannot read {location}: {first_line(error)}") from None

    names_one_file = not pattern and len(files) == 1 and unquote(files[0].file_path).endswith(PurePosixPath(uri).name)
    if not names_one_file:
        wanted = [f for f in files if _is_dialogue_file(unquote(f.file_name), pattern or settings.format != "auto")]
        if passed_over := sorted({unquote(f.file_name) for f in files} - {unquote(f.file_name) for f in wanted}):
            note(f"Passed over in {location}: {', '.join(passed_over[:5])}{', ...' if passed_over[5:] else ''}")
        files = wanted
    if not files:
        raise UpturnError(
            f"{location} holds no data. upturn reads files that are not empty, end in {', '.join(_READABLE)} "
            "(or .gz), and whose names do not begin with _ or a dot."
        )
    folder = None if names_one_file or pattern else _stem(uri)
    return [_file(f.file_path, f.file_size, f.file_modification_time, folder, settings) for f in files]


def _is_dialogue_file(name: str, any_extension: bool) -> bool:
    readable = extension(name) in _READABLE or (any_extension and extension(name) not in _UNREADABLE)
    return readable and not _NOT_DIALOGUES.match(name)


def _file(uri: str, size: int, modified: object, folder: str | None, settings: Ingest) -> Source:
    path, suffix = re.sub(r"^file:/+", "/", unquote(uri)), extension(unquote(uri))
    if suffix in _UNREADABLE:
        raise UpturnError(f"{path}: upturn does not read {suffix} files. Save or unpack it as CSV, JSON or text.")
    if suffix == ".json" and size > _MAX_DOCUMENT_BYTES:
        raise UpturnError(f"{path}: a .json file may be 1 GiB at most. JSON lines, named .jsonl, have no limit.")
    # Spark and Dask spread one table over part files, so a dialogue's rows may be in any of them.
    is_part = _PART_FILE.match(PurePosixPath(path).name)
    parent = PurePosixPath(re.sub(r"/[^/=]+=[^/]*(?=/)", "", path)).parent
    source = settings.source or folder or _stem(str(parent) if is_part else path)
    is_text = suffix != ".parquet"
    file = InputFile(path, source, suffix if is_text else ".jsonl", _number(str(parent) if is_part else uri), is_text)
    how = settings.model_dump(exclude={"source", "max_reject_share"}, exclude_defaults=True)
    return Source(file, uri, size, key_of(uri, size, modified, how))


def _table(uri: str, source: str) -> Source:
    return Source(
        InputFile(uri.removeprefix("file:"), source, ".jsonl", _number(uri), is_text=False, is_table=True),
        uri,
    )


def _stem(path: str) -> str:
    return re.sub(r"(\.\w{2,8})?(\.gz|\.bz2)?$", "", PurePosixPath(path).name, count=1, flags=re.IGNORECASE)


def _number(text: str) -> int:
    return int(key_of(text)[:15], 16)


def _literal(uri: str) -> str:
    return escape_glob(unquote(uri))
