"""Tokenised texts as flat arrays, and their batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tokens(NamedTuple):
    """The token ids of several texts, end to end."""

    ids: NDArray[np.int32]
    lengths: NDArray[np.int64]

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def positions(self) -> NDArray[np.int64]:
        """Each token's place in its own text."""
        return np.arange(self.lengths.sum()) - np.repeat(self.starts, self.lengths)

    def take(self, rows: NDArray[np.int64]) -> "Tokens":
        chosen = Tokens(self.ids[:0], self.lengths[rows])
        return chosen._replace(ids=self.ids[np.repeat(self.starts[rows], chosen.lengths) + chosen.positions])

    def cut(self, start: int, stop: int) -> "Tokens":
        offset, lengths = self.lengths[:start].sum(), self.lengths[start:stop]
        return Tokens(self.ids[offset : offset + lengths.sum()], lengths)


def batch_spans(lengths: NDArray[np.int64], budget: int) -> Iterator[tuple[int, int]]:
    """Cut ascending lengths into batches whose size, were they padded, is within a token budget."""
    start = 0
    while start < len(lengths):
        ahead = lengths[start : start + budget // max(int(lengths[start]), 1)]
        padded_sizes = ahead * np.arange(1, len(ahead) + 1)
        stop = start + max(int(np.searchsorted(padded_sizes, budget, side="right")), 1)
        yield start, stop
        start = stop
