"""Rows from JSON lines or from one JSON document."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from upturn.errors import UpturnError
from upturn.ingest.columns import RESPONSES, USUAL_NAMES
from upturn.ingest.entries import Row
from upturn.text.delimited import column_key

# Numbers with a fraction stay as written: a float cannot hold a 19-digit id.
_decode = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False).decode
_PLAIN_VALUE = re.compile(r'"(\w+)" ?: ?(?:"([^"\\]*)"|([\d.]+))(?= ?[,}])')
# Twitter's archive is JSON that a script assigns to a variable.
ARCHIVE_START = re.compile(r"^\s*window\.YTD\.[\w.]+ ?= ?")
_ENVELOPES = ("statuses", "tweets", "results", "items", "records", "rows", "posts", "comments")
_MAX_DEPTH = 3
_MESSAGE_KEYS = {column_key(name) for name in USUAL_NAMES["messages"]}
_ROW_KEYS = {column_key(name) for name in (*USUAL_NAMES["text"], *RESPONSES)}


def json_rows(lines: Iterable[str], *, may_be_document: bool) -> Iterator[Row]:
    """The values are by the file's own names. In a document, a row's `line` is its place among the document's rows."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    head = [pair for _, pair in zip(range(3), numbered, strict=False)]
    is_lines = len(head) > 1 and any(_is_row_alone(line) for _, line in head[: 1 if head[0][1][0] == "[" else 3])
    if head and ((may_be_document and not is_lines) or head[0][1].strip() == "["):
        yield from _document_rows(chain(head, numbered))
        return
    for number, line in chain(head, numbered):
        try:
            value = _decode(line.rstrip(", \r\n"))
        except (ValueError, RecursionError):
            yield Row(number, _whole_values(line), line.rstrip("\r\n"), "not valid JSON")
            continue
        if isinstance(value, dict) and any(isinstance(value.get(key), dict | list) for key in ("data", "statuses")):
            yield from (row for item in _unwrap(value) for row in _rows(number, item, item))
        else:
            yield from _rows(number, value, value if isinstance(value, dict) and "ts" in value else line.rstrip("\r\n"))


def keyed(values: dict[str, Any], *, nested: bool = False) -> dict[str, Any]:
    """With `nested`, an object gives way to the values in it, as in `author.name`."""
    if nested and any(isinstance(value, dict) for value in values.values()):
        plain = {
            name: value
            for name, value in values.items()
            if not isinstance(value, dict) or column_key(name) in _ROW_KEYS
        }
        values = {path: dig(values, path) for path in leaves(values) if "." in path} | plain
    return {column_key(name): value for name, value in values.items()}


def leaves(values: dict[str, Any], depth: int = _MAX_DEPTH) -> Iterator[str]:
    """The dotted path of each value that is no object."""
    for name, value in values.items():
        if not isinstance(value, dict):
            yield name
        elif depth:
            yield from (f"{name}.{path}" for path in leaves(value, depth - 1))


def dig(values: Any, path: str) -> Any:
    if isinstance(values, dict) and path in values:
        return values[path]
    for name in path.split("."):
        values = values.get(name) if isinstance(values, dict) else None
    return values


def _whole_values(line: str) -> dict[str, Any]:
    """The plain values that a broken line still holds in full, which may say whose turn it was."""
    return {name: text or number for name, text, number in reversed(_PLAIN_VALUE.findall(line[:10_000]))}


def _is_row_alone(line: str) -> bool:
    try:
        return line[0] in "[{" and isinstance(_decode(line), dict | list)
    except (ValueError, RecursionError):
        return False


def _rows(number: int, value: Any, original: Any) -> Iterator[Row]:
    if isinstance(value, list):
        yield Row(number, {"messages": value}, original)
    elif not isinstance(value, dict):
        yield Row(number, {}, original, "not a JSON object or list")
    elif root := _tree_root(value):
        yield from _tree_rows(number, root)
    else:
        yield Row(
            number, value["tweet"] if len(value) == 1 and isinstance(value.get("tweet"), dict) else value, original
        )


def _tree_root(value: dict[str, Any]) -> dict[str, Any] | None:
    """A post that holds its replies, as OpenAssistant's `prompt` does."""
    root = value.get("prompt", value)
    is_tree = (
        isinstance(root, dict) and isinstance(root.get("replies"), list) and ("id" in root or "message_id" in root)
    )
    return (
        root
        if is_tree and all(isinstance(reply, dict) and keyed(reply).keys() & _ROW_KEYS for reply in root["replies"])
        else None
    )


def _tree_rows(number: int, root: dict[str, Any]) -> Iterator[Row]:
    waiting = [(root, None)]
    while waiting:
        post, parent_id = waiting.pop()
        values = {"parent_id": parent_id} | {name: value for name, value in post.items() if name != "replies"}
        yield Row(number, values, values)
        replies = post.get("replies") if isinstance(post.get("replies"), list) else ()
        waiting += [
            (reply, post.get("message_id", post.get("id"))) for reply in replies or () if isinstance(reply, dict)
        ]


def _document_rows(numbered: Iterable[tuple[int, str]]) -> Iterator[Row]:
    try:
        document = _decode(ARCHIVE_START.sub("", "".join(line for _, line in numbered), count=1))
    except (ValueError, RecursionError) as error:
        raise UpturnError(f"not valid JSON: {error}. If it holds one object a line, name it .jsonl.") from None
    yield from (row for number, item in enumerate(_unwrap(document), 1) for row in _rows(number, item, item))


def _unwrap(document: Any) -> list[Any]:
    """The rows of a list, of an envelope such as Twitter's `data`, or of an object keyed by id."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(data := document.get("data"), dict | list):
        includes = document.get("includes")
        quoted = includes.get("tweets") or [] if isinstance(includes, dict) else []
        return [*(data if isinstance(data, list) else [data]), *quoted]
    # Telegram's export of a whole account has its chats in a list.
    for path in (*_ENVELOPES, "chats.list"):
        if (
            isinstance(rows := dig(document, path), list)
            and all(isinstance(row, dict) for row in rows)
            and not keyed(document).keys() & _ROW_KEYS
        ):
            return rows
    for value in document.values():
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and any(isinstance(keyed(first).get(key), list) for key in _MESSAGE_KEYS):
            return list(value)
    is_row = keyed(document).keys() & (_MESSAGE_KEYS | _ROW_KEYS) or _tree_root(document)
    if is_row or not all(isinstance(value, dict | list) for value in document.values()):
        return [document]
    return [
        {"id": key, **(value if isinstance(value, dict) else {"messages": value})} for key, value in document.items()
    ]
