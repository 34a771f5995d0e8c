"""The adapt stage: fit the judge to the reviews, and the reply scorer to the judged exchanges."""

from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.exchanges import adaptation, finding
from upturn.exchanges.judge import OUTCOMES, RISE, Evidence, Judge, default_judge
from upturn.exchanges.sampling import reviewable
from upturn.exchanges.udfs import unpack
from upturn.pipeline.judging import labelled_turns, runs_with_features, with_vectors
from upturn.pipeline.transitions import require_exchanges
from upturn.progress import note, working
from upturn.spark.rows import materialised
from upturn.warehouse.parts import Part
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import ADAPTATIONS, EXCHANGES, REVIEWS

_FEWEST = {"judge": 50, "scorer": 200}
_FEWEST_RISES = 10
# Of each kind. The driver holds their features.
_MOST_EXAMPLES = 20_000
_NEEDS = {"judge": "reviews (see `upturn review`)", "scorer": "judged exchanges"}


def adapt(log: RunLog, settings: Settings) -> StageRun:
    warehouse, judge = log.warehouse, default_judge()
    with log.stage("adapt", {"judge_key": judge.key}, reads=[EXCHANGES, REVIEWS], writes=[ADAPTATIONS]) as run:
        require_exchanges(log)
        with working("Gathering examples"):
            examples = _examples(warehouse, settings)
        reviewed = examples[examples["reviewer"].notna()]
        with working("Fitting"):
            fits = {"judge": _fit_judge(judge, reviewed)}
            corrections = {head: fit.correction for head, fit in fits.items() if fit and fit.is_better}
            fits["scorer"] = _fit_scorer(judge.adapted(corrections), examples)
        run.counts = {"reviews": len(reviewed), "exchanges": len(examples)}
        if not any(fits.values()):
            raise UpturnError(f"There is too little to adapt to: {_needs('judge')}, and {_needs('scorer')}.")
        rows = [_row(head, fit, judge, len(reviewed if head == "judge" else examples)) for head, fit in fits.items()]
        _store_held_out(warehouse, reviewed, fits["judge"])
        warehouse.replace(ADAPTATIONS, warehouse.frame(ADAPTATIONS, list(filter(None, rows))))
    return run


def _examples(warehouse: Warehouse, settings: Settings) -> pd.DataFrame:
    """The reviewed exchanges and a sample of the others, with their features."""
    judged = reviewable(warehouse.read(EXCHANGES)).where(F.col("p_rise").isNotNull())
    if judged.isEmpty():
        raise UpturnError(
            "No exchange has been judged. That takes transitions.rule=judged, and a vote other than `given`."
        )
    weights = judged.groupBy("band").agg(F.try_divide(F.count("*"), F.count("reviewer")).alias("weight"))
    parts = (
        judged.where(f"reviewer IS {side} NULL").orderBy("exchange_key").limit(_MOST_EXAMPLES) for side in ("NOT", "")
    )
    columns = ["dialogue_id", "after_turn", "exchange_key", "reviewer", "outcome", "weight"]
    chosen = materialised(DataFrame.union(*parts).join(weights, "band", "inner").select(columns))
    turns, _ = with_vectors(
        warehouse, labelled_turns(Part(warehouse)).join(chosen, "dialogue_id", "left_semi"), settings.sentiment
    )
    found = finding.exchanges(finding.with_neighbours(runs_with_features(turns)))
    features = found.select(
        *columns[:2], *(F.col(part)["features"].alias(part) for part in ("before", "reply", "after"))
    )
    rows = features.join(chosen, columns[:2], "inner").orderBy("exchange_key", "dialogue_id").collect()
    return pd.DataFrame([row.asDict() for row in rows]).drop_duplicates("exchange_key")


def _fit_judge(judge: Judge, reviewed: pd.DataFrame) -> adaptation.Adaptation | None:
    if reviewed.empty:
        return None
    targets = np.eye(3, dtype=np.float32)[[OUTCOMES.index(outcome) for outcome in reviewed["outcome"]]]
    evidence = judge.change(unpack(reviewed["before"]), unpack(reviewed["after"]))
    return _fit("judge", evidence, targets, reviewed, reviewed["weight"].to_numpy(np.float32))


def _fit_scorer(judge: Judge, examples: pd.DataFrame) -> adaptation.Adaptation | None:
    before, reply, after = (unpack(examples[part]) for part in ("before", "reply", "after"))
    rose = np.where(
        examples["reviewer"].notna(), examples["outcome"] == "rise", judge.p_outcomes(before, after)[:, RISE]
    )
    targets = np.stack([1 - rose, rose], 1).astype(np.float32)
    return _fit("scorer", judge.prospect(before, reply), targets, examples, np.ones(len(rose), np.float32))


def _fit(
    head: str, evidence: Evidence, targets: Any, examples: pd.DataFrame, weights: Any
) -> adaptation.Adaptation | None:
    rises, dialogues = (targets[:, -1] > 0.5).sum(), examples["dialogue_id"].to_numpy(str)
    if len(targets) < _FEWEST[head] or min(rises, len(targets) - rises) < _FEWEST_RISES:
        return None
    # A few long dialogues cannot be held out whole.
    groups = dialogues if len(set(dialogues)) >= 4 * adaptation.FOLDS else examples["exchange_key"].to_numpy(str)
    return adaptation.adapt(evidence, targets, groups, weights)


def _needs(head: str) -> str:
    return f"the {head} needs {_FEWEST[head]} {_NEEDS[head]}, with {_FEWEST_RISES} rises and {_FEWEST_RISES} others"


def _row(head: str, fit: adaptation.Adaptation | None, judge: Judge, examples: int) -> dict[str, object] | None:
    if fit is None:
        note(f"Left as it is: {_needs(head)}.")
        return None
    verdict = (
        "Its probabilities are truer, so it is used from now on"
        if fit.is_better
        else "It is no better, so the bundled one stays"
    )
    print(
        f"The {head}, on {examples:,} examples: average precision {fit.before:.3f} before, and {fit.after:.3f} after "
        f"(cross-validated). {verdict}."
    )
    correction = fit.correction.tolist() if fit.is_better else None
    return {
        "head": head,
        "judge_key": judge.key,
        "examples": examples,
        "before": fit.before,
        "after": fit.after,
        "correction": correction,
    }


def _store_held_out(warehouse: Warehouse, reviewed: pd.DataFrame, fit: adaptation.Adaptation | None) -> None:
    """The judge's precision is measured by these, since it has now seen the verdicts."""
    if not warehouse.exists(REVIEWS):
        return
    pairs = zip(reviewed["exchange_key"], fit.held_out.tolist(), strict=True) if fit and fit.is_better else ()
    rows = [{"exchange_key": key, "p_rise_held_out": p} for key, p in pairs]
    scores = warehouse.frame(REVIEWS, rows).select("exchange_key", "p_rise_held_out")
    warehouse.replace(REVIEWS, warehouse.read(REVIEWS).drop("p_rise_held_out").join(scores, "exchange_key", "left"))
