"""Put each dialogue's records in order, leaving a gap for every lost turn. This runs on the executors."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from upturn.config import Ingest
from upturn.errors import UpturnError
from upturn.ingest.entries import BY_TIME, UNREADABLE
from upturn.ingest.records import InputFile, Record
from upturn.ingest.times import DAY_FIRST_ADVICE
from upturn.ingest.turns import Dialogue, Origin, Turn, text_key, turns_of
from upturn.text.keys import key_of

# A dialogue in which a row that named no place is None.
Slots = list[Record | None]
# An id this long is no counter that each file starts again.
DISTINCTIVE_ID_CHARS = 8
# Long enough for an answer that comes the next day.
CHANNEL_SILENCE_HOURS = 36


class FileFacts(NamedTuple):
    """What only a whole file shows."""

    # Rows too broken to name their dialogue.
    lost: int = 0
    ids_from_one: bool = True
    turns_from_one: bool = True
    # None where nothing settles which of day and month comes first.
    day_first: bool | None = False


def build_dialogues(
    rows: Iterator[tuple[Any, ...]], files: Mapping[int, InputFile], facts: Mapping[int, FileFacts], settings: Ingest
) -> Iterator[Dialogue]:
    """`rows` are records, together by dialogue and then in file order. `facts` are by scope."""
    for _, group in groupby(rows, itemgetter(0, 1)):
        records = list(map(Record._make, group))
        file = files[records[0].file]
        records = _with_times(records, facts[file.scope].day_first, file.path)
        placed = [record for record in records if record.position != UNREADABLE]
        adrift = [record for record in records if record.position == UNREADABLE]
        for run, silence in _pieces(placed, settings):
            if len(run) > settings.max_dialogue_turns:
                limit = f"ingest.max_dialogue_turns ({settings.max_dialogue_turns:,})"
                yield _rejected(run + adrift, f"its dialogue is longer than {limit}")
            elif adrift and (not run or run[0].timed):
                # Turn numbers show where a turn is missing. Times do not.
                yield _rejected(run + adrift, "a turn of its dialogue has no readable time")
            else:
                yield _dialogue(run, adrift, file, facts[file.scope], silence)
            adrift = []


def sent_at(record: Record, day_first: bool | None) -> datetime | None:
    if day_first is None:
        return record.month_first if record.month_first == record.day_first else None
    return record.day_first if day_first else record.month_first


def _with_times(records: list[Record], day_first: bool | None, path: str) -> list[Record]:
    """Give a position to each record that its time orders."""

    def placed(day_first: bool) -> list[Record]:
        times = [sent_at(record, day_first) for record in records]
        positions = [str(time.replace(tzinfo=UTC).timestamp()) if time else UNREADABLE for time in times]
        return [
            r._replace(position=position) if r.position == BY_TIME else r
            for r, position in zip(records, positions, strict=True)
        ]

    def order(day_first: bool) -> list[int]:
        return [r.place for r in sorted((r for r in placed(day_first) if r.position != UNREADABLE), key=_number)]

    if not any(record.position == BY_TIME for record in records):
        return records
    if day_first is None and order(True) != order(False):
        raise UpturnError(
            f"{path}: nothing shows whether its dates have the day or the month first, and the order of the turns near "
            f"line {records[0].line} depends on it. {DAY_FIRST_ADVICE}"
        )
    return placed(bool(day_first))


def _pieces(records: list[Record], settings: Ingest) -> Iterator[tuple[list[Record], int | None]]:
    """The dialogues under one id, and the silence in seconds at which they were cut apart, if any."""
    hours = records and records[0].timed and (settings.max_silence_hours or records[0].endless * CHANNEL_SILENCE_HOURS)
    if hours:
        return _cut_at_silences(sorted(records, key=_number), round(hours * 3600), settings.max_dialogue_turns)
    return ((run, None) for run in _split_restarts(records))


def _cut_at_silences(records: list[Record], seconds: int, max_turns: int) -> Iterator[tuple[list[Record], int]]:
    """A channel that is never quiet for so long is cut at shorter silences, until its pieces are within the limit."""
    cuts = [place for place, (a, b) in enumerate(pairwise(records), 1) if _number(b) - _number(a) > seconds]
    for start, stop in pairwise([0, *cuts, len(records)]):
        if stop - start > max_turns and seconds:
            yield from _cut_at_silences(records[start:stop], seconds // 2, max_turns)
        else:
            yield records[start:stop], seconds


def _rejected(records: list[Record], reason: str) -> Dialogue:
    rejects = [(r.file, r.line, r.reason or reason, r.raw or r.text) for r in records if not r.skipped]
    original_id = records[0].original_id
    return Dialogue(None, original_id, original_id and text_key(original_id), [], rejects, readings=0)


def _dialogue(
    records: list[Record], adrift: list[Record], file: InputFile, facts: FileFacts, silence: int | None
) -> Dialogue:
    original_id = records[0].original_id
    ordered, clashes, repeated = _order(records)
    rejects = [(r.file, r.line, r.reason, r.raw) for r in records + adrift if r.reason]
    rejects += [(r.file, r.line, "another turn has the same number", r.text) for r in clashes]
    if not (texts := [record.text for record in ordered if record.text]):
        return _rejected(records[:1], "")._replace(rejects=rejects)
    family = text_key(original_id or "".join(map(text_key, texts)))
    # Neither changes as the dialogue grows, so it has this id however it was cut into files.
    dialogue_id = key_of(family, texts[0])
    slots = _slots(_with_gaps(ordered, facts.lost, len(adrift)), file, facts, silence)
    return Dialogue(dialogue_id, original_id, family, turns_of(slots, dialogue_id), rejects, repeated_rows=repeated)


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


def _with_gaps(ordered: list[Record], lost_in_file: int, adrift: int) -> Slots:
    """A row too broken to name its dialogue may belong to any that has rows on both sides of it."""
    if not lost_in_file and not adrift:
        return list(ordered)
    is_shuffled = any((after.file, after.place) < (before.file, before.place) for before, after in pairwise(ordered))
    slots: Slots = [ordered[0]]
    for before, after in pairwise(ordered):
        missing = abs(after.lost_before - before.lost_before)
        if _is_numbered(after):
            may_fit = adrift + (lost_in_file if is_shuffled or before.file != after.file else missing)
            missing = min(int(_number(after) - _number(before)) - 1, may_fit)
        slots += [*[None] * _gap_width(missing), after]
    return slots


def _gap_width(lost_rows: int) -> int:
    """A gap need only keep two speakers alternating: 3 or 5 lost rows leave a gap of 1, and 4 or 6 a gap of 2."""
    return lost_rows if lost_rows < 3 else 2 - lost_rows % 2


def _slots(records: Slots, file: InputFile, facts: FileFacts, silence: int | None) -> list[Turn]:
    first = next(filter(None, records))
    id_length = len(first.original_id or "")
    if _is_numbered(first):
        shared = Origin(ordered_by="number", afresh=facts.turns_from_one and id_length < DISTINCTIVE_ID_CHARS)
    else:
        ordered_by: Any = "time" if first.timed else "list" if first.listed or not first.original_id else "rows"
        shared = Origin(ordered_by=ordered_by, afresh=facts.ids_from_one or id_length <= 3)

    def slot(r: Record) -> Turn:
        origin = Origin(
            r.file,
            r.line,
            shared.ordered_by,
            r.position,
            shared.afresh,
            r.at_end,
            r.speaker is not None,
            r.role,
            silence=silence,
            in_table=file.is_table,
        )
        return Turn(
            source=file.source,
            speaker=r.speaker,
            text=r.text,
            given_label=r.given_label,
            origin=origin,
            sent_at=sent_at(r, facts.day_first),
            attributes=r.attributes,
        )

    return [slot(record) if record else Turn(origin=shared) for record in records]
