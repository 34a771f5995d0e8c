"""`turns`: a turn a row. MELD's files are of this kind."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from upturn.errors import UpturnError
from upturn.ingest.columns import TIMES, TURN_IDS, Layout
from upturn.ingest.entries import UNREADABLE, Entry, Row, as_id, as_text, id_problem
from upturn.ingest.roles import stated_role
from upturn.labels import label_from_name

_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?")
_PREFIXED_NUMBER = re.compile(r"[A-Za-z_ #-]+(\d{1,30})")
_DIGITS = re.compile(r"\d+")
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)")


def read(rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
    dialogue, text_column = layout.require("dialogue_id"), layout.require("text")
    speaker, label = layout.find("speaker") or "", layout.find("label") or ""
    order = _order_column(layout, sample)
    order_is_time = order in layout.among(TIMES)
    roles = layout.role_columns()
    seen: dict[str, None] = {}
    for line, values, original, problem in rows:
        dialogue_id = as_id(values.get(dialogue))
        position, is_date = _position(values.get(order)) if order else (None, False)
        timed = order_is_time or is_date
        if problem and dialogue_id and (position or not order) and _is_plausible(dialogue_id, seen):
            yield Entry(line, original, None, dialogue_id, dialogue_id, position=position, timed=timed, problem=problem)
        elif (problem := problem or id_problem(dialogue_id)) or dialogue_id is None:
            yield Entry(line, original, problem=problem or "no dialogue id")
        elif order and position is None:
            problem = "no readable turn number or time"
            yield Entry(line, original, None, dialogue_id, dialogue_id, position=UNREADABLE, problem=problem)
        else:
            seen[dialogue_id] = None
            role, given = stated_role(values, roles), label_from_name(str(values.get(label)))
            who = as_id(values.get(speaker)) if speaker else role
            text = values.get(text_column)
            yield Entry(line, original, text, dialogue_id, dialogue_id, who, given, position, timed, role=role)


def _is_plausible(dialogue_id: str, seen: dict[str, None]) -> bool:
    """Whether what a broken row has in the id's place is an id: one seen before, or one spelled like the last."""
    last = next(reversed(seen), "0")
    return dialogue_id in seen or _DIGITS.sub("0", dialogue_id) == _DIGITS.sub("0", last)


def _order_column(layout: Layout, sample: Sequence[Row]) -> str | None:
    """The column that orders the turns; None if only the order of the rows does."""
    layout.find("turn_index")
    for key in layout.candidates("turn_index"):
        values = [value for row in sample if not row.problem and (value := as_text(row.values.get(key)))]
        if values and 2 * sum(_position(value)[0] is not None for value in values) >= len(values):
            return key
        if values and key not in layout.among(TURN_IDS):
            raise UpturnError(
                f"the column {layout.names[layout.keys.index(key)]!r} holds {values[0][:40]!r}, which is neither a "
                "number nor an ISO time. Name the column that orders the turns with --set "
                "ingest.columns.turn_index=NAME, or set it to `none` to keep the order of the rows."
            )
    return None


def _position(value: Any) -> tuple[str | None, bool]:
    """A number to sort by, and whether it came from a time."""
    text = as_id(value) or ""
    if _NUMBER.fullmatch(text):
        return text, False
    if prefixed := _PREFIXED_NUMBER.fullmatch(text):
        return prefixed[1], False
    if clock := _CLOCK.fullmatch(text):
        return str(int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])), True
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text.removesuffix(" UTC"))
            return str(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), True
    return None, False
