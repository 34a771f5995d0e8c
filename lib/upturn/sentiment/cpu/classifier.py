"""The classifier in ONNX Runtime, from a folder that `conversion` wrote. It needs no torch."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from upturn.config import Sentiment
from upturn.labels import LABELS, Label
from upturn.sentiment.classifier import Classifier, Probabilities
from upturn.sentiment.cpu.close_calls import is_close
from upturn.sentiment.tokens import Tokens

TOKENIZER, WORDS, POSITIONS = "tokenizer.json", "words.npy", "positions.npy"
FULL_GRAPH, INT8_GRAPH = "full.onnx", "int8.onnx"
_BATCH_TOKENS = 512


class OnnxClassifier(Classifier):
    def __init__(
        self, folder: Path, classes: Sequence[Label], settings: Sentiment, threads: int, margin: float | None
    ) -> None:
        """Calls within `margin` are scored again in full precision. With None, all are scored in full."""
        super().__init__(Tokenizer.from_file(str(folder / TOKENIZER)), classes)
        self.margin = margin
        self._threshold = settings.min_confidence if settings.vote == "agree" else None
        self._batch_tokens = settings.batch_tokens or _BATCH_TOKENS
        self._threads = threads
        # Mapped, so that the workers of a machine share one copy, and read only the words that they meet.
        self._words, self._positions = (np.load(folder / name, mmap_mode="r") for name in (WORDS, POSITIONS))
        self._full = _session(folder / FULL_GRAPH)
        self._int8 = None if margin is None else _session(folder / INT8_GRAPH)

    def _start(self, tokens: Tokens) -> Callable[[], Probabilities]:
        return partial(self._score, tokens)

    def _score(self, tokens: Tokens) -> Probabilities:
        if self.margin is None:
            return self._run(self._full, tokens)
        scores = self._run(self._int8, tokens)
        if len(close := np.flatnonzero(is_close(scores[:, : len(LABELS)], self.margin, self._threshold))):
            scores[close] = self._run(self._full, tokens.take(close))
        return scores

    def _run(self, session: Any, tokens: Tokens) -> Probabilities:
        # A batch for each core is faster than all cores on each batch.
        with ThreadPoolExecutor(self._threads) as pool:
            scores: Probabilities = np.concatenate(list(pool.map(partial(self._batch, session), self._batches(tokens))))
        return self._by_label(scores)

    def _batch(self, session: Any, ids: NDArray[np.int32]) -> Any:
        return session.run(None, {"embedded": self._words[ids] + self._positions[: ids.shape[1]]})[0][:, 0]

    def _batches(self, tokens: Tokens) -> Iterator[NDArray[np.int32]]:
        lengths, counts = np.unique(tokens.lengths, return_counts=True)
        for length, ids in zip(lengths, np.split(tokens.ids, np.cumsum(lengths * counts)[:-1]), strict=True):
            texts = ids.reshape(-1, length)
            yield from np.array_split(texts, min(-(-len(ids) // self._batch_tokens), len(texts)))


def _session(graph: Path) -> Any:
    # Unless this is set before it loads, ONNX Runtime reports on its use to Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    # The optimiser would fuse in SkipLayerNormalization, which is seven times slower than its parts.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
