"""The two small records that readers deal in: a row of a file, and a turn as found in it."""

import json
import re
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from upturn.labels import Label

if TYPE_CHECKING:
    from upturn.ingest.times import Time

# The position of a turn whose number or time could not be read.
UNREADABLE = "?"
# The position of a turn that its `time` orders.
BY_TIME = "time"
# In an input that names its speakers, one whose name is gone.
UNKNOWN_SPEAKER = ""
# What Reddit leaves in place of a text or an author.
GONE = ("[deleted]", "[removed]")
DELETED, MEDIA, NOTICES = "deleted turns", "media", "notices"

_WHOLE_FLOAT = re.compile(r"(\d+)[.,]0+")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d{1,2}")


class Row(NamedTuple):
    """A CSV row or JSON object, keyed by `column_key`. One that could not be read has a problem, and the values
    that could be made out.
    """

    line: int
    values: dict[str, Any]
    original: Any
    problem: str | None = None


class Entry(NamedTuple):
    """A turn, before cleaning. One with a problem is rejected, but keeps its place in its dialogue."""

    line: int
    original: Any
    text: Any = None
    # Groups the turns of one file. None for a post, and for a row whose dialogue is unknown.
    dialogue: str | None = None
    original_id: str | None = None
    speaker: str | None = None
    label: Label | None = None
    # A number that orders the turns. Times may tie; turn numbers may not.
    position: str | None = None
    timed: bool = False
    post_id: str | None = None
    parent_id: str | None = None
    problem: str | None = None
    role: str | None = None
    # Why it is not speech. Such an entry is counted, and leaves no gap unless it is `DELETED`.
    skipped: str | None = None
    # Whether one row holds its whole dialogue.
    listed: bool = False
    time: "Time | None" = None
    attributes: dict[str, str] | None = None
    # Whether its dialogue is a whole channel, which is cut at long silences.
    endless: bool = False


def as_text(value: Any) -> str | None:
    """A name or an id as a string; None where the cell is empty."""
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.strip().encode(errors="replace").decode() or None


def as_id(value: Any) -> str | None:
    """An id, with what a trip through floating point added taken off again: `3.0` is `3`."""
    text = as_text(value)
    if text is None or text.isdigit():
        return text
    if whole := _WHOLE_FLOAT.fullmatch(text):
        return whole[1]
    if _SCIENTIFIC.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        digits_kept = len(number.as_tuple().digits) > number.adjusted()
        # Spreadsheets start rounding at 12 digits, and floats after 2**53.
        if number == int(number) and (number < 10**11 or (digits_kept and number < 2**53)):
            return str(int(number))
    return text


def id_problem(*ids: str | None) -> str | None:
    rounded = any(text and not text.isdigit() and _SCIENTIFIC.fullmatch(text) for text in ids)
    return "an id was rounded to scientific notation; export ids as text" if rounded else None
