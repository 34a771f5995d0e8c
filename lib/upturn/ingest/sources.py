"""From the inputs that the user named to a DataFrame of their lines, read on the executors."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from functools import reduce
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from upturn.config import Ingest
from upturn.errors import UpturnError, first_line
from upturn.ingest.choosing import READABLE, dialogue_files, file_number, input_file, stem
from upturn.ingest.cuts import Cut
from upturn.ingest.cutting import cut_lines, may_cut
from upturn.ingest.inputs import TABLE_PREFIX, is_glob, local_files
from upturn.ingest.reading import extension
from upturn.ingest.records import InputFile
from upturn.ingest.workbooks import WORKBOOKS
from upturn.locations import Location
from upturn.spark.connect import is_connect
from upturn.spark.files import File, Folder, is_delta_table
from upturn.spark.session import task_slots
from upturn.text.keys import key_of

_MAX_DOCUMENT_BYTES = 2**30
_UNIQUE_NAME = re.compile(r"^[\w.-]*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[\w.-]*$")


@dataclass(frozen=True)
class Source:
    file: InputFile
    # As Spark's `_metadata.file_path` has it, or a table's name.
    uri: str
    size: int | None = None
    # Changes when the file, or the way to read it, does. None for a table.
    ledger_key: str | None = None
    # In seconds. Where two files of one ingest differ over a turn, the newer one counts.
    modified: float = 0
    # A table's data files, by ledger key. None where it has none of its own, as a view, and is always read whole.
    parts: Mapping[str, str] | None = None

    @property
    def ledger_keys(self) -> list[str]:
        return list(self.parts or filter(None, [self.ledger_key]))

    @property
    def location(self) -> Location:
        return Location.from_spark(self.uri)

    @property
    def is_hidden(self) -> bool:
        """Spark will not open a file whose name begins with an underscore."""
        return not self.file.is_table and self.location.name.startswith("_")

    @property
    def id(self) -> int:
        return file_number(self.uri)


def find_sources(spark: SparkSession, inputs: Sequence[str], settings: Ingest) -> list[Source]:
    found = [source for location in inputs for source in _find(spark, location, settings)]
    return list({source.uri: source for source in found}.values())


def read_lines(spark: SparkSession, sources: Sequence[Source], settings: Ingest) -> tuple[DataFrame, dict[int, Cut]]:
    """(file, piece, bytes), each piece's lines together and in order; and by file, how the large ones were cut."""
    slots, parts, cuts, small = task_slots(spark), [], {}, []
    fair_share = sum(source.size or 0 for source in sources) / slots
    for source in sources:
        if source.is_hidden or not may_cut(source.file, source.size or 0, fair_share, settings):
            small.append(source)
            continue
        lines, cut = cut_lines(_lines(spark, [source], settings), source.file, slots, settings)
        parts.append(lines)
        if cut:
            cuts[source.id] = cut
    if small:
        parts.append(_lines(spark, small, settings))
    pieces = reduce(DataFrame.unionByName, parts).repartition("file", "piece")
    return pieces.sortWithinPartitions("file", "piece", "block", "row").select("file", "piece", "bytes"), cuts


def _lines(spark: SparkSession, sources: Sequence[Source], settings: Ingest) -> DataFrame:
    """Rows of tables come as JSON lines. A line that is too long has no bytes."""
    ids = spark.createDataFrame(_ids(sources))
    parts = [_table_lines(spark, source) for source in sources if source.file.is_table]
    parquet = defaultdict(list)
    for source in sources:
        if not (source.file.is_table or source.file.is_text or source.file.suffix in WORKBOOKS):
            parquet[source.file.scope].append(source.location.for_reader)
    for paths in parquet.values():
        parts.append(_file_lines(spark.read.parquet(*paths), _AS_JSON, ids))
    parts += [_hidden_lines(spark, source, settings) for source in sources if source.is_hidden]
    if books := [source.location.for_reader for source in sources if source.file.suffix in WORKBOOKS]:
        parts.append(_file_lines(spark.read.format("binaryFile").load(books), "content", ids))
    if texts := [source.location.for_reader for source in sources if source.file.is_text and not source.is_hidden]:
        # The text reader passes bytes through untouched, whatever their encoding.
        parts.append(_file_lines(spark.read.text(texts, lineSep="\n"), "value", ids))

    lines = reduce(DataFrame.unionByName, parts)
    limit = F.when(F.col("is_document"), _MAX_DOCUMENT_BYTES).otherwise(settings.max_record_mb * 2**20)
    return lines.withColumn("bytes", F.when(F.length("bytes") <= limit, F.col("bytes")))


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
    frame = _table_rows(spark, source.uri)
    if source.parts:
        frame = frame.where(F.col("_metadata.file_name").isin(list(source.parts.values())))
    file = F.lit(source.id).cast("long").alias("file")
    return frame.select(file, F.lit(False).alias("is_document"), *_line(_AS_JSON, F.spark_partition_id(), F.lit(0)))


