"""The thin UDFs that join the two voters to Spark."""

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

import pandas as pd
from pyspark import TaskContext
from pyspark.sql import Column
from pyspark.sql.functions import pandas_udf

from upturn.config import Sentiment
from upturn.labels import LABELS
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import ModelSpec

if TYPE_CHECKING:
    from upturn.sentiment.classifier import Classifier

PROBABILITIES = [f"p_{label}" for label in LABELS]

# Spark reuses its Python workers, so this outlives a task.
_loaded: dict[tuple[str, str | None], "Classifier"] = {}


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


def _worker_classifier(spec: ModelSpec, settings: Sentiment) -> "Classifier":
    task = TaskContext.get()
    assert task is not None
    gpu = task.resources().get("gpu")
    address = gpu.addresses[0] if gpu else None
    if (spec.key, address) not in _loaded:
        # Each worker keeps to the cores that Spark gave its task.
        os.environ["RAYON_NUM_THREADS"] = str(task.cpus())
        import torch

        from upturn.sentiment.devices import choose_device
        from upturn.sentiment.loading import load_classifier

        torch.set_num_threads(task.cpus())
        for other in [key for key in _loaded if key[0] != spec.key]:
            del _loaded[other]
        device = choose_device(settings.device, address, slot=task.partitionId())
        _loaded[spec.key, address] = load_classifier(spec, settings, device)
    return _loaded[spec.key, address]
