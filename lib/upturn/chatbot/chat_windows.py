"""Which whole turns a model with its own chat template reads: in training, and before a reply."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from upturn.chatbot.exports import Message
from upturn.chatbot.templates import ChatTemplate
from upturn.errors import UpturnError


def training_windows(
    template: ChatTemplate, messages: Sequence[Message], learned: Sequence[int], max_length: int
) -> Iterator[tuple[list[int], list[slice]]]:
    """Tokens, and the spans in the loss. Each of the `learned` places after a user's turn is in the loss once.

    A window holds the system messages so far, then whole turns from a user's to one that is learned.
    """
    users = [place for place, message in enumerate(messages) if message.role == "user"]
    systems = [place for place, message in enumerate(messages) if message.role == "system"]
    totals = [0, *accumulate(template.size(message.text) for message in messages)]

    def window(first: int, last: int) -> list[int]:
        return [*(place for place in systems if place < first), *range(first, last + 1)]

    def overflows(first: int, last: int) -> bool:
        if totals[last + 1] - totals[first] > max_length:
            return True
        return len(template.encode([messages[place] for place in window(first, last)]).tokens) > max_length

    def next_window(waiting: list[int], unread: int) -> list[int]:
        target = waiting[0]
        earlier = users[: bisect_left(users, target)]
        openings = earlier[bisect_left(earlier, unread) :] or earlier[-1:]
        first = openings[bisect_left(openings[:-1], True, key=lambda first: not overflows(first, target))]
        if not overflows(first, waiting[-1]):
            return window(first, waiting[-1])
        if fitting := bisect_left(waiting, True, key=lambda last: overflows(first, last)):
            return window(first, waiting[fitting - 1])
        # Before any text is cut, the same speaker's turns in between make room.
        speaker = messages[target].role
        return [at for at in window(first, target) if at in (first, target) or messages[at].role != speaker]

    waiting, unread = [place for place in learned if users and place > users[0]], 0
    while waiting:
        places = next_window(waiting, unread)
        encoded = template.encode_within([messages[place] for place in places], max_length)
        if encoded is None:
            raise UpturnError(f"{max_length} tokens leave no room beside the chat template. Raise chatbot.max_length.")
        yield encoded.tokens, [span for place, span in zip(places, encoded.spans, strict=True) if place in waiting]
        unread = places[-1] + 1
        waiting = waiting[bisect_left(waiting, unread) :]


def prompt_window(template: ChatTemplate, system: str, history: Sequence[str], budget: int, room: int) -> list[int]:
    """The newest whole turns, from a user's on. Their text takes `budget` tokens at most, and the whole prompt `room`.

    The last turn is the user's, and the roles alternate back from it.
    """
    turns = [*history[:-1], template.cut(history[-1], budget)]
    fitting = sum(size <= budget for size in accumulate(map(template.size, reversed(turns))))
    opening = [Message("system", system)] if system else []

    def newest(count: int) -> list[Message]:
        return opening + [Message(("user", "assistant")[n % 2], turn) for n, turn in enumerate(turns[-count:])]

    for count in reversed(range(3, fitting + 1, 2)):
        if len(tokens := template.encode(newest(count), to_answer=True).tokens) <= room:
            return tokens
    if encoded := template.encode_within(newest(1), room, to_answer=True):
        return encoded.tokens
    raise UpturnError("The chat template and the reply leave no room for a history. Lower replies.max_tokens.")
