"""The label stage: `turns` to `sentiment_scores` and `turn_sentiment`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.machine import nvidia_gpus
from upturn.pipeline.steps import Steps, adopt_former_keys
from upturn.progress import working
from upturn.sentiment import labelling
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.models import ModelSpec, resolve_model
from upturn.spark.rows import materialised
from upturn.spark.session import task_slots
from upturn.spark.shipping import ship
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import SENTIMENT_SCORES, TURN_ID, TURN_SENTIMENT, TURNS

_FIRST_STEP_TEXTS_FOR_EACH_SLOT = 1000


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
    if nvidia_gpus():
        from upturn.models.devices import choose_device

        # A worker's note on why it cannot use the GPU would reach only Spark's log.
        choose_device("cpu" if voters.settings.device == "cpu" else "auto")
    spark = log.warehouse.spark
    slots = task_slots(spark)
    greetings = spark.range(slots, numPartitions=slots).select(
        "id", F.lit("").alias("text_key"), F.lit("hello").alias("words")
    )
    with working(f"Loading the {voters.model.name} model"):
        labelling.score(greetings, _shipped(log.warehouse, voters.model), voters.settings).collect()


def label(log: RunLog, voters: Voters) -> StageRun:
    warehouse = log.warehouse
    with log.stage("label", voters.recorded, reads=[TURNS], writes=[TURN_SENTIMENT]) as run:
        run.counts = {"texts_scored": 0}
        require_turns(warehouse)
        if log.is_current(run):
            run.status = "unchanged"
            return run
        turns = warehouse.read(TURNS).select("dialogue_id", "turn_index", "speaker", "given_label", "text")
        if voters.model is None and turns.where(F.col("given_label").isNotNull()).isEmpty():
            raise UpturnError(
                "sentiment.vote is `given`, but no turn came with a label (negative, neutral or positive). "
                "Name the column when you ingest, with --set ingest.columns.label=NAME."
            )
        commit = warehouse.replace
        if log.to_extend(run):
            turns, commit = turns.join(warehouse.read(TURN_SENTIMENT), TURN_ID, "left_anti"), warehouse.append
        labelled, run.counts["texts_scored"] = label_texts(warehouse, turns, voters)
        with working("Voting"):
            commit(TURN_SENTIMENT, labelled)
    return run


def require_turns(warehouse: Warehouse) -> None:
    if not warehouse.exists(TURNS):
        raise UpturnError(f"{warehouse.name} has no turns. Run `upturn ingest` first.")


def label_texts(warehouse: Warehouse, texts: DataFrame, voters: Voters) -> tuple[DataFrame, int]:
    """Swap the `text` column for both voters' verdicts and the vote. Also returns how many texts were scored."""
    spread = texts.repartition(task_slots(warehouse.spark))
    read = labelling.read_texts(spread, voters.mapper).transform(materialised)

    def scores() -> DataFrame:
        key = voters.model.key if voters.model else ""
        return warehouse.read(SENTIMENT_SCORES).where(F.col("model_key") == key).drop("model_key")

    scored = 0
    if voters.model:
        adopt_former_keys(warehouse, SENTIMENT_SCORES, voters.model.key, voters.model.former_keys)
        score = partial(labelling.score, spec=_shipped(warehouse, voters.model), settings=voters.settings)
        steps = Steps("Scoring texts", _FIRST_STEP_TEXTS_FOR_EACH_SLOT, voters.settings.commit_seconds)
        scored = steps.fill(warehouse, SENTIMENT_SCORES, labelling.unscored(read, scores()), score)
    return labelling.label_texts(read, scores(), voters.settings), scored


def _shipped(warehouse: Warehouse, model: ModelSpec) -> ModelSpec:
    return replace(model, folders=tuple(ship(warehouse.spark, folder) for folder in model.folders))
