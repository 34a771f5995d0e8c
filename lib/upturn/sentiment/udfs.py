"""The thin UDFs that join the two voters to Spark."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import Column, SparkSession

from upturn.config import Sentiment
from upturn.labels import LABELS
from upturn.machine import Share, cores
from upturn.sentiment.classifier import Classifier
from upturn.sentiment.cpu.cache import converted_folder
from upturn.sentiment.loading import converts, load_classifier
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import ModelSpec
from upturn.spark.connect import is_connect
from upturn.spark.rows import struct_udf
from upturn.spark.shipping import ship, ship_whole, shipped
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
            scores = worker_classifier(spec, settings).predict(words.tolist())
            vectors = [row.tobytes() for row in scores.astype(np.float16)] if spec.readout else None
            yield pd.DataFrame(scores[:, : len(LABELS)], columns=PROBABILITIES).assign(vector=vectors)

    return struct_udf(score, ", ".join([*(f"{name} float" for name in PROBABILITIES), "vector binary"]))


def for_workers(spark: SparkSession, spec: ModelSpec, settings: Sentiment) -> ModelSpec:
    """The model, under names that the workers can open."""
    sent = spec.moved(partial(ship, spark))
    if is_connect(spark) and converts(spec):
        # Converting takes PyTorch, and more memory than a serverless UDF is given.
        return replace(sent, converted=ship_whole(spark, converted_folder(spec, settings, cores())))
    return sent


def worker_classifier(spec: ModelSpec, settings: Sentiment) -> Classifier:
    def load(share: Share) -> Classifier:
        return load_classifier(spec.moved(shipped), settings, share)

    return worker_model(f"{spec.key} {spec.readout_key} {settings}", load)
