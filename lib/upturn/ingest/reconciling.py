"""One family's stored, forgotten and newly read dialogues, brought together. This runs on the executors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, groupby, islice
from operator import itemgetter
from typing import Any

from upturn.ingest.matching import Match, match, position
from upturn.ingest.merging import merge
from upturn.ingest.turns import Dialogue, Reject, Turn, slots_of, turns_of
from upturn.text.keys import key_of

# Where thousands of files use one id, a reading is compared with those that share a text, and with this many more.
_LATEST = 30


@dataclass(eq=False)
class _Version:
    """A dialogue as it stands so far."""

    slots: list[Turn]
    original_id: str | None
    stored_ids: list[str] = field(default_factory=list)
    forgotten: bool = False
    # The files of this ingest in which it has been found.
    files: set[int | None] = field(default_factory=set)
    rejects: list[Reject] = field(default_factory=list)
    readings: int = 0

    @property
    def turns(self) -> list[Turn]:
        return [slot for slot in self.slots if not slot.is_lost]


def reconcile(rows: Iterator[tuple[Any, ...]], file_order: Mapping[int, int], restore: bool) -> Iterator[Dialogue]:
    """`rows` are dialogues, together by family. Yields those that the new files touch, as they are to be stored."""
    for name, members in groupby(rows, itemgetter(2)):
        yield from reconcile_family(name, list(map(Dialogue.from_row, members)), file_order, restore)


def reconcile_family(
    name: str, dialogues: list[Dialogue], file_order: Mapping[int, int], restore: bool
) -> Iterator[Dialogue]:
    family = _Family(name, [d for d in dialogues if d.turns and not d.readings])
    read = [d for d in dialogues if d.readings]
    read.sort(key=lambda d: (file_order[d.turns[0].origin.file or 0], d.turns[0].origin.line))
    for _, same_file in groupby(read, lambda d: d.turns[0].origin.file):
        # What is stored as it is goes first, so that no look-alike takes its place.
        for dialogue in [d for d in same_file if not family.add(d, exact=True)]:
            family.add(dialogue, exact=False)
    for dialogue in dialogues:
        if not dialogue.turns and not family.add_rejects(dialogue):
            yield dialogue
    yield from family.touched(restore)


class _Family:
    def __init__(self, name: str, stored: list[Dialogue]) -> None:
        self._name = name
        self._versions: dict[_Version, None] = {}
        self._by_text: dict[str | None, list[_Version]] = defaultdict(list)
        self._copies: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        self._taken = {dialogue.dialogue_id for dialogue in stored}
        for dialogue in sorted(stored, key=lambda d: (position(d.turns[-1]), d.dialogue_id)):
            # After a killed `forget`, a turn may be both stored and forgotten.
            gone = {(turn.turn_index, turn.text_key) for turn in dialogue.turns if turn.text_key}
            turns = [turn for turn in dialogue.turns if turn.text_key or (turn.turn_index, turn.said) not in gone]
            is_forgotten = all(turn.text_key for turn in turns)
            self._keep(_Version(slots_of(turns), dialogue.original_id, [str(dialogue.dialogue_id)], is_forgotten))

    def add(self, dialogue: Dialogue, *, exact: bool) -> bool:
        file = dialogue.turns[0].origin.file
        new = _Version(slots_of(dialogue.turns), dialogue.original_id, [], False, {file}, list(dialogue.rejects), 1)
        best = self._same_copy(new) or self._best_match(new, may_correct=not exact)
        if exact and not (best and best[1].agreed == len(dialogue.turns)):
            return False
        while best:
            new = self._joined(best[0], new, best[1])
            # It may now bridge the gap to a part that was stored apart.
            best = self._best_match(new, may_correct=False) if new.original_id else None
        self._keep(new)
        return True

    def add_rejects(self, dialogue: Dialogue) -> bool:
        """Rows that were all rejected belong to the id's dialogue, if there is just one."""
        if len(self._versions) != 1 and not any(version.forgotten for version in self._versions):
            return False
        version = max(self._versions, key=lambda version: version.forgotten)
        version.rejects += dialogue.rejects
        return True

    def touched(self, restore: bool) -> Iterator[Dialogue]:
        for version in self._versions:
            if not (version.readings or version.rejects):
                continue
            slots, forgotten = version.slots, version.forgotten and not (restore and version.readings)
            if restore:
                slots = [slot._replace(text_key=None) if slot.text else slot for slot in slots]
            dialogue_id, *absorbed = self._ids(version)
            turns = turns_of(slots, dialogue_id)
            yield Dialogue(
                dialogue_id,
                version.original_id,
                self._name,
                turns,
                version.rejects,
                absorbed,
                forgotten,
                version.readings,
            )

    def _ids(self, version: _Version) -> list[str]:
        """The id to keep, and then those that it absorbs."""
        first = version.turns[0]
        natural = key_of(self._name, first.text)
        if version.stored_ids:
            return sorted(version.stored_ids, key=lambda stored: (stored != natural, stored))
        candidates = (natural if copy == 1 else f"{natural}-{copy}" for copy in self._copies[natural])
        return [next(name for name in candidates if name not in self._taken)]

    def _same_copy(self, new: _Version) -> tuple[_Version, Match] | None:
        """With no ids, a file may hold one dialogue thousands of times. Each takes the next stored copy."""
        if new.original_id is not None:
            return None
        # Whatever is matched moves to the end, so the first is the one that has waited longest.
        first = next(iter(self._versions), None)
        found = first and not first.files & new.files and match(first.slots, new.slots, None, may_correct=False)
        return (first, found) if first and found else None

    def _best_match(self, new: _Version, may_correct: bool) -> tuple[_Version, Match] | None:
        sharing = (other for turn in new.turns for other in self._by_text[turn.said][-_LATEST:])
        latest = islice(reversed(self._versions), _LATEST)
        matches = []
        for other in dict.fromkeys([*sharing, *latest]):
            is_sibling = bool(other.files & new.files)
            # A file with no ids keeps its own repeats: they may be two conversations.
            if other not in self._versions or (is_sibling and new.original_id is None):
                continue
            found = match(other.slots, new.slots, new.original_id, may_correct=may_correct and not is_sibling)
            if found and (found.pairs or not is_sibling) and not (found.corrected and (is_sibling or not may_correct)):
                matches.append((other, found))
        return min(matches, key=lambda pair: _remoteness(pair[0], new, pair[1]), default=None)

    def _joined(self, old: _Version, new: _Version, found: Match) -> _Version:
        del self._versions[old]
        return _Version(
            merge(old.slots, new.slots, found),
            new.original_id,
            old.stored_ids + new.stored_ids,
            old.forgotten or new.forgotten,
            old.files | new.files,
            old.rejects + new.rejects,
            old.readings + new.readings,
        )

    def _keep(self, version: _Version) -> None:
        self._versions[version] = None
        for said in {turn.said for turn in version.turns}:
            self._by_text[said].append(version)


def _remoteness(old: _Version, new: _Version, found: Match) -> tuple[object, ...]:
    """Least for the likeliest match: most turns in common; or else the nearest in position, from the same source."""
    ours, theirs = old.turns, new.turns
    gap = min(abs(position(theirs[0]) - position(ours[-1])), abs(position(ours[0]) - position(theirs[-1])))
    return (
        found.corrected - found.agreed,
        0 if found.pairs else gap,
        len(ours) * bool(found.pairs),
        ours[-1].source != theirs[0].source,
    )
