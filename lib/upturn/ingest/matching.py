"""Whether two readings are of one dialogue, and which of their turns are the same. docs/operations.md has the rules."""

from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from difflib import SequenceMatcher
from typing import NamedTuple

from upturn.ingest.dialogues import DISTINCTIVE_ID_CHARS
from upturn.ingest.turns import Turn

Slots = Sequence[Turn]

# The warehouse keeps a forgotten turn's time only to this precision.
TIME_GRAIN_SECONDS = 600
_SHORT_SILENCE_SECONDS = 3600 + TIME_GRAIN_SECONDS
# A smaller time is one on a clock or a stopwatch, which says nothing of the day.
_EARLIEST_DATE = 10**8
_SIMILAR = 0.6


class Match(NamedTuple):
    # The places of the turns that are the same, or that correct one another: in the old reading, and in the new.
    pairs: list[tuple[int, int]]
    agreed: int
    corrected: int
    # Whether the two readings' positions can be compared.
    positioned: bool


def match(old: Slots, new: Slots, original_id: str | None, *, may_correct: bool) -> Match | None:
    """None if they are different dialogues."""
    kind = _order(old) if _order(old) == _order(new) else None
    if kind in ("number", "time"):
        found = _align(old, new, kind)
        if _is_the_same(old, new, found, may_correct) or _continues(old, new, found, original_id or ""):
            return found
    if kind == "time" and _silence(old, new) is not None:
        return None
    found = _align(old, new, None)
    if kind in ("number", "time"):
        # An export may have been renumbered, or saved in another time zone.
        shorter = min(len(_said(old)), len(_said(new)))
        return found if found.agreed == shorter > 1 and not found.corrected and _start_alike(old, new, found) else None
    overlaps = _is_the_same(old, new, found, may_correct) and (found.agreed > 1 or _start_alike(old, new, found))
    if original_id is None:
        return found if overlaps and _is_same_place(old, new, found) else None
    if overlaps:
        return found
    apart = Match([], 0, 0, positioned=False)
    return apart if kind == "rows" and _continues(old, new, apart, original_id) else None


def position(turn: Turn) -> Decimal:
    return Decimal(turn.origin.position or 0)


def is_cut_from(short: Turn, long: Turn) -> bool:
    """Whether a file ended in the middle of this text. Of a forgotten text, that cannot be checked."""
    if short.text is None or long.text is None:
        return short.origin.at_end and short.origin.file == long.origin.file
    return short.origin.at_end and is_beginning(short.text, long.text)


def is_beginning(short: str, long: str) -> bool:
    """A CSV field that is cut loses its closing quote, and so keeps the others."""
    beginning, whole = (text.replace('"', "").strip() for text in (short, long))
    return whole.startswith(beginning) and (beginning != whole or short.startswith('"') > long.startswith('"'))


def _said(slots: Slots) -> list[int]:
    return [place for place, slot in enumerate(slots) if not slot.is_lost]


def _order(slots: Slots) -> str | None:
    kinds = {slots[place].origin.ordered_by for place in _said(slots)}
    return kinds.pop() if len(kinds) == 1 else None


def _align(old: Slots, new: Slots, kind: str | None) -> Match:
    pairs = list(_same_numbers(old, new) if kind == "number" else _same_texts(old, new, timed=kind == "time"))
    same = [a.said == b.said or is_cut_from(a, b) or is_cut_from(b, a) for a, b in ((old[i], new[j]) for i, j in pairs)]
    return Match(pairs, sum(same), len(same) - sum(same), positioned=kind is not None)


def _same_numbers(old: Slots, new: Slots) -> Iterator[tuple[int, int]]:
    places = {position(old[place]): place for place in _said(old)}
    return ((places[number], place) for place in _said(new) if (number := position(new[place])) in places)


