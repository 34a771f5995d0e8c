"""Training examples, tokenised once into files that every rank maps into memory."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upturn.chatbot.chat_windows import training_windows
from upturn.chatbot.exports import Conversation, Message, read_conversations
from upturn.chatbot.models import encode_turns
from upturn.chatbot.templates import ChatTemplate
from upturn.machine import build_once

_CONVERSATIONS_AT_ONCE = 2000
_OTHER_ROLE = {"user": "assistant", "assistant": "user"}


class Recipe(NamedTuple):
    max_length: int
    reverse: bool
    loss: Literal["assistant", "all", "rise"]
    # With none, each turn ends in EOS.
    template: ChatTemplate | None = None

    @property
    def key(self) -> list[object]:
        """Checkpoints record its hash, so a change to an existing recipe's key keeps them from resuming."""
        key: list[object] = [self.max_length, self.reverse, self.loss == "rise"]
        if self.loss == "assistant":
            key.append(self.loss)
        if self.template:
            key.append(self.template.tokenizer.get_chat_template())
        return key


class Example(NamedTuple):
    tokens: NDArray[np.int32]
    # Whether each token is predicted, and so in the loss.
    in_loss: NDArray[np.bool_]


class Examples:
    def __init__(self, folder: Path) -> None:
        self.key = folder.name
        self.lengths, self.targets = np.load(folder / "sizes.npy", mmap_mode="r")
        self._starts = np.cumsum(self.lengths) - self.lengths
        if len(self):
            self._tokens = np.memmap(folder / "tokens", np.int32, "r")
            self._in_loss = np.memmap(folder / "in_loss", np.bool_, "r")

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Example:
        span = slice(self._starts[index], self._starts[index] + self.lengths[index])
        return Example(self._tokens[span], self._in_loss[span])


def prepare(file: Path, tokenizer: Any, recipe: Recipe, cache: Path) -> Examples:
    """The first rank to arrive tokenises; the others wait for it."""
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256")
    digest.update(json.dumps([recipe.key, tokenizer.eos_token_id, sorted(tokenizer.get_vocab().items())]).encode())
    folder = cache / digest.hexdigest()[:16]
    build_once(folder, lambda staged: _write(read_conversations(file), tokenizer, recipe, staged))
    return Examples(folder)


def _write(conversations: Iterator[Conversation], tokenizer: Any, recipe: Recipe, folder: Path) -> None:
    examples = (
        _templated_examples(conversations, recipe.template, recipe)
        if recipe.template
        else _eos_examples(conversations, tokenizer, recipe)
    )
    sizes = []
    with (folder / "tokens").open("wb") as tokens, (folder / "in_loss").open("wb") as in_loss:
        for example in examples:
            tokens.write(example.tokens.tobytes())
            in_loss.write(example.in_loss.tobytes())
            sizes.append((len(example.tokens), int(example.in_loss.sum())))
    np.save(folder / "sizes.npy", np.array(sizes, np.int64).reshape(-1, 2).T)


def _learned(conversation: Conversation, recipe: Recipe) -> set[int]:
    """The places of the messages that the model learns to write."""
    places, roles = conversation.turn_places, [message.role for message in conversation.messages]
    learned = set(places)
    if recipe.loss == "assistant" and recipe.reverse:
        # MMI asks for the user's turn, given the reply to it.
        learned = {turn for turn, reply in pairwise(places) if (roles[turn], roles[reply]) == ("user", "assistant")}
    elif recipe.loss == "assistant":
        learned = {place for place in places if roles[place] == "assistant"}
    if conversation.is_expansion:
        # Its context is in the corpus already. Only the written reply is new.
        return learned & set(places[-2:-1] if recipe.reverse else places[-1:])
    if recipe.loss == "rise" and not recipe.reverse:
        return {place for place in places if conversation.brought_rise[place]}
    return learned


def _eos_examples(conversations: Iterator[Conversation], tokenizer: Any, recipe: Recipe) -> Iterator[Example]:
    order = -1 if recipe.reverse else 1
    while chunk := list(islice(conversations, _CONVERSATIONS_AT_ONCE)):
        texts = [turn for conversation in chunk for turn in conversation.turns] or [""]
        # Any two turns fit in one window.
        encoded = iter(encode_turns(tokenizer, texts, recipe.max_length // 2))
        for conversation in chunk:
            learned = _learned(conversation, recipe)
            flags = [place in learned for place in conversation.turn_places]
            yield from windows(list(islice(encoded, len(flags)))[::order], flags[::order], recipe.max_length)


def _templated_examples(
    conversations: Iterator[Conversation], template: ChatTemplate, recipe: Recipe
) -> Iterator[Example]:
    for conversation in conversations:
        learned = _learned(conversation, recipe)
        messages = _as_read(conversation, recipe.reverse)
        targets = [at for at, place in enumerate(messages) if place in learned]
        for tokens, spans in training_windows(template, list(messages.values()), targets, recipe.max_length):
            in_loss = np.zeros(len(tokens), np.bool_)
            for span in spans:
                in_loss[span] = True
            if in_loss.any():
                yield Example(np.array(tokens, np.int32), in_loss)


def _as_read(conversation: Conversation, reverse: bool) -> dict[int, Message]:
    """The messages by their place, in the order and with the roles that a template gets."""
    messages, places = dict(enumerate(conversation.messages)), conversation.turn_places
    if all(message.role != "assistant" for message in conversation.messages):
        # A template needs two sides.
        for count, place in enumerate(places):
            messages[place] = messages[place]._replace(role=("user", "assistant")[count % 2])
    if not reverse:
        return messages
    # The reverse model writes the user's turns, so the two sides change roles.
    systems = {place: message for place, message in messages.items() if message.role == "system"}
    turns = {place: messages[place] for place in reversed(places)}
    return systems | {place: Message(_OTHER_ROLE.get(role, role), text) for place, (role, text) in turns.items()}


def windows(turns: Sequence[list[int]], learned: Sequence[bool], max_length: int) -> Iterator[Example]:
    """Whole turns within `max_length`. Each window opens with the last one's final turn, as context only."""
    start = 0
    while start < len(turns) - 1:
        stop, size = start, 0
        while stop < len(turns) and size + len(turns[stop]) <= max_length:
            size, stop = size + len(turns[stop]), stop + 1
        flags = [False, *learned[start + 1 : stop]]
        if any(flags):
            # Turns after the last one that is learned would change no loss.
            used = turns[start : start + len(flags) - flags[::-1].index(True)]
            yield Example(np.concatenate(used, dtype=np.int32), np.repeat(flags[: len(used)], list(map(len, used))))
        start = stop - 1
