"""The label stage: `turns` to `sentiment_scores` and `turn_sentiment`."""

import math
import time
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.progress import progress, working
from upturn.sentiment import labelling
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.models import ModelSpec, resolve_model
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.spark import task_slots
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import SENTIMENT_SCORES, TURN_SENTIMENT, TURNS

_FIRST_STEP_TEXTS_FOR_EACH_SLOT = 1000
_KEY_SPACE = 16**8


@dataclass(frozen=True)
class Voters:
    """The label stage's settings with their files resolved, which can be done before Spark starts."""

    settings: Sentiment
    mapper: EmojiMapper
    model: ModelSpec | None

    @classmethod
    def resolve(cls, settings: Sentiment) -> "Voters":
        model = None if settings.vote == "given" else resolve_model(settings)
        return cls(settings, EmojiMapper.from_settings(settings), model)

    @property
    def recorded(self) -> dict[str, Any]:
        """All that decides the labels, and nothing that only decides the speed."""
        chosen = self.settings.model_dump(include={"model", "vote", "min_confidence"})
        return {
            "sentiment": chosen,
            "model_key": self.model and self.model.key,
            "emoji": self.mapper.fingerprint,
        }


def check_model_loads(log: RunLog, voters: Voters) -> None:
    """Load a new model on the workers before any table changes. They keep it for the label stage."""
    last = log.last("label")
    if voters.model is None or (last and voters.model.key in last.settings):
        return
    spark = log.warehouse.spark
    slots = task_slots(spark)
    greetings = spark.range(slots, numPartitions=slots).select(
        "id", F.lit("").alias("text_key"), F.lit("hello").alias("words")
    )
    with working(f"Loading the {voters.model.name} model"):
        labelling.score(greetings, voters.model, voters.settings).collect()


def label(log: RunLog, voters: Voters) -> StageRun:
    warehouse = log.warehouse
    with log.stage("label", voters.recorded, reads=[TURNS], writes=[TURN_SENTIMENT]) as run:
        run.counts = {"texts_scored": 0}
        if not warehouse.exists(TURNS):
            raise UpturnError(f"{warehouse.name} has no turns to label. Run `upturn ingest` first.")
        if log.is_current(run):
            run.status = "unchanged"
            return run
        turns = warehouse.read(TURNS)
        if voters.model is None and turns.where(F.col("given_label").isNotNull()).isEmpty():
            raise UpturnError(
                "sentiment.vote is `given`, but no turn came with a label (negative, neutral or positive). "
                "Name the column when you ingest, with --set ingest.columns.label=NAME."
            )
        spread = turns.select("dialogue_id", "turn_index", "speaker", "given_label", "text")
        read = labelling.read_turns(spread.repartition(task_slots(warehouse.spark) * 2), voters.mapper).persist()
        try:
            if voters.model:
                run.counts["texts_scored"] = _score_new_texts(warehouse, read, voters.model, voters.settings)
            with working("Voting"):
                labelled = labelling.label_turns(read, _scores(warehouse, voters.model), voters.settings)
                warehouse.replace(TURN_SENTIMENT, labelled)
        finally:
            read.unpersist()
    return run


def _scores(warehouse: Warehouse, model: ModelSpec | None) -> DataFrame:
    return warehouse.read(SENTIMENT_SCORES).where(F.col("model_key") == (model.key if model else ""))


def _score_new_texts(warehouse: Warehouse, read: DataFrame, model: ModelSpec, settings: Sentiment) -> int:
    """Commit in steps of about `commit_seconds`, which bounds what a crash can lose."""
    # Keys are hashes, so a range of them is an even sample; sorted, each step scans only its own.
    place = F.conv(F.col("text_key").substr(1, 8), 16, 10).cast("long")
    missing = labelling.unscored(read, _scores(warehouse, model)).withColumn("place", place)
    with working("Finding new texts"):
        # A cache would be dropped at each commit to the scores that it depends on.
        missing = missing.sortWithinPartitions("place").localCheckpoint()
        total = missing.count()
    if not total:
        return 0

    with progress("Scoring texts", total) as advance:
        start, texts = 0, float(_FIRST_STEP_TEXTS_FOR_EACH_SLOT * task_slots(warehouse.spark))
        while start < _KEY_SPACE:
            width = math.ceil(_KEY_SPACE * texts / total)
            stop = _KEY_SPACE if start + 1.2 * width >= _KEY_SPACE else start + width
            step = missing.where(F.col("place").between(start, stop - 1)).repartition(task_slots(warehouse.spark))
            began = time.monotonic()
            warehouse.append(SENTIMENT_SCORES, labelling.score(step, model, settings))
            advance(total * stop // _KEY_SPACE - total * start // _KEY_SPACE)
            growth = min(settings.commit_seconds / (time.monotonic() - began), 20)
            start, texts = stop, max(texts * growth, _FIRST_STEP_TEXTS_FOR_EACH_SLOT)
    return total
