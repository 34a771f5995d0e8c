"""Reading the conversations of an export."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from upturn.errors import UpturnError


class Message(NamedTuple):
    role: str
    text: str


class Conversation(NamedTuple):
    dialogue_id: str
    messages: list[Message]
    # For each message.
    brought_rise: list[bool]
    is_expansion: bool

    @property
    def turn_places(self) -> list[int]:
        """Where the messages are that someone said, which a system message is not."""
        return [place for place, message in enumerate(self.messages) if message.role != "system"]

    @property
    def turns(self) -> list[str]:
        return [self.messages[place].text for place in self.turn_places]


def split_file(export: Path, split: str) -> Path:
    file = export / f"{split}.jsonl"
    if not file.is_file():
        raise UpturnError(f"There is no {file}. Make it with `upturn export {export}`.")
    return file


def read_conversations(file: Path) -> Iterator[Conversation]:
    """Any JSON lines of `messages` will do; the other columns are optional. With no role, it is the user's."""
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                rises = row.get("brought_rise") or [False] * len(row["messages"])
                said = [
                    (Message(str(message.get("role") or "user"), message["content"].strip()), bool(rise))
                    for message, rise in zip(row["messages"], rises, strict=True)
                    if message.get("role") != "system" or isinstance(message.get("content"), str)
                ]
            except (ValueError, LookupError, TypeError, AttributeError):
                raise UpturnError(
                    f"{file}, line {number}: expected JSON with `messages`, each with a `content`."
                ) from None
            name, is_expansion = str(row.get("dialogue_id", number)), row.get("origin") == "expansion"
            yield Conversation(name, [message for message, _ in said], [rise for _, rise in said], is_expansion)
