"""Choosing among candidate replies by the chance that they lift a mood."""

from collections.abc import Sequence

import numpy as np

from upturn.config import Export, Sentiment
from upturn.exchanges.reader import Reader
from upturn.machine import Share
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.offence import offence_model


class Reranker:
    """The models are the bundled reply scorer, and the export's model of offence."""

    def __init__(self, weight: float, sentiment: Sentiment, export: Export) -> None:
        self._weight, self._reader, self._max_offence = weight, Reader(sentiment), export.max_offence
        self._offence = load_classifier(*offence_model(export, sentiment), Share())

    def inoffensive(self, candidates: Sequence[str]) -> list[str]:
        scores = self._offence.predict([split_turn(text)[1] for text in candidates])[:, 0]
        return [text for text, score in zip(candidates, scores, strict=True) if score <= self._max_offence]

    def scores(self, said: str, candidates: Sequence[str], mmi: Sequence[float] | None) -> list[float]:
        """The two measures have different units, so each counts by how far a candidate is from the others."""
        rise = self._reader.expected_rise([said] * len(candidates), candidates).tolist()
        parts = [(values - values.mean()) / (values.std() + 1e-9) for values in map(np.array, (rise, mmi or rise))]
        return list(self._weight * parts[0] + (1 - self._weight) * parts[1])
