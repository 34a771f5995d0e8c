"""The judge in this process, with no Spark."""

from collections.abc import Sequence

import numpy as np

from upturn.config import Sentiment
from upturn.exchanges.features import WIDTH, Floats, features
from upturn.exchanges.judge import default_judge, judge_encoder
from upturn.machine import Share
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.model_input import split_turn


class Reader:
    def __init__(self, settings: Sentiment) -> None:
        self.judge = default_judge()
        self._encoder = load_classifier(judge_encoder(settings), settings, Share())

    def features(self, texts: Sequence[str]) -> Floats:
        words = [split_turn(text)[1] for text in texts]
        distinct = list(dict.fromkeys(filter(None, words)))
        vectors = dict(
            zip(distinct, (row.tobytes() for row in self._encoder.predict(distinct).astype(np.float16)), strict=True)
        )
        return np.array(
            [features([text], [vectors.get(said)]) for text, said in zip(texts, words, strict=True)]
        ).reshape(-1, WIDTH)

    def expected_rise(self, said: Sequence[str], replies: Sequence[str]) -> Floats:
        """For each reply to what someone said, the chance that they will feel better."""
        return self.judge.expected_rise(self.features(said), self.features(replies))
