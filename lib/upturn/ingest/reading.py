"""One file's lines in, its entries out: tell the format, and call its reader. Knows nothing of Spark."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import PurePosixPath

from upturn.config import Format, Ingest
from upturn.errors import UpturnError
from upturn.ingest.columns import CONTEXTS, RESPONSES, Layout
from upturn.ingest.entries import Entry, Row
from upturn.ingest.formats import (
    dailydialog,
    empathetic,
    messages,
    personachat,
    text,
    threads,
    topicalchat,
    turns,
)
from upturn.ingest.json_rows import json_rows
from upturn.text.delimited import Header, column_key, find_header, header_candidates, peek, read_rows

JSON_LINES = (".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv", ".tab")
_SAMPLE_ROWS = 1000

_LINE_READERS: dict[Format, Callable[[Iterable[str]], Iterator[Entry]]] = {
    "text": text.read,
    "dailydialog": dailydialog.read,
    "personachat": personachat.read,
}
_ROW_READERS: dict[Format, Callable[[Iterable[Row], Layout, Sequence[Row]], Iterator[Entry]]] = {
    "turns": turns.read,
    "meld": turns.read,
    "empathetic": empathetic.read,
    "messages": messages.read,
    "wizard": messages.read,
    "topicalchat": topicalchat.read,
    "threads": threads.read,
}


def extension(name: str) -> str:
    """The extension under any compression's."""
    return PurePosixPath(name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix


def read_entries(lines: Iterable[str], suffix: str, settings: Ingest, *, in_order: bool = True) -> Iterator[Entry]:
    """`in_order` is false for a table, whose rows have no order of their own."""
    head, lines = peek(lines)
    first = next((line.strip() for line in head if line.strip()), "")
    if not first and len(head) < 50:
        return iter(())
    is_json = suffix in (".json", *JSON_LINES) or (suffix not in DELIMITED and first.startswith(('{"', "[{", '["')))
    header = None if is_json else find_header(head, partial(_is_header, settings=settings, is_csv=suffix in DELIMITED))

    format = settings.format
    if format == "auto" and not is_json and not header and suffix not in DELIMITED:
        format = _line_format(head)
    if format in _LINE_READERS:
        return _LINE_READERS[format](lines)

    if is_json:
        rows = json_rows(lines, may_be_document=suffix not in JSON_LINES)
    else:
        # With no header that is known, the widest line is the likeliest, and an error will quote it.
        header = header or max(header_candidates(head), key=lambda line: sum(map(bool, line.names)))
        rows = _delimited_rows(lines, header, Layout(header.names, settings.columns))
    sample = list(islice(rows, _SAMPLE_ROWS))
    names = (
        header.names if header else list(dict.fromkeys(key for row in sample if not row.problem for key in row.values))
    )
    if not header and not names:
        return (Entry(row.line, row.original, problem=row.problem or "an empty object") for row in chain(sample, rows))
    layout = Layout(names, settings.columns)
    format = _row_format(layout, sample) if format == "auto" else format
    if not in_order and _ROW_READERS[format] is turns.read and not layout.find("turn_index"):
        layout.require("turn_index")
    return _ROW_READERS[format](chain(sample, rows), layout, sample)


def _is_header(names: list[str], settings: Ingest, is_csv: bool) -> bool:
    layout = Layout(names, settings.columns)
    has_ids = layout.candidates("dialogue_id") or layout.candidates("post_id")
    has_list = is_csv and layout.candidates("messages") and not layout.candidates("text")
    return bool(
        (layout.candidates("text") and has_ids) or has_list or (layout.among(CONTEXTS) and layout.among(RESPONSES))
    )


def _line_format(head: list[str]) -> Format:
    lines = [line for line in head if line.strip()]
    if any(dailydialog.END_OF_TURN in line for line in lines):
        return "dailydialog"
    numbered = sum(bool(personachat.PERSONA.match(line) or personachat.EXCHANGE.match(line)) for line in lines)
    return "personachat" if 2 * numbered > len(lines) else "text"


def _row_format(layout: Layout, sample: Sequence[Row]) -> Format:
    if topicalchat.matches(layout, sample):
        return "topicalchat"
    if empathetic.matches(layout):
        return "empathetic"
    is_turns = bool(layout.candidates("dialogue_id") and layout.candidates("text"))
    fitting: dict[Format, bool] = {
        "messages": messages.matches(layout, sample),
        "threads": threads.matches(layout),
        # Posts often name their conversation as well as their parent. Only turn numbers make that a choice.
        "turns": is_turns and (not threads.matches(layout) or bool(layout.among(["turn_index", "turn"]))),
    }
    found = [format for format, fits in fitting.items() if fits]
    if len(found) > 1:
        raise UpturnError(f"it could be {' or '.join(found)}; {layout}. Choose with --format.")
    if found:
        return found[0]
    # A column that the user named, and that is missing, is the likelier cause.
    for part in ("dialogue_id", "text", "messages", "post_id", "parent_id"):
        if getattr(layout.chosen, part):
            layout.find(part)
    missing = "dialogue_id" if layout.candidates("text") else "text"
    raise UpturnError(
        f"cannot tell its format; {layout}. For a turn a row, name the columns with --set "
        f"ingest.columns.{missing}=NAME; for other layouts see --format and docs/inputs.md."
    )


def _delimited_rows(lines: Iterable[str], header: Header, layout: Layout) -> Iterator[Row]:
    keys, width = [column_key(name) for name in header.names], len(header.names)
    # Empty cells at the end of a row are often left off, but a row that stops short of its text is broken.
    needed = max((keys.index(key) + 1 for key in layout.candidates("text")[:1]), default=1)
    native = empathetic.is_native(layout)
    for line, cells, raw in read_rows(lines, header, quoted=not native):
        if native:
            cells = empathetic.native_cells(raw, header.delimiter, width)
        if cells == header.names or (cells[0].startswith("\ufeff") and cells[1:] == header.names[1:]):
            continue
        if len(cells) < needed or any(cell.strip() for cell in cells[width:]):
            yield Row(line, _around_text(keys, cells, needed - 1), raw, f"not the header's {width} fields")
        else:
            yield Row(line, dict(zip(keys, cells, strict=False)), raw)


def _around_text(keys: list[str], cells: list[str], text: int) -> dict[str, str]:
    """What a broken row still tells. Extra fields are from separators in its text; a short row's last may be cut."""
    if len(cells) < len(keys):
        return dict(zip(keys, cells[:-1], strict=False))
    after = len(keys) - text - 1
    return dict(zip(keys, [*cells[:text], "", *cells[len(cells) - after :]], strict=True))
