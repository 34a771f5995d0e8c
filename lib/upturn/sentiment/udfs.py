"""The thin UDFs that join the two voters to Spark."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import pandas as pd
from pyspark.sql import Column
from pyspark.sql.pandas.functions import pandas_udf

from upturn.config import Sentiment
from upturn.labels import LABELS
from upturn.machine import Share
from upturn.sentiment.classifier import Classifier
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import ModelSpec
from upturn.spark.shipping import shipped
from upturn.spark.workers import worker_model

PROBABILITIES = [f"p_{label}" for label in LABELS]


def emoji_udf(mapper: EmojiMapper) -> Callable[[Column], Column]:
    """Text to its words, its deciding emoji, and that emoji's label."""

    def read(texts: pd.Series) -> pd.DataFrame:
        rows = [(words or None, *mapper.choose(emojis)) for emojis, words in map(split_turn, texts)]
        return pd.DataFrame(rows, columns=["words", "emoji", "emoji_label"])

    return _udf(read, "words string, emoji string, emoji_label string")


def classifier_udf(spec: ModelSpec, settings: Sentiment) -> Callable[[Column], Column]:
    """Words to class probabilities."""

    def score(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        for words in batches:
            yield pd.DataFrame(_worker_classifier(spec, settings).predict(words.tolist()), columns=PROBABILITIES)

    return _udf(score, ", ".join(f"{name} float" for name in PROBABILITIES))


def _udf(function: Callable[..., object], schema: str) -> Callable[[Column], Column]:
    # Spark may copy a deterministic UDF into a filter, and so run it twice.
    udf = pandas_udf(function, schema).asNondeterministic()  # type: ignore[call-overload]
    return cast(Callable[[Column], Column], udf)


def _worker_classifier(spec: ModelSpec, settings: Sentiment) -> Classifier:
    def load(share: Share) -> Classifier:
        return load_classifier(replace(spec, folders=tuple(map(shipped, spec.folders))), settings, share)

    return worker_model(f"{spec.key} {settings}", load)
