"""`messages`: a dialogue a row. Wizard of Wikipedia's files are of this kind."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count, dropwhile, pairwise, takewhile
from typing import Any

from upturn.errors import UpturnError
from upturn.ingest.columns import CONTEXTS, RESPONSES, Layout, usual_names
from upturn.ingest.entries import Entry, Row, as_id
from upturn.ingest.extras import attributes
from upturn.ingest.json_rows import keyed, leaves
from upturn.ingest.roles import stated_role
from upturn.ingest.times import read_time
from upturn.labels import Label, label_from_name
from upturn.text.delimited import column_key

_PYTHON_PIECE = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+|\S""")
# Of a preference data set, the dialogue is the one that was chosen.
_TRANSCRIPTS = ("chosen", "transcript", "text")
_TRANSCRIPT_TURN = re.compile(r"(?:^\s*|\n\n)(Human|Assistant): ?")
_TOOLS = {"tool", "function", "function_call", "observation"}


def matches(layout: Layout, sample: Sequence[Row]) -> bool:
    if any(_as_list(row.values.get(key)) is not None for row in sample for key in layout.candidates("messages")):
        return True
    is_whole = not layout.candidates("post_id") or not layout.candidates("parent_id")
    for key in layout.among(_TRANSCRIPTS) if is_whole and not layout.candidates("speaker") else ():
        if 2 * sum(isinstance((_as_list(row.values.get(key)) or [None])[-1], dict) for row in sample) > len(sample):
            return True
    return bool(layout.among(CONTEXTS) and layout.among(RESPONSES))


def read(
    rows: Iterable[Row],
    layout: Layout,
    sample: Sequence[Row],
    read_label: Callable[[str], Label | None] = label_from_name,
) -> Iterator[Entry]:
    if not matches(layout, sample):
        raise UpturnError(
            f"no column holds a list of messages, or a context and a response; {layout}. "
            "Name it with --set ingest.columns.messages=NAME."
        )
    keys = {part: _keys(layout, part) for part in ("messages", "text", "speaker", "label", "role", "sent_at")}
    keys["messages"] += [] if layout.chosen.messages else _TRANSCRIPTS
    layout.use(
        "messages", next((key for row in sample for key in keys["messages"] if _as_list(row.values.get(key))), None)
    )
    kept = _kept(layout, sample, keys["messages"])
    ids = [key for key in (*layout.candidates("dialogue_id"), "id") if key not in keys["messages"]]
    for place, (line, values, original, problem) in enumerate(rows):
        messages = None if problem else _messages(values, keys["messages"])
        shared = Entry(line, None, None, str(place), as_id(_first(values, ids)), listed=True)
        shared = shared._replace(time=read_time(_first(values, keys["sent_at"])), attributes=attributes(values, kept))
        entries = [_entry(message, shared, keys, kept, read_label) for message in messages or ()]
        yield from _without_prompts(entries) or [Entry(line, original, problem=problem or "no messages")]


def _entry(
    message: Any,
    shared: Entry,
    keys: dict[str, list[str]],
    kept: dict[str, str],
    read_label: Callable[[str], Label | None],
) -> Entry:
    """`shared` has what the row says of all its messages."""
    if not isinstance(message, dict):
        return shared._replace(original=message, text=message)
    fields = keyed(message, nested=True)
    speaker, text = as_id(_first(fields, keys["speaker"])), _spoken(_first(fields, keys["text"]))
    role = stated_role(fields, [key for key in keys["role"] if as_id(fields.get(key)) != speaker])
    only_calls_a_tool = not text and (fields.get("toolcalls") or fields.get("functioncall"))
    return shared._replace(
        original=message,
        text=text,
        speaker=speaker or role,
        label=read_label(str(_first(fields, keys["label"]))),
        role=role,
        skipped="tool messages" if only_calls_a_tool or (speaker or "").lower() in _TOOLS else None,
        time=read_time(_first(fields, keys["sent_at"])) or shared.time,
        attributes=(shared.attributes or {}) | (attributes(fields, kept) or {}) or None,
    )


def _kept(layout: Layout, sample: Sequence[Row], lists: list[str]) -> dict[str, str]:
    """A kept column may be the row's, or each message's."""
    if not layout.settings.keep:
        return {}
    messages = (message for row in sample for message in _messages(row.values, lists) or ())
    names = (name for message in messages if isinstance(message, dict) for name in leaves(message))
    return Layout(list(dict.fromkeys([*layout.names, *names])), layout.settings).kept()


def _without_prompts(entries: list[Entry]) -> list[Entry]:
    """`system` instructs a model, unless it is the one that answers, as in SGD and MultiWOZ."""
    speakers = [(entry.speaker or "").lower() for entry in entries if not entry.skipped]
    answers = "system" in dropwhile("system".__eq__, speakers) and len(set(speakers)) == 2
    prompts = {"developer"} if answers else {"developer", "system"}
    return [e._replace(skipped="system prompts") if (e.speaker or "").lower() in prompts else e for e in entries]


def _keys(layout: Layout, part: str) -> list[str]:
    chosen = getattr(layout.chosen, part)
    return [column_key(name) for name in ([chosen] if chosen else usual_names(part))]


def _first(values: dict[str, Any], keys: Iterable[str]) -> Any:
    return next((values[key] for key in keys if values.get(key) is not None), None)


def _messages(values: dict[str, Any], keys: list[str]) -> list[Any] | None:
    for key in keys:
        if (messages := _as_list(values.get(key))) is not None:
            return messages
    context = _first(values, CONTEXTS)
    if context is None and _first(values, RESPONSES) is None:
        return None
    # In PolyAI's layout, context/0, context/1 and so on go back in time.
    earlier = list(takewhile(bool, (values.get(f"context{back}") for back in count())))
    history, response = _as_list(context), _first(values, RESPONSES)
    if history is None:
        history = [context] if context else []
    replies = response if isinstance(response, list) else [response]
    return [*reversed(earlier), *history, *replies]


def _as_list(value: Any) -> list[Any] | None:
    """A list; the list that a CSV cell spells out in JSON or as Python prints it; or the turns of a transcript."""
    if isinstance(value, str) and (opening := _TRANSCRIPT_TURN.match(value)) and opening[1] == "Human":
        parts = _TRANSCRIPT_TURN.split(value.replace("\r\n", "\n"))[1:]
        return [{"role": role, "text": text} for role, text in zip(parts[::2], parts[1::2], strict=True)]
    if isinstance(value, str) and value.lstrip().startswith("["):
        for parse in (json.loads, _python_list):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = parse(value.strip())
                break
    return value if isinstance(value, list) else None


def _python_list(text: str) -> Any:
    """NumPy prints no commas between items, and Python would read strings side by side as one."""
    pieces = _PYTHON_PIECE.findall(text)
    joined = (f"{a}," if a[-1] in "'\"}" and b[0] in "'\"{" else a for a, b in pairwise([*pieces, " "]))
    return ast.literal_eval(" ".join(joined))


def _spoken(content: Any) -> Any:
    """The text parts of a message that may also hold pictures or sound."""
    if not isinstance(content, list):
        return content
    parts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return " ".join(part for part in parts if isinstance(part, str))
