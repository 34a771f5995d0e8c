"""Two readings of one dialogue made into one. A turn that either holds is kept, and the later reading's words win."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest

from upturn.ingest.matching import Match, Slots, is_beginning, position
from upturn.ingest.turns import Turn


def merge(old: Slots, new: Slots, found: Match) -> list[Turn]:
    """For example, [a, lost, c] and [a, b, c, d] give [a, b, c, d]."""
    # What a file lost when it was last read says nothing once it has been read again, unless it is lost again.
    read_again = {slot.origin.file for slot in new} if found.pairs else set()
    slots: list[Turn] = []
    i = j = 0
    for number, (next_i, next_j) in enumerate([*found.pairs, (len(old), len(new))]):
        ours, theirs, is_inner = list(old[i:next_i]), list(new[j:next_j]), 0 < number < len(found.pairs)
        if not any(slot.is_lost for slot in theirs):
            ours = [slot for slot in ours if not (slot.is_lost and slot.origin.file in read_again)]
        if found.positioned:
            slots += _by_position(ours, theirs, is_inner)
        elif not found.pairs:
            slots += ours + theirs
        else:
            slots += (
                _overlay(ours[::-1], theirs[::-1], False)[::-1] if number == 0 else _overlay(ours, theirs, is_inner)
            )
        if number < len(found.pairs):
            slots.append(_better(old[next_i], new[next_j]))
        i, j = next_i + 1, next_j + 1
    return list(_without_filled_gaps(slots))


def _better(old: Turn, new: Turn) -> Turn:
    if old.text_key:
        # It stays forgotten. The words are at hand only for `--restore`.
        return new._replace(text_key=new.said) if new.text else old
    if new.text_key or new.text is None or old.text is None:
        return old._replace(text_key=old.said)
    if new.origin.at_end and (is_beginning(new.text, old.text) or new.text == old.text) and old.origin.file is not None:
        # A file that was cut short corrects nothing, but it may still add a label or a role.
        speaker = old.speaker if (old.speaker or "").startswith(new.speaker or "") else new.speaker
        new = new._replace(text=old.text, speaker=speaker)
    is_same_file = old.origin.file == new.origin.file
    speaker_from = new if new.origin.named or is_same_file else old
    order_from = new if new.origin.position or old.origin.file is None else old
    row_from = old if new.text == old.text and old.origin.file is not None else new
    origin = order_from.origin._replace(
        file=row_from.origin.file,
        line=row_from.origin.line,
        at_end=row_from.origin.at_end,
        afresh=row_from.origin.afresh,
        named=speaker_from.origin.named,
        role=new.origin.role or (None if is_same_file else old.origin.role),
    )
    label, source = new.given_label or old.given_label, old.source if new.text == old.text else new.source
    return Turn(
        source=source,
        speaker=speaker_from.speaker,
        text=new.text,
        given_label=label,
        origin=origin,
        sent_at=new.sent_at or old.sent_at,
        attributes=new.attributes or old.attributes,
    )


def _by_position(ours: list[Turn], theirs: list[Turn], is_inner: bool) -> list[Turn]:
    """Between two turns that both readings hold, a lost row with no position counts only if both lost one."""

    def unplaced(slots: list[Turn]) -> int:
        return sum(slot.origin.position is None for slot in slots)

    if is_inner and unplaced(ours) > unplaced(theirs):
        ours = [slot for slot in ours if slot.origin.position]
    elif is_inner:
        theirs = [slot for slot in theirs if slot.origin.position]
    placed = sorted([*_placed(ours), *_placed(theirs)], key=lambda pair: pair[0])
    return [slot for _, slot in placed]


def _placed(slots: list[Turn]) -> Iterator[tuple[Decimal, Turn]]:
    """A lost row with no position stays behind the one before it."""
    place = Decimal("-Infinity")
    for slot in slots:
        place = position(slot) if slot.origin.position else place
        yield place, slot


def _overlay(ours: list[Turn], theirs: list[Turn], is_inner: bool) -> list[Turn]:
    """With only an order to go by, a turn fills the other reading's gap at the same place."""
    slots = []
    for a, b in zip_longest(ours, theirs):
        both = [slot for slot in (a, b) if slot is not None]
        if said := [slot for slot in both if not slot.is_lost]:
            slots += said
        elif len(both) == 2 or not is_inner:
            slots.append(both[0])
    return slots


def _without_filled_gaps(slots: list[Turn]) -> Iterator[Turn]:
    """A lost row is no gap if another file has brought its turn, or if the numbers around it leave no room."""
    files_at: dict[Decimal, set[int | None]] = {}
    for slot in slots:
        if not slot.is_lost and slot.origin.position:
            files_at.setdefault(position(slot), set()).add(slot.origin.file)
    previous: Turn | None = None
    waiting: dict[object, Turn] = {}
    for place, slot in enumerate(slots):
        if not slot.is_lost:
            is_next = previous and slot.origin.ordered_by == "number" and position(slot) - position(previous) == 1
            yield from () if is_next else waiting.values()
            yield slot
            previous, waiting = slot, {}
        elif slot.origin.position is None:
            waiting[place] = slot
        elif not files_at.get(position(slot), set()) - (
            {slot.origin.file} if slot.origin.ordered_by == "time" else set()
        ):
            waiting[slot.origin.position] = slot
    yield from waiting.values()
