"""`empathetic`: EmpatheticDialogues, as published or as re-exported."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from upturn.ingest.columns import Layout
from upturn.ingest.entries import Entry, Row
from upturn.ingest.formats import turns


def matches(layout: Layout) -> bool:
    return len(layout.among(["conv_id", "utterance_idx", "utterance"])) == 3


def is_native(layout: Layout) -> bool:
    """The published files have no quoting, and some of their rows have a field more than the header."""
    return matches(layout) and bool(layout.among(["selfeval"]))


def native_cells(line: str, delimiter: str, width: int) -> list[str]:
    """Split on bare delimiters, unless a program has since saved the line with proper quotes."""
    plain = line.split(delimiter)
    if '"' in line and (len(plain) != width or '""' in line or line.startswith('"')):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, strict=True))
            if len(cells) == width:
                return cells
    return plain[:width]


def read(rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
    for entry in turns.read(rows, layout, sample):
        yield (entry._replace(text=entry.text.replace("_comma_", ",")) if isinstance(entry.text, str) else entry)
