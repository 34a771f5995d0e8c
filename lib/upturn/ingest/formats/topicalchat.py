"""`topicalchat`: one JSON object keyed by id, in which writers named the feeling of each of their turns."""

from collections.abc import Iterable, Iterator, Sequence

from upturn.ingest.columns import Layout
from upturn.ingest.entries import Entry, Row
from upturn.ingest.formats import messages
from upturn.labels import Label

# "Surprised" and "Curious to dive deeper" have no polarity, and so give no label.
_FEELINGS: dict[str, Label] = {
    "happy": "positive",
    "neutral": "neutral",
    **dict.fromkeys(("sad", "angry", "fearful", "disgusted"), "negative"),
}


def matches(layout: Layout, sample: Sequence[Row]) -> bool:
    contents = [content[0] for row in sample if isinstance(content := row.values.get("content"), list) and content]
    return any(isinstance(first, dict) and "message" in first for first in contents)


def read(rows: Iterable[Row], layout: Layout, sample: Sequence[Row]) -> Iterator[Entry]:
    layout.chosen = layout.chosen.model_copy(update={"messages": "content"})
    return messages.read(rows, layout, sample, lambda feeling: _FEELINGS.get(feeling.strip().lower()))
