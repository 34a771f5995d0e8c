"""Reading a warehouse's turns as exchanges, with or without the judge."""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Sentiment
from upturn.exchanges import finding
from upturn.exchanges.judge import Judge, default_judge, judge_encoder
from upturn.exchanges.udfs import expected_rise, features_of
from upturn.pipeline.label import score_missing, stored_scores
from upturn.sentiment.labelling import read_texts
from upturn.sentiment.mapper import EmojiMapper
from upturn.spark.rows import materialised
from upturn.spark.session import task_slots
from upturn.warehouse.parts import Part
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import ADAPTATIONS, REVIEWS, TURN_ID, TURN_SENTIMENT, TURNS

LLM_REVIEWER = "llm:"


def labelled_turns(part: Part) -> DataFrame:
    labels = part.read(TURN_SENTIMENT).select(*TURN_ID, "label")
    turns = part.read(TURNS).drop("origin", "given_label", "original_id", "post_id")
    return turns.join(labels, TURN_ID, "inner")


def with_vectors(warehouse: Warehouse, texts: DataFrame, settings: Sentiment) -> tuple[DataFrame, int]:
    """Add each `text`'s `vector`. Also returns how many had to be computed: none, if the label stage shared its
    pass.
    """
    encoder = judge_encoder(settings)
    spread = texts.withColumn("said", F.col("text")).repartition(task_slots(warehouse.spark))
    read = materialised(read_texts(spread, EmojiMapper({})))
    computed = score_missing(warehouse, read, encoder, settings, [str(encoder.readout_key)])
    # The label stage adds a second row for a text that the judge had read before the default classifier did.
    vectors = stored_scores(warehouse, encoder.readout_key).groupBy("text_key").agg(F.min("vector").alias("vector"))
    return read.join(vectors, "text_key", "left").withColumn("text", F.col("said")).select(
        *texts.columns, "vector"
    ), computed


def runs_with_features(turns: DataFrame) -> DataFrame:
    """`turns` have vectors."""
    spoken = finding.runs(turns).withColumn("features", features_of(F.col("turns.text"), F.col("turns.vector")))
    return spoken.withColumn("turns", F.transform("turns", lambda turn: turn.dropFields("vector")))


def with_expected_rise(warehouse: Warehouse, expansions: DataFrame, settings: Sentiment) -> DataFrame:
    answered = warehouse.read(TURNS).join(expansions, TURN_ID, "left_semi").select(*TURN_ID, "text")
    texts = answered.select("text").union(expansions.select("response")).distinct()
    read = with_vectors(warehouse, texts, settings)[0].select(
        "text", features_of(F.array("text"), F.array("vector")).alias("features")
    )
    before = answered.join(read := materialised(read), "text", "inner").select(
        *TURN_ID, F.col("features").alias("before")
    )
    both = expansions.join(before, TURN_ID, "inner").join(read.toDF("response", "reply"), "response", "inner")
    return both.withColumn("expected_rise", expected_rise(F.col("before"), F.col("reply"), adapted_judge(warehouse)))


def adapted_judge(warehouse: Warehouse) -> Judge:
    judge = default_judge()
    if not warehouse.exists(ADAPTATIONS):
        return judge
    rows = warehouse.read(ADAPTATIONS).where((F.col("judge_key") == judge.key) & F.col("correction").isNotNull())
    return judge.adapted({row["head"]: np.array(row["correction"], np.float32) for row in rows.collect()})


def verdicts(warehouse: Warehouse) -> DataFrame:
    """The one review of each exchange that counts."""
    rank = F.struct(~F.col("reviewer").startswith(LLM_REVIEWER), "loaded_at", "reviewer")
    best = F.max_by(F.struct("verdict", "reviewer"), rank).alias("review")
    return warehouse.read(REVIEWS).groupBy("exchange_key").agg(best).select("exchange_key", "review.*")
