"""From a dialogue's turns to the examples in it: who is the user, who the assistant, and where each starts and ends."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from upturn.config import Export
from upturn.ingest.roles import ASSISTANT, USER
from upturn.text.emojis import split_emoji
from upturn.text.names import mask_people, speaker_names
from upturn.text.tidying import is_later_part, tidy, without_address

# An example reaches back this far at most, so that a long dialogue's examples do not add up to its square.
_MAX_MESSAGES = 50


class Run(NamedTuple):
    """One speaker's consecutive turns."""

    speaker: str | None
    role: str | None
    first: int
    last: int
    # As it is exported. Empty if nothing is left of it.
    text: str
    # The turns as they are stored.
    said: list[str]


class Message(NamedTuple):
    role: str
    content: str
    last_turn: int
    said: list[str]


def runs_of(turns: Sequence[dict[str, Any]], settings: Export) -> list[Run]:
    """`turns` have a `turn_index`, a `speaker`, a `role` and a `text`."""
    known = speaker_names((turn["speaker"], turn["role"]) for turn in turns) if settings.mask else frozenset()
    runs = []
    for _, group in groupby(
        enumerate(turns), lambda pair: (pair[1]["turn_index"] - pair[0], pair[1]["speaker"] or pair[0])
    ):
        own = [turn for _, turn in group]
        said, role = [turn["text"] for turn in own], own[0]["role"]
        text = " ".join(filter(None, (_cleaned(text, role, known, settings) for text in said)))
        if settings.tidy and role == ASSISTANT and is_later_part(said[0]):
            # Its beginning is in another branch of the thread.
            text = ""
        runs.append(Run(own[0]["speaker"], role, own[0]["turn_index"], own[-1]["turn_index"], text, said))
    return runs


def _cleaned(text: str, role: str | None, known: frozenset[str], settings: Export) -> str:
    if settings.tidy:
        text = tidy(text, is_helper=role == ASSISTANT)
    if settings.mask:
        text = mask_people(text, known)
        text = without_address(text) if role == ASSISTANT else text
    if settings.emoji == "drop":
        text = " ".join(split_emoji(text)[1].split())
    return "" if settings.tidy and text in ("<url>", "<name>") else text


def ending_on(runs: Sequence[Run], place: int) -> list[Message] | str:
    """The conversation that ends with the reply at `place`, whose user speaks next; or why there is none.

    A third party's turns between the user's and the reply are left out, and any earlier one ends the context.
    """
    reply, user = runs[place], runs[place + 1].speaker
    if runs[place + 1].role == ASSISTANT:
        return "the assistant's own mood"
    if reply.role == USER:
        return "reply by a third party"
    kept, has_user = [], False
    for at in range(place, max(place - _MAX_MESSAGES, -1), -1):
        run = runs[at]
        is_replier = run.speaker == reply.speaker or run.role == ASSISTANT
        role = USER if run.speaker == user else ASSISTANT if is_replier else None
        if run.last + 1 != runs[at + 1].first or (role and not run.text) or (not role and has_user):
            break
        if role:
            kept.append((role, run))
            has_user |= role == USER
    why_none = "no usable text" if place - at < _MAX_MESSAGES - 1 else "reply too long after"
    return from_the_user(_merged(kept[::-1])) or why_none


def two_sided(runs: Sequence[Run]) -> Iterator[list[Message]]:
    """For a dialogue with no rise to go by: each stretch between two people, in which the first is the user."""
    for stretch in _stretches(runs):
        sides: dict[str | None, str] = {}
        kept: list[tuple[str, Run]] = []
        for run in stretch:
            who = ASSISTANT if run.role == ASSISTANT else run.speaker
            if who not in sides and (len(sides) == 2 or run.role in sides.values()):
                yield _to_the_assistant(kept)
                sides, kept = {}, []
            kept.append((sides.setdefault(who, run.role or (ASSISTANT if sides else USER)), run))
        yield _to_the_assistant(kept)


def whole(runs: Sequence[Run]) -> Iterator[list[Message]]:
    """The paper's: every turn. Where roles are not known, they alternate."""
    for stretch in _stretches(runs):
        yield _merged([(run.role or (USER, ASSISTANT)[place % 2], run) for place, run in enumerate(stretch)])


def from_the_user(messages: list[Message]) -> list[Message]:
    return messages[1:] if messages and messages[0].role == ASSISTANT else messages


def _to_the_assistant(kept: list[tuple[str, Run]]) -> list[Message]:
    messages = from_the_user(_merged(kept))
    return messages[: len(messages) // 2 * 2]


def _stretches(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """Cut at each turn that was lost or is now empty, so that no reply follows a turn that it did not answer."""
    stretch: list[Run] = []
    for run in (run for run in runs if run.text):
        if stretch and run.first != stretch[-1].last + 1:
            yield stretch
            stretch = []
        stretch.append(run)
    yield stretch


def _merged(kept: Sequence[tuple[str, Run]]) -> list[Message]:
    groups = ((role, [run for _, run in group]) for role, group in groupby(kept, lambda pair: pair[0]))
    return [
        Message(role, " ".join(run.text for run in own), own[-1].last, [text for run in own for text in run.said])
        for role, own in groups
    ]
