"""upturn's functions for SQL."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.pandas.functions import pandas_udf

from upturn.config import Sentiment
from upturn.sentiment.classify import Labeller
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.models import resolve_model
from upturn.sentiment.udfs import for_workers, worker_classifier
from upturn.text.names import mask_people

FUNCTIONS = ("upturn_sentiment", "upturn_mask")


def register_functions(spark: SparkSession, settings: Sentiment, names: Sequence[str]) -> None:
    for name in names:
        spark.udf.register(name, _sentiment(spark, settings) if name == "upturn_sentiment" else _mask())


def _mask() -> Any:
    def masked(texts: pd.Series) -> pd.Series:
        return texts.map(mask_people, na_action="ignore")

    return pandas_udf(masked, "string")  # type: ignore[call-overload]


def _sentiment(spark: SparkSession, settings: Sentiment) -> Any:
    """The label that `upturn label` would give. A text has no label of its own, so `given` counts as `agree`."""
    settings = settings.model_copy(update={"vote": "agree"}) if settings.vote == "given" else settings
    spec, mapper = for_workers(spark, resolve_model(settings), settings), EmojiMapper.from_settings(settings)

    def label(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        labeller = Labeller(settings, (worker_classifier(spec, settings), mapper))
        for texts in batches:
            yield pd.Series([verdict["label"] for verdict in labeller.label(texts.fillna("").tolist())], dtype=object)

    # Deterministic, as SQL needs it to be in GROUP BY and inside an aggregate.
    return pandas_udf(label, "string")  # type: ignore[call-overload]
