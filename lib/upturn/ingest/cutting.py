"""Deal the lines of large files out to pieces, as cuts.py describes."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from upturn.config import Ingest
from upturn.ingest.cuts import PIECE_BITS, Cut
from upturn.ingest.reading import DELIMITED, JSON_LINES
from upturn.ingest.records import InputFile, read_file
from upturn.spark.rows import materialised
from upturn.text.delimited import MAX_RECORD_LINES

LARGE_BYTES, OVERLAP = 16 * 2**20, MAX_RECORD_LINES
# A record that is too broken to name its dialogue.
IS_LOST = "dialogue IS NULL AND post_id IS NULL AND skipped IS NULL"
_PIECES_FOR_EACH_SLOT = 4
# In these, a row means the same whatever rows came before it.
_FORMATS = ("turns", "meld", "threads", "messages")


def may_cut(file: InputFile, size: int, fair_share: float, settings: Ingest) -> bool:
    """Whether a file of rows is more than one task's share of the work."""
    has_plain_newlines = not file.is_text or b"\n".decode(settings.encoding, "ignore") == "\n"
    return size > max(LARGE_BYTES, fair_share) and file.suffix in (*DELIMITED, *JSON_LINES) and has_plain_newlines


def cut_lines(lines: DataFrame, file: InputFile, slots: int, settings: Ingest) -> tuple[DataFrame, Cut | None]:
    """One file's lines, each under every `piece` that reads it. If its format cannot be cut, they stay in one."""
    lines = materialised(lines)
    blocks = sorted(lines.groupBy("block").agg(F.min("row").alias("first"), F.count("*").alias("lines")).collect())
    *starts, total = accumulate((block.lines for block in blocks), initial=0)
    cut = Cut(max(total // (_PIECES_FOR_EACH_SLOT * slots) + 1, 10 * OVERLAP), OVERLAP)
    if total <= cut.piece_lines:
        return lines, None
    shifts = {block.block: start + 1 - block.first for block, start in zip(blocks, starts, strict=True)}
    line = F.col("row") + _looked_up(F.col("block"), shifts)
    numbered = lines.withColumn("row", line)
    head = [row.bytes for row in sorted(numbered.where(F.col("row") <= OVERLAP).select("row", "bytes").collect())]
    if not _has_separate_rows(head, file, settings):
        return lines, None

    last = cut.piece_of(total)
    first_reader, last_reader = (F.expr(f"(row - 1 + {reach}) div {cut.piece_lines}") for reach in (-OVERLAP, OVERLAP))
    readers = F.sequence(
        first_reader, F.when(F.col("row") <= OVERLAP, last).otherwise(F.least(last_reader, F.lit(last)))
    )
    return numbered.withColumn("piece", F.explode(readers)), cut


def with_losses_of_earlier_pieces(records: DataFrame, file: int) -> DataFrame:
    """Each task counted `lost_before` from the start of its own piece."""
    is_own, piece = F.col("file") == file, F.shiftright("place", PIECE_BITS)
    by_piece = sorted(records.where(is_own).groupBy(piece).agg(F.count_if(F.expr(IS_LOST))).collect())
    pieces, losses = zip(*by_piece, strict=True)
    earlier = _looked_up(piece, dict(zip(pieces, accumulate(losses, initial=0), strict=False)))
    return records.withColumn("lost_before", F.col("lost_before") + F.when(is_own, earlier).otherwise(0))


def _looked_up(key: Column, numbers: Mapping[int, int]) -> Column:
    return F.create_map(*(F.lit(each).cast("long") for pair in numbers.items() for each in pair))[key]


def _has_separate_rows(head: Sequence[bytes | None], file: InputFile, settings: Ingest) -> bool:
    is_one_document = any(line and line.strip().endswith(b"[") for line in head[:50]) and file.suffix in JSON_LINES
    return not is_one_document and read_file(iter(head), file, settings, 0)[0].format in _FORMATS