def _hidden_lines(spark: SparkSession, source: Source, settings: Ingest) -> DataFrame:
    """The driver reads such a file, and so it may be no larger than one record."""
    location = source.location
    if (
        not source.file.is_text
        or location.name.lower().endswith((".gz", ".bz2"))
        or (source.size or 0) > settings.max_record_mb * 2**20
    ):
        raise UpturnError(
            f"{location}: a file whose name begins with _ must be plain text, of {settings.max_record_mb} MiB at most. "
            "Rename it."
        )
    lines = Folder.at(spark, location.parent).read(location.name).removesuffix(b"\n").split(b"\n")
    rows = spark.createDataFrame(pa.table({"row": range(len(lines)), "bytes": pa.array(lines, pa.binary())}))
    constants = {"file": source.id, "piece": 0, "block": 0}
    columns = {name: F.lit(value).cast("long") for name, value in constants.items()}
    return rows.withColumns(columns | {"is_document": F.lit(source.file.suffix == ".json")})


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
        return [_table(spark, location, name.rpartition(".")[2].strip("`"), settings)]

    place, pattern = Location.parse(location), is_glob(location)
    if not pattern and (not place.path or place.path.is_dir()) and is_delta_table(spark, place):
        return [_table(spark, place.for_spark, stem(place.name), settings)]
    files = [*_visible_files(spark, place, pattern), *_hidden_files(spark, location, place, pattern)]
    names_one_file = not pattern and len(files) == 1 and files[0].name == place.name
    if not (names_one_file and files):
        wanted = dialogue_files(location, [unquote(file.uri) for file in files], pattern or settings.format != "auto")
        files = [file for file in files if unquote(file.uri) in wanted]
    folder = None if names_one_file or pattern else stem(place.name)
    return [_file(*file, folder, settings) for file in files]


class _Listed(NamedTuple):
    uri: str
    size: int
    modified: datetime

    @property
    def name(self) -> str:
        return unquote(self.uri.rpartition("/")[2])


def _visible_files(spark: SparkSession, place: Location, pattern: bool) -> list[_Listed]:
    try:
        listing = spark.read.format("binaryFile").option("recursiveFileLookup", "true")
        files = listing.load(place.for_spark if pattern else place.for_reader)
    except AnalysisException as error:
        raise UpturnError(f"Cannot read {place}: {first_line(error)}") from None
    described = files.select(*(f"_metadata.file_{name}" for name in ("path", "size", "modification_time")))
    return [_Listed(*row) for row in described.collect()]


def _hidden_files(spark: SparkSession, typed: str, place: Location, pattern: bool) -> list[_Listed]:
    """Such as WhatsApp's `_chat.txt`. Markers like `_SUCCESS`, and what is inside a hidden folder, are not data."""
    root = Location.parse(re.split(r"/[^/]*[*?\[{]", str(place))[0] or "/") if pattern else place
    if (paths := local_files(typed)) is None:
        found = [] if is_connect(spark) else Folder.at(spark, root).find("_")
        found = [file for file in found if not pattern or fnmatchcase(str(file.location), str(place))]
    else:
        found = [File.of(path) for path in paths if path.name.startswith("_")]
    return [
        _Listed(quote(file.location.for_spark, "/:"), file.size, datetime.fromtimestamp(file.modified))
        for file in found
        if file.size
        and (file.location == place or extension(file.location.name) in READABLE)
        and not re.search("/[_.]", str(file.location.parent).removeprefix(str(root)))
    ]


def _file(uri: str, size: int, modified: datetime, folder: str | None, settings: Ingest) -> Source:
    path, suffix = re.sub(r"^file:/+", "/", unquote(uri)), extension(unquote(uri))
    if suffix == ".json" and size > _MAX_DOCUMENT_BYTES:
        raise UpturnError(f"{path}: a .json file may be 1 GiB at most. JSON lines, named .jsonl, have no limit.")
    file = input_file(path, uri, folder, settings)
    return Source(file, uri, size, key_of(uri, size, modified, _how(settings)), modified.timestamp())


def _table(spark: SparkSession, uri: str, name: str, settings: Ingest) -> Source:
    """A table's data files never change, so its increment is those that have not been read."""
    file = InputFile(
        uri.removeprefix("file:"), settings.source or name, ".jsonl", file_number(uri), is_text=False, is_table=True
    )
    try:
        paths = _table_rows(spark, uri).select("_metadata.file_name").inputFiles()
    except AnalysisException:
        paths = []
    names = [path.rpartition("/")[2] for path in paths]
    # Only Spark's own names are sure to be used once.
    parts = (
        {key_of(uri, name, _how(settings)): name for name in names} if all(map(_UNIQUE_NAME.search, names)) else None
    )
    return Source(file, uri, parts=parts or None)


def _table_rows(spark: SparkSession, uri: str) -> DataFrame:
    name = uri.removeprefix(TABLE_PREFIX)
    return spark.table(name) if name != uri else spark.read.format("delta").load(name)


def _how(settings: Ingest) -> dict[str, object]:
    return settings.model_dump(exclude={"source", "max_reject_share"}, exclude_defaults=True)
