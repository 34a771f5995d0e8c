"""Decode a file, read its entries, and clean or reject each. This runs on the executors."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache, partial
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from upturn.config import Ingest
from upturn.errors import UpturnError
from upturn.ingest.cuts import PIECE_BITS, Cut
from upturn.ingest.entries import DELETED, Entry
from upturn.ingest.reading import Reading, is_header, read_entries
from upturn.ingest.roles import chosen_role
from upturn.ingest.workbooks import WORKBOOKS, sheet_lines
from upturn.text.cleaning import clean_text
from upturn.text.delimited import with_mac_lines
from upturn.text.keys import key_of

_MAX_RAW_CHARS = 10_000
_clean_name = lru_cache(maxsize=4096)(clean_text)


class InputFile(NamedTuple):
    """A file, or a whole table."""

    path: str
    source: str
    # How its lines are to be read. Tables and Parquet files arrive as JSON lines.
    suffix: str
    # Files share a scope if one dialogue's rows may be spread over them.
    scope: int
    is_text: bool = True
    is_table: bool = False


class Record(NamedTuple):
    """A cleaned turn or post. If it has a reason, it has no text, and stands for a turn that was lost."""

    scope: int
    dialogue: str | None
    file: int
    place: int
    line: int
    original_id: str | None = None
    position: str | None = None
    timed: bool = False
    # How many rows of the file before this one were lost with no known dialogue.
    lost_before: int = 0
    speaker: str | None = None
    text: str | None = None
    given_label: str | None = None
    post_id: str | None = None
    parent_id: str | None = None
    turn_key: str | None = None
    reason: str | None = None
    raw: str | None = None
    role: str | None = None
    skipped: str | None = None
    listed: bool = False
    at_end: bool = False
    # The two readings of its time. Only the whole column shows which is right.
    month_first: datetime | None = None
    day_first: datetime | None = None
    # As JSON: Spark cannot compare maps.
    attributes: str | None = None
    endless: bool = False


RECORD_SCHEMA = (
    "scope long, dialogue string, file long, place long, line long, original_id string, position string, "
    "timed boolean, lost_before long, speaker string, text string, given_label string, post_id string, "
    "parent_id string, turn_key string, reason string, raw string, role string, skipped string, "
    "listed boolean, at_end boolean, month_first timestamp, day_first timestamp, attributes string, endless boolean"
)


def read_records(
    lines: Iterator[tuple[Any, ...]], files: Mapping[int, InputFile], cuts: Mapping[int, Cut], settings: Ingest
) -> Iterator[Record]:
    """`lines` are (file, piece, bytes), in order. A table comes in several pieces, and so does a file that was cut."""
    for (file_id, piece), group in groupby(lines, itemgetter(0, 1)):
        yield from read_file(map(itemgetter(2), group), files[file_id], settings, file_id, piece, cuts.get(file_id))[1]


def read_file(
    chunks: Iterator[bytes | None],
    file: InputFile,
    settings: Ingest,
    file_id: int,
    piece: int = 0,
    cut: Cut | None = None,
) -> tuple[Reading, Iterator[Record]]:
    def records() -> Iterator[Record]:
        with _naming(file):
            yield from _records(reading.entries, file_id, piece, cut, file, settings)

    with _naming(file):
        if file.suffix in WORKBOOKS:
            if (content := next(chunks)) is None:
                raise UpturnError(f"a workbook may be ingest.max_record_mb ({settings.max_record_mb}) at most.")
            lines, suffix = sheet_lines(content, partial(is_header, settings=settings)), ".csv"
        else:
            encoding, in_file = settings.encoding if file.is_text else "utf-8", partial(cut.line, piece) if cut else int
            lines, suffix = _decode(chunks, encoding, in_file, settings), file.suffix
        reading = read_entries(lines, file.path, suffix, settings, in_order=not file.is_table)
    return reading, records()


@contextmanager
def _naming(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UpturnError as error:
        hint = " `upturn inspect FILE` tries settings in a second." if "its columns are" in str(error) else ""
        raise UpturnError(f"{file.path}: {error}{hint}") from None


def _decode(
    chunks: Iterable[bytes | None], encoding: str, in_file: Callable[[int], int], settings: Ingest
) -> Iterator[str]:
    """Spark cuts the file at each newline byte, which in UTF-16 is half a character, so the cuts are mended."""
    decoder = codecs.getincrementaldecoder(encoding)()
    count, rest, newline = 0, "", b""
    try:
        for chunk in chunks:
            if chunk is None:
                raise UpturnError(
                    f"line {in_file(count + 1 + len(newline))} is longer than ingest.max_record_mb "
                    f"({settings.max_record_mb})."
                )
            *whole, rest = (rest + decoder.decode(newline + chunk)).split("\n")
            newline = b"\n"
            for line in whole:
                count += 1
                yield (line.removeprefix("\ufeff") if count == 1 else line) + "\n"
        rest += decoder.decode(newline if decoder.getstate()[0] else b"", final=True)
    except UnicodeError:
        raise UpturnError(
            f"line {in_file(count + 1 + len(newline))} is not {encoding} text. Name the file's encoding with, for "
            "example, "
            "--set ingest.encoding=cp1252 (or utf-16)."
        ) from None
    yield from [rest + "\n"] if count else with_mac_lines([rest.removeprefix("\ufeff")])


def _records(
    entries: Iterable[Entry], file_id: int, piece: int, cut: Cut | None, file: InputFile, settings: Ingest
) -> Iterator[Record]:
    lost = 0
    for place, (entry, following) in enumerate(pairwise(chain(entries, [None])), piece << PIECE_BITS):
        assert entry is not None
        line = cut.line(piece, entry.line) if cut else entry.line
        if cut and cut.piece_of(line) != piece:
            continue
        is_gap = entry.skipped == DELETED and bool(entry.dialogue or entry.post_id)
        # A post with nothing to say still links its replies to its parent.
        if entry.skipped and not (is_gap or entry.post_id):
            yield Record(file_id, None, file_id, place, line, skipped=entry.skipped)
            continue
        speaker = entry.speaker and _clean_name(entry.speaker)
        text, reason = (None, entry.problem) if entry.problem or entry.skipped else _checked(entry.text, settings)
        is_post = entry.post_id is not None
        if entry.position is not None and entry.dialogue == entry.original_id:
            # Only a dialogue with an id and an order of its own can have rows in other files.
            scope = file.scope
        else:
            # A row that holds a whole dialogue is numbered within its piece.
            scope = file_id if cut and not entry.listed else file_id ^ piece
        yield Record(
            scope,
            entry.dialogue,
            file_id,
            place,
            line,
            entry.original_id,
            entry.position,
            entry.timed,
            lost,
            speaker,
            text,
            entry.label,
            entry.post_id,
            entry.parent_id,
            post_key(entry.post_id, entry.parent_id, speaker, text) if is_post else None,
            reason,
            _raw(entry.original) if reason else None,
            chosen_role(speaker, entry.role, settings.assistants),
            skipped=None if reason else entry.skipped,
            listed=entry.listed,
            at_end=following is None and file.is_text,
            month_first=entry.time and entry.time.month_first,
            day_first=entry.time and entry.time.day_first,
            attributes=json.dumps(entry.attributes, ensure_ascii=False, separators=(",", ":"))
            if entry.attributes
            else None,
            endless=entry.endless,
        )
        lost += entry.dialogue is None and not is_post


def post_key(post_id: str | None, parent_id: str | None, speaker: str | None, text: str | None) -> str:
    return key_of("post", post_id, parent_id, speaker, text)


def _checked(value: Any, settings: Ingest) -> tuple[str | None, str | None]:
    """The cleaned text, or the reason why there is none."""
    if isinstance(value, dict | list):
        return None, "the text is not a string"
    text = "" if value is None else str(value)
    if len(text) > settings.max_turn_chars:
        return None, f"longer than ingest.max_turn_chars ({settings.max_turn_chars:,})"
    return (cleaned, None) if (cleaned := clean_text(text)) else (None, "no text")


def _raw(original: Any) -> str:
    text = original if isinstance(original, str) else json.dumps(original, ensure_ascii=False, default=repr)
    return text[:_MAX_RAW_CHARS].encode(errors="replace").decode()
