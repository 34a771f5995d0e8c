"""Texts in, class probabilities out, as fast as the hardware goes. Knows nothing of Spark."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from upturn.labels import LABELS, Label
from upturn.sentiment.encoder import Tokens, logits

# A CPU is fastest while a batch's activations stay in its cache; a GPU needs big batches to stay busy.
_BATCH_TOKENS = {"cpu": 2048, "cuda": 65536}
_CHUNK_TEXTS = 16384
_MAX_CHARS_PER_TOKEN = 40


class Classifier:
    """A sequence classification model, whose classes are summed into negative, neutral and positive."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        classes: Sequence[Label],
        max_tokens: int,
        batch_tokens: int | None = None,
    ) -> None:
        self.model = model
        self.batch_tokens = batch_tokens or _BATCH_TOKENS[model.device.type]
        # RoBERTa's position table has two rows that no token can use.
        positions = getattr(model.config, "max_position_embeddings", max_tokens + 2) - 2
        self._max_tokens = min(max_tokens, tokenizer.model_max_length, positions)
        self._tokenizer = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._max_tokens)
        self._to_labels = np.array([[name == label for label in LABELS] for name in classes], np.float32)

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        limit = self._max_tokens * _MAX_CHARS_PER_TOKEN
        encodings = self._tokenizer.encode_batch_fast([text[:limit] for text in texts])
        lengths = np.fromiter(map(len, encodings), np.int64, len(encodings))
        # Each text's list of ids is dropped at once: keeping them all sets off Python's garbage collector.
        ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int32, lengths.sum())
        return Tokens(ids, lengths)

    def predict(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of three probabilities for each text, in the order of `LABELS`."""
        results = [np.empty((0, len(LABELS)), np.float32)]
        chunks = (texts[start : start + _CHUNK_TEXTS] for start in range(0, len(texts), _CHUNK_TEXTS))
        # The tokeniser releases the GIL, so it prepares the next chunks while the model works on this one.
        with ThreadPoolExecutor(1) as pool:
            for order, tokens in pool.map(self._tokenize_by_length, chunks):
                probabilities = np.empty((len(order), len(LABELS)), np.float32)
                probabilities[order] = self._score(tokens) @ self._to_labels
                results.append(probabilities)
        return np.concatenate(results)

    def _tokenize_by_length(self, texts: Sequence[str]) -> tuple[NDArray[np.int64], Tokens]:
        tokens = self.tokenize(texts)
        order = np.argsort(tokens.lengths, kind="stable")
        return order, tokens.take(order)

    @torch.inference_mode()
    def _score(self, tokens: Tokens) -> NDArray[np.float32]:
        while True:
            try:
                batches = (tokens.cut(*span) for span in batch_spans(tokens.lengths, self.batch_tokens))
                scores = torch.cat([logits(self.model, batch) for batch in batches])
                break
            except RuntimeError as error:
                out_of_memory = isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error)
                if not out_of_memory or self.batch_tokens <= tokens.lengths[-1]:
                    raise
                self.batch_tokens //= 2
        if self.model.dtype != torch.float32 and not scores.isfinite().all():
            # Some models overflow half precision.
            self.model.float()
            return self._score(tokens)
        return scores.float().softmax(-1).cpu().numpy()


def batch_spans(lengths: NDArray[np.int64], budget: int) -> Iterator[tuple[int, int]]:
    """Cut ascending lengths into batches whose size, were they padded, is within a token budget."""
    start = 0
    while start < len(lengths):
        ahead = lengths[start : start + budget // max(int(lengths[start]), 1)]
        padded_sizes = ahead * np.arange(1, len(ahead) + 1)
        stop = start + max(int(np.searchsorted(padded_sizes, budget, side="right")), 1)
        yield start, stop
        start = stop
