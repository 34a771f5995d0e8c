"""Texts in, class probabilities out. Knows nothing of Spark, nor of what runs the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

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
        encodings = self.tokenizer.encode_batch_fast([text[: self._max_chars] for text in texts])
        lengths = np.fromiter(map(len, encodings), np.int64, len(encodings))
        # Each text's list of ids is dropped at once: keeping them all sets off Python's garbage collector.
        ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int32, lengths.sum())
        return Tokens(ids, lengths)

    def predict(self, texts: Sequence[str]) -> Probabilities:
        results = []
        chunks = (texts[start : start + _CHUNK_TEXTS] for start in range(0, len(texts), _CHUNK_TEXTS))
        # The tokeniser releases the GIL, so it prepares the next chunks while the model works on this one.
        with ThreadPoolExecutor(1) as pool:
            for order, tokens in pool.map(self._tokenize_by_length, chunks):
                results.append(self._score(tokens)[np.argsort(order)])
        return np.concatenate(results) if results else np.empty((0, len(LABELS)), np.float32)

    def _by_label(self, by_class: Probabilities) -> Probabilities:
        classes = len(self._to_labels)
        return np.hstack([by_class[:, :classes] @ self._to_labels, by_class[:, classes:]])

    def _tokenize_by_length(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], Tokens]:
        tokens = self.tokenize(texts)
        order = np.argsort(tokens.lengths, kind="stable")
        return order, tokens.take(order)

    @abstractmethod
    def _score(self, tokens: Tokens) -> Probabilities:
        """The texts are in order of length."""
