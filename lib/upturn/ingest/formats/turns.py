"""`turns`: a turn a row. MELD's files are of this kind."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from upturn.errors import UpturnError
from upturn.ingest.columns import RARER_TIMES, TIMES, TURN_IDS, Layout
from upturn.ingest.entries import BY_TIME, MEDIA, UNREADABLE, Entry, Row, as_id, as_text, id_problem
from upturn.ingest.extras import Extras
from upturn.ingest.formats.channels import channel_name
from upturn.ingest.roles import stated_role
from upturn.labels import label_from_name

_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?")
_PREFIXED_NUMBER = re.compile(r"[A-Za-z_ #-]+(\d{1,30})")
_DIGITS = re.compile(r"\d+")
_CLOCK = re.compile(r"(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?(?:\s?([ap])m)?", re.IGNORECASE)


def is_one_channel(layout: Layout) -> bool:
    """DiscordChatExporter's CSV has no column for the dialogue."""
    return (
        layout.settings.dialogue_from != "column"
        or len(layout.among(["AuthorID", "Author", "Date", "Content", "Reactions"])) == 5
    )


def read(rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
    channel = channel_name(layout.path, layout.settings.dialogue_from) if is_one_channel(layout) else None
    dialogue, text_column = "" if channel else layout.require("dialogue_id"), layout.require("text")
    speaker, label = layout.find("speaker") or "", layout.find("label") or ""
    extras, roles = Extras(layout, sample), layout.role_columns()
    order = layout.use("turn_index", _order_column(layout, sample, extras.time_columns))
    by_time, order_is_time = order in extras.time_columns, order in layout.among(TIMES)
    seen: dict[str, None] = {}
    for line, values, original, problem in rows:
        dialogue_id, time = channel or as_id(values.get(dialogue)), extras.time(values)
        position, is_clock = (time and BY_TIME, True) if by_time else _position(values.get(order))
        placed = Entry(
            line,
            original,
            None,
            dialogue_id,
            dialogue_id,
            position=position,
            timed=order_is_time or is_clock,
            time=time,
            endless=bool(channel),
        )
        if problem and dialogue_id and (position or not order) and (channel or _is_plausible(dialogue_id, seen)):
            yield placed._replace(problem=problem)
        elif (problem := problem or id_problem(dialogue_id)) or dialogue_id is None:
            yield Entry(line, original, problem=problem or "no dialogue id")
        elif order and position is None:
            problem = "no readable turn number or time"
            yield Entry(
                line,
                original,
                None,
                None if channel else dialogue_id,
                dialogue_id,
                position=UNREADABLE,
                problem=problem,
            )
        else:
            seen[dialogue_id] = None
            role, text = stated_role(values, roles), values.get(text_column)
            yield placed._replace(
                text=text,
                speaker=as_id(values.get(speaker)) if speaker else role,
                label=label_from_name(str(values.get(label))) if label else None,
                role=role,
                attributes=extras.attributes(values),
                skipped=MEDIA if not text and as_text(values.get("attachments")) not in (None, "[]") else None,
            )


def _is_plausible(dialogue_id: str, seen: dict[str, None]) -> bool:
    """Whether what a broken row has in the id's place is an id: one seen before, or one spelled like the last."""
    last = next(reversed(seen), "0")
    return dialogue_id in seen or _DIGITS.sub("0", dialogue_id) == _DIGITS.sub("0", last)


def _order_column(layout: Layout, sample: Sequence[Row], time_columns: Sequence[str]) -> str | None:
    """The column that orders the turns; None if only the order of the rows does."""
    layout.find("turn_index")
    for key in layout.candidates("turn_index"):
        if key in time_columns:
            return key
        values = [value for row in sample if not row.problem and (value := as_text(row.values.get(key)))]
        may_pass = not layout.chosen.turn_index and key in layout.among([*TURN_IDS, *RARER_TIMES])
        if may_pass and key not in layout.among(TURN_IDS):
            continue
        if values and 2 * sum(_position(value)[0] is not None for value in values) >= len(values):
            return key
        if values and not may_pass:
            raise UpturnError(
                f"the column {layout.names[layout.keys.index(key)]!r} holds {values[0][:40]!r}, which is neither a "
                "number nor a time. Name the column that orders the turns with --set "
                "ingest.columns.turn_index=NAME, or set it to `none` to keep the order of the rows."
            )
    return None


def _position(value: Any) -> tuple[str | None, bool]:
    """A number to sort by, and whether it came from a clock."""
    text = as_id(value) or ""
    if _NUMBER.fullmatch(text):
        return text, False
    if prefixed := _PREFIXED_NUMBER.fullmatch(text):
        return prefixed[1], False
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        return str(hours * 3600 + int(clock[2]) * 60 + float(clock[3] or 0)), True
    return None, False
