"""From a step's examples to arrays of a few fixed shapes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from upturn.chatbot.examples import Example

IGNORED = -100

# Tokens, positions and targets, each rows by width. A position of 0 starts an example.
Packed = NDArray[np.int64]


def step_indices(count: int, batch: int, seed: int, step: int) -> NDArray[np.int64]:
    """The examples of a step, over all ranks. The step number is thus the whole of the data position."""
    epoch, place = divmod(step, steps_in_epoch(count, batch))
    return _permutation(count, seed, epoch)[place * batch : (place + 1) * batch]


def steps_in_epoch(count: int, batch: int) -> int:
    return -(-count // batch)


@lru_cache(maxsize=1)
def _permutation(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)


def fill_rows(lengths: Sequence[int], width: int, *, share_rows: bool = True) -> list[list[int]]:
    """First fit, longest first: which examples go in each row."""
    rows: list[list[int]] = []
    free: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((row for row, room in enumerate(free) if share_rows and room >= lengths[index]), len(rows))
        if row == len(rows):
            rows.append([])
            free.append(width)
        rows[row].append(index)
        free[row] -= lengths[index]
    return rows


def pack(rows: Sequence[Sequence[Example]], width: int, rows_at_once: int) -> Iterator[Packed]:
    """Each padding token is an example of its own, with no target."""
    for start in range(0, len(rows), rows_at_once):
        chunk = rows[start : start + rows_at_once]
        packed = np.zeros((3, len(chunk), width), np.int64)
        tokens, positions, targets = packed
        targets[:] = IGNORED
        for row, examples in enumerate(chunk):
            at = 0
            for example in examples:
                end = at + len(example.tokens)
                tokens[row, at:end] = example.tokens
                positions[row, at:end] = np.arange(end - at)
                targets[row, at : end - 1] = np.where(example.in_loss[1:], example.tokens[1:], IGNORED)
                at = end
        yield packed
