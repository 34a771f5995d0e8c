"""The transitions stage: `turn_sentiment` to `transitions`, `transition_matrix` and `pt_dialogues`."""

import json

from upturn.config import Rule, Sentiment, Settings
from upturn.errors import UpturnError
from upturn.progress import working
from upturn.transitions.corpus import pt_dialogues, transition_matrix
from upturn.transitions.pairs import find_transitions
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import PT_DIALOGUES, TRANSITION_MATRIX, TRANSITIONS, TURN_ID, TURN_SENTIMENT, TURNS

WRITES = (TRANSITIONS, TRANSITION_MATRIX, PT_DIALOGUES)


def transitions(log: RunLog, settings: Settings) -> StageRun:
    recorded = {"transitions": settings.transitions.model_dump()}
    with log.stage("transitions", recorded, reads=[TURNS, TURN_SENTIMENT], writes=WRITES) as run:
        _require_current_labels(log, settings.sentiment)
        if log.is_current(run):
            run.status = "unchanged"
            return run
        with working("Finding transitions"):
            write_transitions(log.warehouse, settings.transitions.rule)
        run.counts = {"pt_dialogues": log.warehouse.read(PT_DIALOGUES).count()}
    return run


def rebuild_transitions(log: RunLog) -> None:
    """From the turns that still have labels, by the rule that last made the tables."""
    last = log.last("transitions")
    write_transitions(log.warehouse, json.loads(last.settings)["transitions"]["rule"] if last else "rise")


def write_transitions(warehouse: Warehouse, rule: Rule) -> None:
    labels = warehouse.read(TURN_SENTIMENT).select(*TURN_ID, "label")
    labelled = warehouse.read(TURNS).join(labels, TURN_ID, "inner")
    warehouse.replace(TRANSITIONS, find_transitions(labelled, rule))
    found = warehouse.read(TRANSITIONS)
    warehouse.replace(TRANSITION_MATRIX, transition_matrix(found).coalesce(1))
    warehouse.replace(PT_DIALOGUES, pt_dialogues(labelled, found))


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
