"""The transitions stage: labelled turns to `exchanges`, `transitions`, `transition_matrix` and `pt_dialogues`."""

import json
import math
from collections import Counter

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Rule, Sentiment, Settings, Transitions
from upturn.errors import UpturnError
from upturn.exchanges import finding
from upturn.exchanges.judge import default_judge, judge_encoder
from upturn.exchanges.udfs import SCORES, judged
from upturn.pipeline.judging import adapted_judge, labelled_turns, runs_with_features, verdicts, with_vectors
from upturn.pipeline.kinds import Kind, fit_kinds, recount_kinds, stored_kinds, with_kinds, write_kinds
from upturn.progress import note, working
from upturn.spark.concurrency import at_once
from upturn.spark.keys import Keys
from upturn.spark.rows import materialised
from upturn.transitions.corpus import Cell, counts_by_cell, pair_counts, pt_dialogues, transition_matrix
from upturn.transitions.pairs import find_transitions
from upturn.warehouse.parts import Part, added_since, is_large
from upturn.warehouse.runs import RunLog, StageRun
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
        run.counts["turns"] = warehouse.read(TURNS).count()
        part = _grown_part(log, run)
        # The matrices are sums over dialogues, so a part's old share of them is taken off, and its new one added.
        others = Counter[Cell]() if part.is_whole else counts_by_cell(warehouse.read(TRANSITION_MATRIX)) - _pairs(part)
        if chosen.rule == "judged":
            kinds, run.counts["texts_read"] = _write_judged(part, settings.sentiment, chosen)
        else:
            kinds = None
            _write_by_labels(part, chosen.rule)
        with working("Finding transitions"):
            run.counts |= _write_corpus(part, others, kinds)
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
    log.save_before_spending()
    if not warehouse.exists(EXCHANGES):
        _write_by_labels(Part(warehouse), last_settings(log, Settings()).transitions.rule)
    _write_corpus(Part(warehouse), Counter(), None)


def _grown_part(log: RunLog, run: StageRun) -> Part:
    """The dialogues that have gained turns, if that is all that has happened to a large corpus. Else all of it."""
    warehouse, last = log.warehouse, log.to_extend(run)
    if not last or any(last.tables_read[table.name] != run.tables_read[table.name] for table in (REVIEWS, ADAPTATIONS)):
        return Part(warehouse)
    if not is_large(warehouse, TURNS) or _size_class(last.counts.get("turns")) != _size_class(run.counts["turns"]):
        return Part(warehouse)
    added = added_since(warehouse, TURNS, last.tables_read[TURNS.name])
    # The branches of a thread share turns, which count once, so they are worked on together.
    threads = Keys(added.where(F.col("post_id").isNotNull()).select("original_id"))
    if threads.total:
        posts = warehouse.read(TURNS).where(F.col("post_id").isNotNull())
        added = added.unionByName(threads.among(posts))
    return Part(warehouse, Keys(added.select("dialogue_id")))


def _size_class(turns: int | None) -> int | None:
    """It goes up by one each time that the corpus grows by a quarter. The kinds of reply are then found anew."""
    return int(math.log(turns, 1.25)) if turns else None


def _write_judged(part: Part, sentiment: Sentiment, chosen: Transitions) -> tuple[dict[int, Kind], int]:
    """Returns the kinds of reply, and how many texts the encoder had to read."""
    warehouse = part.warehouse
    turns, texts_read = with_vectors(warehouse, labelled_turns(part), sentiment)
    with working("Judging exchanges"):
        neighbours = materialised(finding.with_neighbours(runs_with_features(turns)))
        found = finding.exchanges(neighbours)
        kinds = fit_kinds(found, neighbours) if part.is_whole else stored_kinds(warehouse)
        _write_exchanges(part, judged(with_kinds(found, kinds), adapted_judge(warehouse), chosen))
    return kinds, texts_read


def _write_by_labels(part: Part, rule: Rule) -> None:
    found = finding.exchanges(finding.with_neighbours(finding.runs(labelled_turns(part))))
    unscored = found.withColumns(dict.fromkeys([*SCORES, "reply_kind"], F.lit(None)))
    _write_exchanges(part, unscored.withColumn("judged_outcome", finding.outcome_by_labels(rule)))


def _write_exchanges(part: Part, found: DataFrame) -> None:
    part.replace(EXCHANGES, finding.with_outcomes(found, verdicts(part.warehouse)))


def _write_corpus(part: Part, other_pairs: Counter[Cell], kinds: dict[int, Kind] | None) -> dict[str, int]:
    """All that follows from the stored exchanges. Returns their totals."""
    warehouse, labelled, rises = part.warehouse, labelled_turns(part), _rises(part)

    def write_pairs() -> None:
        part.replace(TRANSITIONS, find_transitions(labelled, rises))
        matrix = transition_matrix(other_pairs + _pairs(part))
        warehouse.replace(TRANSITION_MATRIX, warehouse.frame(TRANSITION_MATRIX, matrix))

    is_rise = F.col("outcome") == "rise"
    totals = warehouse.read(EXCHANGES).agg(
        F.count_if(~F.col("is_repeat")).alias("exchanges"),
        F.count_if(is_rise & ~F.col("is_repeat")).alias("rises"),
        F.count_distinct(F.when(is_rise, F.col("dialogue_id"))).alias("pt_dialogues"),
    )
    counts: dict[str, int] = {}
    at_once(
        warehouse.spark,
        write_pairs,
        lambda: recount_kinds(warehouse) if kinds is None else write_kinds(warehouse, kinds),
        lambda: part.replace(PT_DIALOGUES, pt_dialogues(labelled, rises)),
        lambda: counts.update(totals.collect()[0].asDict()),
    )
    return counts


def _rises(part: Part) -> DataFrame:
    return part.read(EXCHANGES).where("outcome = 'rise'")


def _pairs(part: Part) -> Counter[Cell]:
    return pair_counts(part.read(TRANSITIONS), _rises(part))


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
