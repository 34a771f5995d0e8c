"""The transitions stage: labelled turns to `exchanges`, `transitions`, `transition_matrix` and `pt_dialogues`."""

import json

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Rule, Sentiment, Settings, Transitions
from upturn.errors import UpturnError
from upturn.exchanges import finding
from upturn.exchanges.judge import default_judge, judge_encoder
from upturn.exchanges.udfs import SCORES, judged
from upturn.pipeline.judging import adapted_judge, labelled_turns, runs_with_features, verdicts, with_vectors
from upturn.pipeline.kinds import recount_kinds, with_kinds, write_kinds
from upturn.progress import note, working
from upturn.spark.rows import materialised
from upturn.transitions.corpus import pt_dialogues, transition_matrix
from upturn.transitions.pairs import find_transitions
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import (
    ADAPTATIONS,
    EXCHANGES,
    PT_DIALOGUES,
    REVIEWS,
    TRANSITION_MATRIX,
    TRANSITIONS,
    TURN_ID,
    TURN_SENTIMENT,
    TURNS,
)

WRITES = (EXCHANGES, TRANSITIONS, TRANSITION_MATRIX, PT_DIALOGUES)


def transitions(log: RunLog, settings: Settings) -> StageRun:
    warehouse, chosen = log.warehouse, settings.transitions
    _require_current_labels(log, settings.sentiment)
    labelling = log.last("label")
    if chosen.rule == "judged" and labelling and json.loads(labelling.settings)["sentiment"]["vote"] == "given":
        if "rule" in chosen.model_fields_set:
            note("sentiment.vote=given loads no model, so a rise is a step up in the given labels.")
        chosen = chosen.model_copy(update={"rule": "rise"})
    recorded: dict[str, object] = {"transitions": chosen.model_dump()}
    if chosen.rule == "judged":
        recorded |= {"judge_key": default_judge().key, "encoder_key": judge_encoder(settings.sentiment).readout_key}
    with log.stage("transitions", recorded, reads=[TURNS, TURN_SENTIMENT, REVIEWS, ADAPTATIONS], writes=WRITES) as run:
        if log.is_current(run):
            run.status = "unchanged"
            return run
        if chosen.rule == "judged":
            turns, run.counts["texts_read"] = with_vectors(warehouse, labelled_turns(warehouse), settings.sentiment)
            with working("Judging exchanges"):
                neighbours = materialised(finding.with_neighbours(runs_with_features(turns)))
                found, no_answer_shares = with_kinds(finding.exchanges(neighbours), neighbours)
                _write_exchanges(warehouse, judged(found, adapted_judge(warehouse), chosen))
                write_kinds(warehouse, no_answer_shares)
        else:
            _write_by_labels(warehouse, chosen.rule)
            recount_kinds(warehouse)
        with working("Finding transitions"):
            _write_corpus(warehouse)
        is_rise = F.col("outcome") == "rise"
        totals = warehouse.read(EXCHANGES).agg(
            F.count_if(~F.col("is_repeat")).alias("exchanges"),
            F.count_if(is_rise & ~F.col("is_repeat")).alias("rises"),
            F.count_distinct(F.when(is_rise, F.col("dialogue_id"))).alias("pt_dialogues"),
        )
        run.counts |= totals.collect()[0].asDict()
    return run


def last_settings(log: RunLog, settings: Settings) -> Settings:
    """With the rule and threshold that last made the tables, but for those that are set now."""
    last = log.last("transitions")
    used = json.loads(last.settings)["transitions"] if last else {}
    return settings.model_copy(
        update={"transitions": Transitions(**used | settings.transitions.model_dump(exclude_unset=True))}
    )


def rebuild_transitions(log: RunLog) -> None:
    """From the turns that still have labels, and the exchanges that are left."""
    warehouse = log.warehouse
    if not warehouse.exists(EXCHANGES):
        _write_by_labels(warehouse, last_settings(log, Settings()).transitions.rule)
    recount_kinds(warehouse)
    _write_corpus(warehouse)


def _write_by_labels(warehouse: Warehouse, rule: Rule) -> None:
    found = finding.exchanges(finding.with_neighbours(finding.runs(labelled_turns(warehouse))))
    unscored = found.withColumns(dict.fromkeys([*SCORES, "reply_kind"], F.lit(None)))
    _write_exchanges(warehouse, unscored.withColumn("judged_outcome", finding.outcome_by_labels(rule)))


def _write_exchanges(warehouse: Warehouse, found: DataFrame) -> None:
    warehouse.replace(EXCHANGES, finding.with_outcomes(found, verdicts(warehouse)))


def _write_corpus(warehouse: Warehouse) -> None:
    labelled, rises = labelled_turns(warehouse), warehouse.read(EXCHANGES).where("outcome = 'rise'")
    warehouse.replace(TRANSITIONS, find_transitions(labelled, rises))
    warehouse.replace(TRANSITION_MATRIX, transition_matrix(warehouse.read(TRANSITIONS), rises).coalesce(1))
    warehouse.replace(PT_DIALOGUES, pt_dialogues(labelled, rises))


def require_current_corpus(log: RunLog) -> None:
    """For the stages that read `pt_dialogues`."""
    _require_current_labels(log, Sentiment())
    labelled, made = log.last("label"), log.last("transitions")
    if made is None or (
        labelled and made.tables_read[TURN_SENTIMENT.name] < labelled.tables_written[TURN_SENTIMENT.name]
    ):
        raise UpturnError("The PT corpus is missing, or older than the labels. Run `upturn transitions` first.")


def _require_current_labels(log: RunLog, asked: Sentiment) -> None:
    warehouse = log.warehouse
    if not warehouse.exists(TURN_SENTIMENT):
        first = "`upturn label`" if warehouse.exists(TURNS) else "`upturn ingest` and `upturn label`"
        raise UpturnError(f"{warehouse.name} has no labels yet. Run {first} first.")
    last = log.last("label")
    labelled_these = last is not None and last.tables_read[TURNS.name] == log.version(TURNS)
    unlabelled = warehouse.read(TURNS).join(warehouse.read(TURN_SENTIMENT), TURN_ID, "left_anti")
    if not labelled_these and (_corrected_since(log, last) or not unlabelled.isEmpty()):
        raise UpturnError("Turns have been added or changed since the last labelling. Run `upturn label` first.")
    used = json.loads(last.settings)["sentiment"] if last else {}
    for name in asked.model_fields_set & used.keys():
        if getattr(asked, name) != used[name]:
            raise UpturnError(
                f"The stored labels were made with sentiment.{name}={used[name]}, not {getattr(asked, name)}. "
                "Run `upturn label` with the new setting first."
            )


def _corrected_since(log: RunLog, labelling: StageRun | None) -> bool:
    return labelling is not None and log.history(TURNS).may_have_rewritten_since(labelling.tables_read[TURNS.name])


def require_exchanges(log: RunLog) -> None:
    require_current_corpus(log)
    if not log.warehouse.exists(EXCHANGES):
        raise UpturnError(f"{log.warehouse.name} has no exchanges yet. Run `upturn transitions` first.")
