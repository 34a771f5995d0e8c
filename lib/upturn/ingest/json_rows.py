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
_MESSAGE_KEYS = {column_key(name) for name in USUAL_NAMES["messages"]}
_ROW_KEYS = {column_key(name) for name in (*USUAL_NAMES["text"], *RESPONSES)}


def json_rows(lines: Iterable[str], *, may_be_document: bool) -> Iterator[Row]:
    """In a document, a row's `line` is its place among the document's rows."""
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
        if isinstance(value, dict) and isinstance(value.get("data"), dict | list):
            yield from (_row(number, item, item) for item in _unwrap(value))
        else:
            yield _row(number, value, line.rstrip("\r\n"))


def keyed(values: dict[str, Any]) -> dict[str, Any]:
    return {column_key(name): value for name, value in values.items()}


def _whole_values(line: str) -> dict[str, Any]:
    """The plain values that a broken line still holds in full, which may say whose turn it was."""
    return {column_key(name): text or number for name, text, number in reversed(_PLAIN_VALUE.findall(line[:10_000]))}


def _is_row_alone(line: str) -> bool:
    try:
        return line[0] in "[{" and isinstance(_decode(line), dict | list)
    except (ValueError, RecursionError):
        return False


def _row(number: int, value: Any, original: Any) -> Row:
    if isinstance(value, list):
        return Row(number, {"messages": value}, original)
    if isinstance(value, dict):
        return Row(number, keyed(value), original)
    return Row(number, {}, original, "not a JSON object or list")


def _document_rows(numbered: Iterable[tuple[int, str]]) -> Iterator[Row]:
    try:
        document = _decode("".join(line for _, line in numbered))
    except (ValueError, RecursionError) as error:
        raise UpturnError(f"not valid JSON: {error}. If it holds one object a line, name it .jsonl.") from None
    yield from (_row(number, item, item) for number, item in enumerate(_unwrap(document), 1))


def _unwrap(document: Any) -> list[Any]:
    """The rows of a list, of an envelope such as Twitter's `data`, or of an object keyed by id."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(data := document.get("data"), dict | list):
        includes = document.get("includes")
        quoted = includes.get("tweets") or [] if isinstance(includes, dict) else []
        return [*(data if isinstance(data, list) else [data]), *quoted]
    for value in document.values():
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and any(isinstance(keyed(first).get(key), list) for key in _MESSAGE_KEYS):
            return list(value)
    is_row = keyed(document).keys() & (_MESSAGE_KEYS | _ROW_KEYS)
    if is_row or not all(isinstance(value, dict | list) for value in document.values()):
        return [document]
    return [
        {"id": key, **(value if isinstance(value, dict) else {"messages": value})} for key, value in document.items()
    ]
