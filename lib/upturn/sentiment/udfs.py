"""The thin UDFs that join the two voters to Spark."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from pyspark.sql import Column

from upturn.config import Sentiment
from upturn.labels import LABELS
from upturn.machine import Share
from upturn.sentiment.classifier import Classifier
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import ModelSpec
from upturn.spark.rows import struct_udf
from upturn.spark.shipping import shipped
from upturn.spark.workers import worker_model

PROBABILITIES = [f"p_{label}" for label in LABELS]


def emoji_udf(mapper: EmojiMapper) -> Callable[[Column], Column]:
    """Text to its words, its deciding emoji, and that emoji's label."""

    def read(texts: pd.Series) -> pd.DataFrame:
        rows = [(words or None, *mapper.choose(emojis)) for emojis, words in map(split_turn, texts)]
        return pd.DataFrame(rows, columns=["words", "emoji", "emoji_label"])

    return struct_udf(read, "words string, emoji string, emoji_label string")


def classifier_udf(spec: ModelSpec, settings: Sentiment) -> Callable[[Column], Column]:
    """Words to class probabilities. With a readout, `vector` holds those and the readout's numbers, as 16-bit
    floats.
    """

    def score(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        for words in batches:
            scores = _worker_classifier(spec, settings).predict(words.tolist())
            vectors = [row.tobytes() for row in scores.astype(np.float16)] if spec.readout else None
            yield pd.DataFrame(scores[:, : len(LABELS)], columns=PROBABILITIES).assign(vector=vectors)

    return struct_udf(score, ", ".join([*(f"{name} float" for name in PROBABILITIES), "vector binary"]))


def _worker_classifier(spec: ModelSpec, settings: Sentiment) -> Classifier:
    def load(share: Share) -> Classifier:
        return load_classifier(spec.moved(shipped), settings, share)

    return worker_model(f"{spec.key} {spec.readout_key} {settings}", load)
