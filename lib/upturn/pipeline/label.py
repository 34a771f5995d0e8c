"""The label stage: `turns` to `sentiment_scores` and `turn_sentiment`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Rule, Sentiment
from upturn.errors import UpturnError
from upturn.exchanges.judge import ENCODER
from upturn.machine import nvidia_gpus
from upturn.pipeline.steps import Steps, adopt_former_keys
from upturn.progress import working
from upturn.sentiment import labelling
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.models import ModelSpec, resolve_model
from upturn.sentiment.udfs import for_workers
from upturn.spark.keys import Keys
from upturn.spark.rows import materialised
from upturn.spark.session import task_slots
from upturn.warehouse.parts import added_since, is_large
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
    def resolve(cls, settings: Sentiment, rule: Rule) -> "Voters":
        """The default classifier shares its pass with the judge."""
        model = None if settings.vote == "given" else resolve_model(settings)
        if model and rule == "judged" and settings.model == "default":
            model = model.with_readout(ENCODER)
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
    if voters.model is None or (last and voters.model.key in last.settings and voters.settings.device != "cuda"):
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
        labelling.score(greetings, for_workers(spark, voters.model, voters.settings), voters.settings, [""]).collect()


def label(log: RunLog, voters: Voters) -> StageRun:
    warehouse = log.warehouse
    with log.stage("label", voters.recorded, reads=[TURNS], writes=[TURN_SENTIMENT]) as run:
        run.counts = {"texts_scored": 0}
        require_turns(warehouse)
        if log.is_current(run):
            run.status = "unchanged"
            return run
        turns = warehouse.read(TURNS)
        if voters.model is None and turns.where(F.col("given_label").isNotNull()).isEmpty():
            raise UpturnError(
                "sentiment.vote is `given`, but no turn came with a label (negative, neutral or positive). "
                "Name the column when you ingest, with --set ingest.columns.label=NAME."
            )
        commit = warehouse.replace
        if last := log.to_extend(run):
            turns, commit = _unlabelled(warehouse, last.tables_read[TURNS.name]), warehouse.append
        turns = turns.select(*TURN_ID, "speaker", "given_label", "text")
        labelled, run.counts["texts_scored"] = label_texts(warehouse, turns, voters)
        with working("Voting"):
            commit(TURN_SENTIMENT, labelled)
    return run


def _unlabelled(warehouse: Warehouse, labelled_version: int) -> DataFrame:
    turns, labels = warehouse.read(TURNS), warehouse.read(TURN_SENTIMENT)
    if is_large(warehouse, TURNS):
        turns = added_since(warehouse, TURNS, labelled_version)
        labels = Keys(turns.select("dialogue_id")).among(labels)
    return turns.join(labels, TURN_ID, "left_anti")


def require_turns(warehouse: Warehouse) -> None:
    if not warehouse.exists(TURNS):
        raise UpturnError(f"{warehouse.name} has no turns. Run `upturn ingest` first.")


def label_texts(warehouse: Warehouse, texts: DataFrame, voters: Voters) -> tuple[DataFrame, int]:
    """Swap the `text` column for both voters' verdicts and the vote. Also returns how many texts were scored."""
    spread = texts.repartition(task_slots(warehouse.spark))
    read = labelling.read_texts(spread, voters.mapper).transform(materialised)

    model, scored = voters.model, 0
    if model:
        adopt_former_keys(warehouse, SENTIMENT_SCORES, model.key, model.former_keys)
        keys = list(filter(None, [model.key, model.readout_key]))
        scored = score_missing(warehouse, read, model, voters.settings, keys)
    scores = stored_scores(warehouse, model.key if model else "").drop("vector")
    return labelling.label_texts(read, scores, voters.settings), scored


def stored_scores(warehouse: Warehouse, key: str | None) -> DataFrame:
    return warehouse.read(SENTIMENT_SCORES).where(F.col("model_key") == F.lit(key)).drop("model_key")


def score_missing(warehouse: Warehouse, read: DataFrame, model: ModelSpec, settings: Sentiment, keys: list[str]) -> int:
    """Score the texts that have no row under the first key, and store a row under each. Returns how many."""

    score = partial(labelling.score, spec=for_workers(warehouse.spark, model, settings), settings=settings, keys=keys)
    steps = Steps("Scoring texts", _FIRST_STEP_TEXTS_FOR_EACH_SLOT, settings.commit_seconds)
    return steps.fill(warehouse, SENTIMENT_SCORES, labelling.unscored(read, stored_scores(warehouse, keys[0])), score)