def _same_texts(old: Slots, new: Slots, timed: bool) -> Iterator[tuple[int, int]]:
    """Equal texts, and between them the turns that stand in each other's place."""

    def key(turn: Turn) -> Hashable:
        return (turn.said, position(turn) // TIME_GRAIN_SECONDS) if timed else turn.said

    ours, theirs = _said(old), _said(new)
    matcher = SequenceMatcher(None, [key(old[i]) for i in ours], [key(new[j]) for j in theirs], autojunk=False)
    for tag, start, stop, new_start, new_stop in matcher.get_opcodes():
        olds, news = ours[start:stop], theirs[new_start:new_stop]
        if tag == "equal" or not timed:
            yield from zip(olds, news, strict=False)
        else:
            yield from _same_times(old, new, olds, news)


def _same_times(old: Slots, new: Slots, olds: list[int], news: list[int]) -> Iterator[tuple[int, int]]:
    """Times tie, so a second text at one time is a correction only if the readings overlap, or it finishes the
    first.
    """
    overlap = len(olds) < len(_said(old))
    waiting = list(olds)
    for j in news:
        for at, i in enumerate(waiting):
            a, b = old[i], new[j]
            same_time = abs(position(a) - position(b)) < (TIME_GRAIN_SECONDS if a.text is None else 1)
            same_speaker = a.speaker == b.speaker or a.text is None
            if same_time and ((overlap and same_speaker) or is_cut_from(a, b) or is_cut_from(b, a)):
                yield i, j
                del waiting[: at + 1]
                break


def _is_the_same(old: Slots, new: Slots, found: Match, may_correct: bool) -> bool:
    if not found.corrected:
        return found.agreed > 0
    turns = [(old[i], new[j]) for i, j in found.pairs]
    changed = [(a, b) for a, b in turns if a.said != b.said]
    if any(a.text is None for a, _ in changed):
        return found.agreed > found.corrected
    if not may_correct:
        return False
    if all(a.origin.file == b.origin.file for a, b in changed):
        return found.agreed > found.corrected or (found.agreed == found.corrected and _are_similar(changed))
    ends_alike = turns[-1][0].said == turns[-1][1].said
    return found.agreed > found.corrected and (
        _are_similar(changed) or (ends_alike and found.agreed >= 3 * found.corrected)
    )


def _are_similar(changed: list[tuple[Turn, Turn]]) -> bool:
    return all(SequenceMatcher(None, (a.text or "")[:500], (b.text or "")[:500]).ratio() > _SIMILAR for a, b in changed)


def _start_alike(old: Slots, new: Slots, found: Match) -> bool:
    """Nothing but the other's lost turns comes before the first turn that they share."""
    i, j = found.pairs[0]
    return i == j or (i, j) == (_said(old)[0], _said(new)[0])


def _is_same_place(old: Slots, new: Slots, found: Match) -> bool:
    """With no id, two dialogues that begin alike are two, unless one row of a file has been read again."""
    ours, theirs = _said(old), _said(new)
    if not found.corrected and len(ours) == len(theirs) == found.agreed:
        return True
    a, b = old[ours[0]].origin, new[theirs[0]].origin
    shorter_end = old[ours[-1]] if len(ours) <= len(theirs) else new[theirs[-1]]
    return a.line == b.line and not b.in_table and (a.file == b.file or shorter_end.origin.at_end)


def _continues(old: Slots, new: Slots, found: Match, original_id: str) -> bool:
    """Whether two readings with no turn in common are parts of one dialogue, and not two uses of one id."""
    if found.pairs:
        return False
    parts = [[slots[place] for place in _said(slots)] for slots in (old, new)]
    may_restart = all(turn.origin.afresh for part in parts for turn in part)
    kind = parts[0][0].origin.ordered_by
    earlier, later = sorted(parts, key=lambda part: position(part[0]))
    if (
        all(turn.origin.in_table and turn.origin.file == earlier[0].origin.file for turn in (earlier[0], later[0]))
        and _silence(old, new) is None
    ):
        return True
    if kind == "number":
        return not may_restart or position(earlier[0]) <= 1
    silence = position(later[0]) - position(earlier[-1])
    if kind == "time" and (limit := _silence(old, new)) is not None:
        return -TIME_GRAIN_SECONDS <= silence <= limit
    if kind == "time" and position(earlier[0]) > _EARLIEST_DATE and silence <= _SHORT_SILENCE_SECONDS:
        return not may_restart or _have_same_people(earlier, later)
    return not may_restart and (len(original_id) >= DISTINCTIVE_ID_CHARS or _have_same_people(earlier, later))


def _silence(old: Slots, new: Slots) -> int | None:
    """The silence that ends a dialogue, if both are pieces of a channel."""
    limits = [slots[_said(slots)[0]].origin.silence for slots in (old, new)]
    return None if None in limits else min(limit or 0 for limit in limits)


def _have_same_people(earlier: Slots, later: Slots) -> bool:
    """Whoever began it is back, or nobody new has come."""
    before, after = ({turn.speaker for turn in part if turn.origin.named and turn.speaker} for part in (earlier, later))
    return len(before) < 2 or earlier[0].speaker in after or after <= before
