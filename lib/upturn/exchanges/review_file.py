"""The CSV file that a reviewer fills in."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from upturn.errors import UpturnError
from upturn.text.delimited import column_key, find_header, peek, read_rows, spreadsheet_text, with_mac_lines

QUESTION = "Does the speaker feel better in `after` than in `before`? Under `verdict`, write rise, flat or fall."
_TEXTS = ("before", "reply", "after")
# Without it, a spreadsheet would take an id such as 12e45 for a number.
_ID_PREFIX = "x"
_WORDS = {
    "rise": ("rise", "rose", "r", "up", "better", "yes", "y", "true", "1", "2", "+1", "+2", "+"),
    "flat": ("flat", "same", "no change", "none", "no", "n", "false", "0"),
    "fall": ("fall", "fell", "down", "worse", "-1", "-"),
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words}


class Verdict(NamedTuple):
    exchange_key: str
    verdict: str | None
    reviewer: str | None


def write_review(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """The judge's score is left out, so that it cannot sway the reviewer. The BOM tells Excel that this is UTF-8."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["id", *_TEXTS, "verdict", "reviewer"])
    for row in rows:
        cells = [*(row[f"{part}_text"] for part in _TEXTS), row.get("verdict"), row.get("reviewer")]
        writer.writerow([_ID_PREFIX + row["exchange_key"], *(spreadsheet_text(cell or "") for cell in cells)])
    return text.getvalue().encode("utf-8-sig")


def read_review(content: bytes, name: str, encoding: str) -> list[Verdict]:
    """Only the ids, verdicts and reviewers are read, so it is no matter what a spreadsheet did to the texts."""
    text = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    head, lines = peek(with_mac_lines(io.StringIO(text, newline="\n")))
    if not (header := find_header(head, lambda names: {"id", "verdict"} <= set(map(column_key, names)))):
        raise UpturnError(
            f"{name} has no `id` and `verdict` columns in {encoding} text. Give the file that `upturn review` wrote, "
            "saved as CSV; for another encoding, set ingest.encoding."
        )
    verdicts: dict[str, Verdict] = {}
    for row in read_rows(lines, header):
        cells = dict(zip(map(column_key, header.names), (cell.strip() for cell in row.cells), strict=False))
        word = cells.get("verdict", "").lower().lstrip("'").removesuffix(".").removesuffix(".0")
        key = cells.get("id", "").lower().removeprefix(_ID_PREFIX)
        if key == "id" or not (word or key):
            continue
        earlier = verdicts[key].verdict if key in verdicts else None
        if word and (problem := _problem(word, key, earlier)):
            raise UpturnError(f"{name}, line {row.line}: {problem}. Nothing was loaded.")
        if not earlier:
            verdicts[key] = Verdict(key, _VERDICTS.get(word), cells.get("reviewer") or None)
    return list(verdicts.values())


def _problem(word: str, key: str, earlier: str | None) -> str | None:
    if word not in _VERDICTS:
        return f"{word[:40]!r} is not rise, flat or fall"
    if not key:
        return "it has no id"
    return "its id has another verdict above" if earlier not in (None, _VERDICTS[word]) else None
