"""Training examples, tokenised once into files that every rank maps into memory."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upturn.chatbot.exports import Conversation, read_conversations
from upturn.chatbot.models import encode_turns
from upturn.machine import build_once

_CONVERSATIONS_AT_ONCE = 2000


class Recipe(NamedTuple):
    max_length: int
    reverse: bool
    rise_only: bool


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
    digest.update(json.dumps([recipe, tokenizer.eos_token_id, sorted(tokenizer.get_vocab().items())]).encode())
    folder = cache / digest.hexdigest()[:16]
    build_once(folder, lambda staged: _write(read_conversations(file), tokenizer, recipe, staged))
    return Examples(folder)


def _write(conversations: Iterator[Conversation], tokenizer: Any, recipe: Recipe, folder: Path) -> None:
    sizes = []
    with (folder / "tokens").open("wb") as tokens, (folder / "in_loss").open("wb") as in_loss:
        while chunk := list(islice(conversations, _CONVERSATIONS_AT_ONCE)):
            texts = [turn for conversation in chunk for turn in conversation.turns] or [""]
            # Any two turns fit in one window.
            encoded = iter(encode_turns(tokenizer, texts, recipe.max_length // 2))
            for conversation in chunk:
                turns = list(islice(encoded, len(conversation.turns)))
                for example in windows(*_oriented(conversation, turns, recipe), recipe.max_length):
                    tokens.write(example.tokens.tobytes())
                    in_loss.write(example.in_loss.tobytes())
                    sizes.append((len(example.tokens), int(example.in_loss.sum())))
    np.save(folder / "sizes.npy", np.array(sizes, np.int64).reshape(-1, 2).T)


def _oriented(conversation: Conversation, turns: list[list[int]], recipe: Recipe) -> tuple[list[list[int]], list[bool]]:
    """The turns in the order that the model reads them, and which of them it learns to write."""
    if recipe.reverse:
        turns = turns[::-1]
    if conversation.is_expansion:
        # Its context is in the corpus already. Only the written reply is new.
        return turns, [place == (1 if recipe.reverse else len(turns) - 1) for place in range(len(turns))]
    return turns, conversation.brought_rise if recipe.rise_only and not recipe.reverse else [True] * len(turns)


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
