"""Dialogues as they pass through ingest, and the same as a row of slots, in which a lost turn has a place too."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from upturn.ingest.roles import dialogue_roles
from upturn.text.keys import key_of
from upturn.warehouse.tables import ORIGIN_TYPE


class Origin(NamedTuple):
    """How a turn was read. The defaults stand for a turn stored in format 1."""

    file: int | None = None
    line: int | None = None
    # `list` is a dialogue that one row holds whole.
    ordered_by: Literal["number", "time", "rows", "list"] = "rows"
    position: str | None = None
    # Whether its file counts from the start, so that its ids may be ones that another file used for other dialogues.
    afresh: bool = True
    # Whether it was the file's last row, and so may have been cut short.
    at_end: bool = False
    # Whether the input named the speaker.
    named: bool = False
    # As the input states it for this turn.
    role: str | None = None
    # Whether nothing in its dialogue tells the roles, so that they are open to inference.
    role_unknown: bool = False
    # The positions of the rows that were lost next to it; null for one that is not known.
    lost_before: Sequence[str | None] | None = None
    lost_after: Sequence[str | None] | None = None
    # The seconds of silence at which its channel was cut.
    silence: int | None = None
    # A table is read by increments. Its ids never start again, and its line numbers do.
    in_table: bool = False


class Turn(NamedTuple):
    turn_index: int = 0
    turn_key: str = ""
    source: str | None = None
    speaker: str | None = None
    text: str | None = None
    given_label: str | None = None
    post_id: str | None = None
    role: str | None = None
    origin: Origin = Origin()
    # A forgotten turn has this hash in place of its text.
    text_key: str | None = None
    sent_at: datetime | None = None
    # As JSON.
    attributes: str | None = None

    @property
    def is_lost(self) -> bool:
        return self.text is None and self.text_key is None

    @property
    def said(self) -> str | None:
        """What it has in common with the same turn, forgotten or not."""
        return text_key(self.text) if self.text else self.text_key


# File, line, reason and raw text.
Reject = tuple[int, int, str, str | None]


class Dialogue(NamedTuple):
    dialogue_id: str | None
    original_id: str | None
    # Only dialogues of one family can be the same dialogue: those with one input id or, with no id, the same texts.
    family: str | None
    turns: list[Turn]
    rejects: Sequence[Reject] = ()
    # The ids of stored dialogues that have turned out to be parts of this one.
    absorbed: Sequence[str] = ()
    # Whether all of it is to be kept out.
    forgotten: bool = False
    # How many dialogues of the files just read it stands for. 0 for one that comes from the warehouse.
    readings: int = 1
    repeated_rows: int = 0

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Dialogue":
        dialogue = cls._make(row)
        turns: list[Any] = dialogue.turns
        rejects: Sequence[Any] = dialogue.rejects or ()
        return dialogue._replace(
            turns=[Turn(**turn | {"origin": _origin(turn)}) for turn in turns],
            rejects=[tuple(reject.values()) for reject in rejects],
            absorbed=dialogue.absorbed or (),
        )


TURN_TYPE = (
    "struct<turn_index int, turn_key string, source string, speaker string, text string, given_label string, "
    f"post_id string, role string, origin {ORIGIN_TYPE}, text_key string, sent_at timestamp, attributes string>"
)
DIALOGUE_SCHEMA = (
    f"dialogue_id string, original_id string, family string, turns array<{TURN_TYPE}>, "
    "rejects array<struct<file long, line long, reason string, raw string>>, absorbed array<string>, "
    "forgotten boolean, readings long, repeated_rows long"
)


def text_key(text: str) -> str:
    """families.py has the same in SQL."""
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:20]


def slots_of(turns: Sequence[Turn]) -> list[Turn]:
    """The turns, with a lost one in each gap."""
    slots: list[Turn] = []
    for turn in turns:
        origin = turn.origin
        before = origin.lost_before or [None] * (turn.turn_index - len(slots))
        slots += [Turn(origin=origin._replace(position=position)) for position in before]
        slots.append(turn._replace(origin=origin._replace(lost_before=None, lost_after=None)))
        slots += [Turn(origin=origin._replace(position=position)) for position in origin.lost_after or ()]
    return slots


def turns_of(slots: Sequence[Turn], dialogue_id: str) -> list[Turn]:
    """Number the slots, settle speakers and roles, and leave the lost ones as gaps."""
    named = any(slot.origin.named for slot in slots if not slot.is_lost)
    names = _speakers(slots) if named else ["AB"[index % 2] for index in range(len(slots))]
    roles = dialogue_roles(names, [slot.origin.role for slot in slots])
    turns: list[Turn] = []
    lost: list[str | None] = []
    for index, slot in enumerate(slots):
        if slot.is_lost:
            lost.append(slot.origin.position)
            continue
        origin = slot.origin._replace(lost_before=lost or None, role_unknown=named and roles is None)
        role = roles[index] if roles else None
        key = slot.turn_key if slot.post_id else key_of(dialogue_id, index)
        turns.append(slot._replace(turn_index=index, turn_key=key, speaker=names[index], role=role, origin=origin))
        lost = []
    if lost and turns:
        turns[-1] = turns[-1]._replace(origin=turns[-1].origin._replace(lost_after=lost))
    return turns


def _speakers(slots: Sequence[Turn]) -> list[str | None]:
    """`Ann` and `ann` are one speaker."""
    spellings: dict[str, str] = {}
    names = (None if slot.is_lost else slot.speaker for slot in slots)
    return [spellings.setdefault(name.casefold(), name) if name else None for name in names]


def _origin(turn: dict[str, Any]) -> Origin:
    if turn["origin"]:
        return Origin(**turn["origin"])
    return Origin(named=turn["speaker"] not in (None, "AB"[turn["turn_index"] % 2]))
