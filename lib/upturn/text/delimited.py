"""Rows from CSV and TSV text, as people and spreadsheets save it."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

DELIMITERS = ",\t;|"
_HEADER_WITHIN = 50
# A quote that is still open after this many lines was a stray one.
MAX_RECORD_LINES = 5000

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]*$)")

csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


class Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Dialogue ID`, `dialogue_id` and `dialogueId` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


def spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running someone's text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def matching_keys(keys: Sequence[str], usual: Sequence[str], chosen: str | None = None) -> list[str]:
    """Which of a file's column keys could play a part: the one that the user chose, or else the usual ones in order."""
    return [key for name in ([chosen] if chosen else usual) if (key := column_key(name)) in keys]


def with_mac_lines(lines: Iterable[str]) -> Iterator[str]:
    """A bare carriage return is part of a text, unless the file has no newline at all."""
    for number, line in enumerate(lines):
        is_whole_file = number == 0 and not line.endswith("\n")
        yield from (f"{part}\n" for part in line.removesuffix("\r").split("\r")) if is_whole_file else (line,)


def peek(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """The lines among which a header may stand, and all the lines again."""
    rest = iter(lines)
    head = list(islice(rest, _HEADER_WITHIN))
    return head, chain(head, rest)


def header_candidates(head: list[str]) -> Iterator[Header]:
    """Each line under each delimiter, the widest reading of a line first."""
    for number, line in enumerate(head, 1):
        readings = [Header(number, d, next(csv.reader([_one_line(line)], delimiter=d), [])) for d in DELIMITERS]
        yield from sorted(readings, key=lambda header: -len(header.names))


def find_header(head: list[str], accepts: Callable[[list[str]], bool]) -> Header | None:
    """The first line that names the wanted columns. Titles and empty rows above it are passed over."""
    return next((header for header in header_candidates(head) if accepts(header.names)), None)


def read_rows(lines: Iterable[str], header: Header, *, quoted: bool = True) -> Iterator[Row]:
    """The non-empty rows below a header. A stray quote spoils its own line at most."""
    source = _Rewindable(islice(lines, header.line, None))
    reader = csv.reader(source, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    number, width = header.line + 1, len(header.names)
    while True:
        source.taken.clear()
        try:
            cells = next(reader) if quoted else _one_line(next(source)).split(header.delimiter)
            broken = len(source.taken) > 1 and _swallowed_rows(source.taken, cells, header)
        except StopIteration:
            return
        except csv.Error:
            broken = True
        if broken:
            cells = _split_alone(source.rewind_to_first(), header.delimiter, width)
        if any(cell.strip() for cell in cells):
            yield Row(number, cells, "".join(source.taken).rstrip("\r\n"))
        number += len(source.taken)


def _swallowed_rows(lines: list[str], cells: list[str], header: Header) -> bool:
    """Whether two stray quotes on separate rows paired up, as if around a line break."""
    width = len(header.names)
    if len(cells) < width or any(cells[width:]):
        return True
    first, *others = (_one_line(line).split(header.delimiter) for line in lines)
    quote = next((place for place, cell in enumerate(first) if cell.lstrip().startswith('"')), 0)
    return len(first) == width and all(_is_row_like(first, other, quote) for other in others)


def _is_row_like(first: list[str], other: list[str], quote: int) -> bool:
    """Whether a line opens as the first does, up to the cell with the quote.

    After `1,0,"hello`, the line `1,1,it is 5"` is a row, and `well, yes, ok"` is more of the text.
    """
    if len(other) != len(first) or other[quote].startswith(" ") != first[quote].startswith(" "):
        return False
    pairs = list(zip(first[:quote], other[:quote], strict=True))
    # Any sentence may open with a word and a comma, so the lines must share more: a number's place, or a value.
    has_evidence = any(_has_digit(ours) or (ours and ours == theirs) for ours, theirs in pairs)
    return has_evidence and all(_shape(ours) == _shape(theirs) for ours, theirs in pairs)


def _shape(cell: str) -> int:
    """The number of words in an id or a time, such as 1 for `a7`, and 0 for a name."""
    return len(cell.split()) if _has_digit(cell) else 0


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _split_alone(line: str, delimiter: str, width: int) -> list[str]:
    """Read one line without its neighbours: quotes as plain text, if the fields add up that way."""
    plain = _one_line(line).split(delimiter)
    if len(plain) == width:
        return plain
    return next(csv.reader([_one_line(line)], delimiter=delimiter))


def _one_line(line: str) -> str:
    # pandas leaves a bare carriage return in a text unquoted.
    return line.rstrip("\r\n").replace("\r", " ")


class _Rewindable:
    """Feeds csv.reader, and can hand back the lines of a record that went wrong."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._again: deque[str] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> "_Rewindable":
        return self

    def __next__(self) -> str:
        if len(self.taken) >= MAX_RECORD_LINES:
            raise csv.Error("unclosed quote")
        line = self._again.popleft() if self._again else next(self._lines)
        self.taken.append(line)
        return _one_line(line) + "\n"

    def rewind_to_first(self) -> str:
        self._again.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]
        return self.taken[0]
