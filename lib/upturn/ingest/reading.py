"""One file's lines in, its entries out: tell the format, and call its reader. Knows nothing of Spark."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from upturn.config import Ingest
from upturn.errors import UpturnError
from upturn.ingest.columns import CONTEXTS, RESPONSES, Layout
from upturn.ingest.entries import Entry, Row
from upturn.ingest.formats import (
    channels,
    dailydialog,
    empathetic,
    messages,
    personachat,
    text,
    threads,
    topicalchat,
    turns,
    whatsapp,
)
from upturn.ingest.json_rows import ARCHIVE_START, dig, json_rows, leaves
from upturn.ingest.speech import as_spoken
from upturn.text.delimited import Header, find_header, header_candidates, peek, read_rows

JSON_LINES = (".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv", ".tab")
_SAMPLE_ROWS = 1000

_LINE_READERS: dict[str, Callable[[Iterable[str], str], Iterator[Entry]]] = {
    "text": lambda lines, _: text.read(lines),
    "dailydialog": lambda lines, _: dailydialog.read(lines),
    "personachat": lambda lines, _: personachat.read(lines),
    "whatsapp": whatsapp.read,
}
_ROW_READERS: dict[str, Callable[[Iterable[Row], Layout, Sequence[Row]], Iterator[Entry]]] = {
    "turns": turns.read,
    "meld": turns.read,
    "empathetic": empathetic.read,
    "messages": messages.read,
    "wizard": messages.read,
    "topicalchat": topicalchat.read,
    "threads": threads.read,
    **{name: app.read for name, app in channels.APPS.items()},
}
_OTHER_SUFFIXES = {
    ".py",
    ".js",
    ".java",
    ".c",
    ".h",
    ".sh",
    ".sql",
    ".css",
    ".html",
    ".htm",
    ".xml",
    ".yaml",
    ".yml",
    ".toml",
}


class Reading(NamedTuple):
    format: str
    entries: Iterator[Entry]
    # The column for each part. It is filled in when the first entry is read.
    columns: Mapping[str, str] = {}


def extension(name: str) -> str:
    """The extension under any compression's."""
    return PurePosixPath(name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix


def read_entries(lines: Iterable[str], path: str, suffix: str, settings: Ingest, *, in_order: bool = True) -> Reading:
    """`in_order` is false for a table, whose rows have no order of their own."""
    head, lines = peek(lines)
    first = next((line.strip() for line in head if line.strip()), "")
    if not first and len(head) < 50:
        return Reading("empty", iter(()))
    starts_as_json = first.startswith(('{"', "[{", '["')) or first in ("[", "{") or bool(ARCHIVE_START.match(first))
    is_json = suffix in (".json", *JSON_LINES) or (suffix not in DELIMITED and starts_as_json)
    header = None if is_json else find_header(head, partial(is_header, settings=settings, is_csv=suffix in DELIMITED))

    format: str = settings.format
    if format == "auto" and not is_json and not header and suffix not in DELIMITED:
        format = _line_format(head, suffix)
    if format in _LINE_READERS:
        return Reading(format, _LINE_READERS[format](lines, path))

    if is_json:
        rows = json_rows(lines, may_be_document=suffix not in JSON_LINES)
        sample = list(islice(rows, _SAMPLE_ROWS))
        if not (names := _json_names(sample)):
            unread = chain(sample, rows)
            return Reading("empty", (Entry(r.line, r.original, problem=r.problem or "an empty object") for r in unread))
        layout = Layout(names, settings, path)
        rows = _keyed_rows(chain(sample, rows), layout)
    else:
        # With no header that is known, the widest line is the likeliest, and an error will quote it.
        header = header or max(header_candidates(head), key=lambda line: sum(map(bool, line.names)))
        rows = _delimited_rows(lines, header, layout := Layout(header.names, settings, path))
    sample = list(islice(rows, _SAMPLE_ROWS))
    format = _row_format(layout, sample) if format == "auto" else format
    if not in_order and _ROW_READERS[format] is turns.read and not layout.find("turn_index"):
        layout.require("turn_index")
    return Reading(format, as_spoken(_ROW_READERS[format](chain(sample, rows), layout, sample)), layout.used)


def is_header(names: list[str], settings: Ingest, is_csv: bool = True) -> bool:
    layout = Layout(names, settings)
    has_ids = layout.candidates("dialogue_id") or layout.candidates("post_id") or turns.is_one_channel(layout)
    has_list = is_csv and layout.candidates("messages") and not layout.candidates("text")
    return bool(
        (layout.candidates("text") and has_ids) or has_list or (layout.among(CONTEXTS) and layout.among(RESPONSES))
    )


def _line_format(head: list[str], suffix: str) -> str:
    lines = [line for line in head if line.strip()]
    if whatsapp.matches(head):
        return "whatsapp"
    if any(dailydialog.END_OF_TURN in line for line in lines):
        return "dailydialog"
    numbered = sum(bool(personachat.PERSONA.match(line) or personachat.EXCHANGE.match(line)) for line in lines)
    if 2 * numbered > len(lines):
        return "personachat"
    if kind := text.other_kind(head) or ("code or markup" if suffix in _OTHER_SUFFIXES else None):
        raise UpturnError(f"it looks like {kind}, and not like dialogue. If each line is a turn, give --format text.")
    return "text"


def _json_names(sample: Sequence[Row]) -> list[str]:
    """An object that is null in some rows is no column of its own."""
    names = dict.fromkeys(name for row in sample if not row.problem for name in leaves(row.values))
    objects = {name.partition(".")[0] for name in names if "." in name}
    only_objects = {name for name in objects if all(isinstance(row.values.get(name), dict | None) for row in sample)}
    return [name for name in names if name not in only_objects]


def _keyed_rows(rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
    paths = {layout.key(path): path for path in layout.paths}
    for row in rows:
        values = {layout.key(name): value for name, value in row.values.items()}
        yield row._replace(values=values | {key: dig(row.values, path) for key, path in paths.items()})


def _row_format(layout: Layout, sample: Sequence[Row]) -> str:
    if app := channels.recognise(layout, sample):
        return app
    if turns.is_one_channel(layout):
        return "turns"
    if topicalchat.matches(layout, sample):
        return "topicalchat"
    if empathetic.matches(layout):
        return "empathetic"
    is_turns = bool(layout.candidates("dialogue_id") and layout.candidates("text"))
    fitting: dict[str, bool] = {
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
        f"ingest.columns.{missing}=NAME. If the whole file is one chat, set ingest.dialogue_from=file."
    )


def _delimited_rows(lines: Iterable[str], header: Header, layout: Layout) -> Iterator[Row]:
    keys, width = [layout.key(name) for name in header.names], len(header.names)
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
