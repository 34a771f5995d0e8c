"""The label stage's transforms: turns to words, words to scores, scores and emoji to labels."""

from collections.abc import Sequence
from itertools import product

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from upturn.config import Sentiment
from upturn.labels import LABELS
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.models import ModelSpec
from upturn.sentiment.udfs import PROBABILITIES, classifier_udf, emoji_udf
from upturn.sentiment.vote import vote
from upturn.spark.rows import content_key


def read_texts(texts: DataFrame, mapper: EmojiMapper) -> DataFrame:
    """Swap `text` for its emoji's vote, the words left for the classifier, and the key of their score."""
    read = texts.withColumn("read", emoji_udf(mapper)(F.col("text")))
    return read.select(*texts.drop("text").columns, "read.*", content_key(F.col("read.words")).alias("text_key"))


def unscored(read: DataFrame, scores: DataFrame) -> DataFrame:
    """The distinct texts that have no score yet."""
    texts = read.where(F.col("words").isNotNull()).select("text_key", "words")
    return texts.join(scores, "text_key", "left_anti").distinct()


def score(texts: DataFrame, spec: ModelSpec, settings: Sentiment, keys: Sequence[str]) -> DataFrame:
    """One pass gives a row under each key: the classifier's, its readout's, or both."""
    scored = texts.select("text_key", classifier_udf(spec, settings)(F.col("words")).alias("score"))
    rows = scored.select("text_key", "score.*", F.explode(F.lit(list(keys))).alias("model_key"))
    return rows.withColumn("vector", F.when(F.col("model_key") == F.lit(spec.readout_key), F.col("vector")))


def label_texts(read: DataFrame, scores: DataFrame, settings: Sentiment) -> DataFrame:
    top = F.greatest(*PROBABILITIES)
    model_label = F.coalesce(*(F.when(F.col(f"p_{label}") == top, label) for label in LABELS))
    voters = read.join(scores, "text_key", "left").withColumn("model_label", model_label)
    if settings.vote == "given":
        source = F.when(F.col("given_label").isNotNull(), "given").otherwise("no_vote")
        result = F.struct(F.col("given_label").alias("label"), source.alias("label_source"))
    else:
        result = _vote(settings, confident=F.coalesce(top >= settings.min_confidence, F.lit(False)))
    voted = voters.withColumn("vote", result)
    return voted.select(*voters.drop("words", "text_key").columns, "vote.*")


def _vote(settings: Sentiment, confident: Column) -> Column:
    """`vote` has only 32 possible inputs, so Spark looks its answers up."""
    answers = []
    for model, sure, emoji in product((*LABELS, None), (True, False), (*LABELS, None)):
        label, source = vote(settings.vote, model, sure, emoji)
        ballot = " ".join(filter(None, [model, str(sure).lower(), emoji]))
        answers.append(f"'{ballot}', named_struct('label', nullif('{label or ''}', ''), 'label_source', '{source}')")
    return F.expr(f"map({', '.join(answers)})")[F.concat_ws(" ", "model_label", confident, "emoji_label")]
