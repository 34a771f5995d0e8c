"""Texts in, class probabilities out. Knows nothing of Spark, nor of what runs the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from upturn.labels import LABELS, Label
from upturn.sentiment.tokens import Tokens

# A row for each text, and a column for each of `LABELS`. A readout's vector follows, if the model has one.
Probabilities = NDArray[np.float32]

_CHUNK_TEXTS = 16384
_MAX_CHARS_PER_TOKEN = 40


class Classifier(ABC):
    """A sequence classification model, whose classes are summed into negative, neutral and positive."""

    def __init__(self, tokenizer: Tokenizer, classes: Sequence[Label]) -> None:
        """The tokenizer must truncate, and must not pad."""
        assert tokenizer.truncation is not None
        self.tokenizer = tokenizer
        self._max_chars = tokenizer.truncation["max_length"] * _MAX_CHARS_PER_TOKEN
        self._to_labels = np.array([[name == label for label in LABELS] for name in classes], np.float32)

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        return _flattened(self._encode(texts))

    def predict(self, texts: Sequence[str]) -> Probabilities:
        """A GPU scores one chunk while the next is flattened, and the tokeniser works on those after that.

        Only the tokeniser has a thread, since it needs no GIL. Python in a second thread would hold up every launch.
        """
        results, orders = [], []
        under_way: Callable[[], Probabilities] | None = None
        chunks = (texts[start : start + _CHUNK_TEXTS] for start in range(0, len(texts), _CHUNK_TEXTS))
        with ThreadPoolExecutor(1) as pool:
            for tokens in map(_flattened, pool.map(self._encode, chunks)):
                orders.append(np.argsort(tokens.lengths, kind="stable"))
                by_length = tokens.take(orders[-1])
                if under_way:
                    results.append(under_way())
                under_way = self._start(by_length)
        if under_way is None:
            return np.empty((0, len(LABELS)), np.float32)
        results.append(under_way())
        return np.concatenate([scores[np.argsort(order)] for scores, order in zip(results, orders, strict=True)])

    def _by_label(self, by_class: Probabilities) -> Probabilities:
        classes = len(self._to_labels)
        return np.hstack([by_class[:, :classes] @ self._to_labels, by_class[:, classes:]])

    def _encode(self, texts: Sequence[str]) -> list[Encoding]:
        return list(self.tokenizer.encode_batch_fast([text[: self._max_chars] for text in texts]))

    @abstractmethod
    def _start(self, tokens: Tokens) -> Callable[[], Probabilities]:
        """Begin to score texts that are in order of length. The function that is returned waits for the scores."""


def _flattened(encodings: Sequence[Encoding]) -> Tokens:
    lengths = np.fromiter(map(len, encodings), np.int64, len(encodings))
    # Each text's list of ids is dropped at once: keeping them all sets off Python's garbage collector.
    ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int32, lengths.sum())
    return Tokens(ids, lengths)
