"""Put each dialogue's records in order, leaving a gap for every lost turn. This runs on the executors."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from upturn.config import Ingest
from upturn.ingest.entries import UNREADABLE
from upturn.ingest.records import InputFile, Record
from upturn.text.keys import key_of

# A dialogue in which a lost turn is None.
Slots = list[Record | None]


class Turn(NamedTuple):
    turn_index: int
    turn_key: str
    source: str
    speaker: str | None
    text: str
    given_label: str | None
    post_id: str | None = None


class Dialogue(NamedTuple):
    dialogue_id: str | None
    original_id: str | None
    file: int
    line: int
    turns: list[Turn]
    # File, line, reason and raw text.
    rejects: Sequence[tuple[int, int, str, str | None]] = ()
    repeated_rows: int = 0


DIALOGUE_SCHEMA = (
    "dialogue_id string, original_id string, file long, line long, "
    "turns array<struct<turn_index int, turn_key string, source string, speaker string, text string, "
    "given_label string, post_id string>>, "
    "rejects array<struct<file long, line long, reason string, raw string>>, repeated_rows long"
)


def speakers(named: Sequence[str | None]) -> Sequence[str | None]:
    """`Ann` and `ann` are one speaker. Where a dialogue names nobody, two speakers alternate."""
    if not any(named):
        return ["AB"[index % 2] for index in range(len(named))]
    spellings: dict[str, str] = {}
    return [name and spellings.setdefault(name.casefold(), name) for name in named]


def build_dialogues(
    rows: Iterator[tuple[Any, ...]], files: Mapping[int, InputFile], lost: Mapping[int, int], settings: Ingest
) -> Iterator[Dialogue]:
    """`rows` are records, together by dialogue and then in file order. `lost` counts unplaced rejects by scope."""
    for _, group in groupby(rows, itemgetter(0, 1)):
        records = list(map(Record._make, group))
        placed = [record for record in records if record.position != UNREADABLE]
        adrift = [record for record in records if record.position == UNREADABLE]
        file = files[records[0].file]
        for run in _split_restarts(placed):
            if len(run) > settings.max_dialogue_turns:
                limit = f"ingest.max_dialogue_turns ({settings.max_dialogue_turns:,})"
                yield _rejected(run + adrift, f"its dialogue is longer than {limit}")
            elif adrift and (not run or run[0].timed):
                # Turn numbers show where a turn is missing. Times do not.
                yield _rejected(run + adrift, "a turn of its dialogue has no readable time")
            else:
                yield _dialogue(run, adrift, file.source, lost.get(file.scope, 0))
            adrift = []


def _rejected(records: list[Record], reason: str) -> Dialogue:
    rejects = [(r.file, r.line, r.reason or reason, r.raw or r.text) for r in records]
    return Dialogue(None, None, records[0].file, records[0].line, [], rejects)


def _dialogue(records: list[Record], adrift: list[Record], source: str, lost_in_file: int) -> Dialogue:
    first = records[0]
    ordered, clashes, repeated = _order(records)
    rejects = [(r.file, r.line, r.reason, r.raw) for r in records + adrift if r.reason]
    rejects += [(r.file, r.line, "another turn has the same number", r.text) for r in clashes]
    turns = _turns(_with_gaps(ordered, lost_in_file + len(adrift)), first.original_id, source)
    dialogue_id = turns[-1].turn_key if turns else None
    return Dialogue(dialogue_id, first.original_id, first.file, first.line, turns, rejects, repeated)


def _is_numbered(record: Record) -> bool:
    return record.position is not None and not record.timed


def _number(record: Record) -> Decimal:
    return Decimal(record.position or 0)


def _has_clash(records: Sequence[Record]) -> bool:
    said = {(_number(record), record.speaker, record.text) for record in records if record.text}
    return len(said) > len({number for number, _, _ in said})


def _split_restarts(records: list[Record]) -> list[list[Record]]:
    """Files that were joined end to end use one id for several dialogues, each counting from the start."""
    if len({r.position for r in records}) == len(records) or not _is_numbered(records[0]) or not _has_clash(records):
        return [records]
    start = min(map(_number, records))
    runs: list[list[Record]] = []
    for record in records:
        if not runs or _number(record) == start:
            runs.append([])
        runs[-1].append(record)
    return runs if all(len(run) > 1 and not _has_clash(run) for run in runs) else [records]


def _order(records: list[Record]) -> tuple[list[Record], list[Record], int]:
    """One record for each turn, in order; those that clash over a number; and how many rows were repeats."""
    if records[0].position is None:
        return records, [], 0
    records = sorted(records, key=_number)
    if records[0].timed:
        return records, [], 0
    ordered, clashes, repeated = [], [], 0
    for _, same_number in groupby(records, _number):
        first, *others = same_number
        readable = [record for record in (first, *others) if record.text]
        if others and _has_clash(readable):
            clashes += readable
            ordered.append(first._replace(text=None))
        else:
            repeated += max(len(readable) - 1, 0)
            ordered.append(readable[0] if readable else first)
    return ordered, clashes, repeated


def _with_gaps(ordered: list[Record], lost_in_file: int) -> Slots:
    """A row too broken to name its dialogue may belong to any, so leave a gap wherever it could fit."""
    if not lost_in_file:
        return list(ordered)
    slots: Slots = [ordered[0]]
    for before, after in pairwise(ordered):
        if _is_numbered(after):
            missing = min(int(_number(after) - _number(before)) - 1, lost_in_file)
        else:
            missing = abs(after.lost_before - before.lost_before)
        # More than two in a row say no more than their parity, which keeps the speakers alternating.
        slots += [*[None] * (missing if missing < 3 else 2 - missing % 2), after]
    return slots


def _turns(slots: Slots, original_id: str | None, source: str) -> list[Turn]:
    """Each key hashes the dialogue so far, so a dialogue with an id is recognised when it comes back longer."""
    names = speakers([record.speaker if record else None for record in slots])
    said = [
        (index, name, record.text, record.given_label)
        for index, (record, name) in enumerate(zip(slots, names, strict=True))
        if record and record.text
    ]
    key = key_of("id", original_id) if original_id else key_of(*(part for turn in said for part in turn))
    turns = []
    for index, name, text, label in said:
        key = key_of(key, index, name, text, label)
        turns.append(Turn(index, key, source, name, text, label))
    return turns
