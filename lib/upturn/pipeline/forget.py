"""Remove sources or dialogues from every table, and keep them from being ingested again."""

import json
from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.config import Rule
from upturn.errors import UpturnError
from upturn.llm.spark.journal import Journal
from upturn.pipeline.commonsense import write_results
from upturn.pipeline.report import REPORT_FILE
from upturn.pipeline.transitions import write_transitions
from upturn.progress import working
from upturn.sentiment.labelling import read_texts
from upturn.sentiment.mapper import EmojiMapper
from upturn.spark.files import Folder
from upturn.spark.rows import materialised
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import (
    CHATBOT_REPLIES,
    EXPANSIONS,
    FORGOTTEN,
    INPUT_FILES,
    LLM_CALLS,
    MODEL_OUTPUTS,
    POSTS,
    REJECTS,
    SELECTED_DIALOGUES,
    SENTIMENT_SCORES,
    TRANSITIONS,
    TURN_ID,
    TURN_SENTIMENT,
    TURNS,
)

# A forgotten post keeps its ids, so that its replies stay linked to its parent.
_POST_CONTENT = ["source", "speaker", "text", "given_label"]


def forget(log: RunLog, sources: Sequence[str], dialogues: Sequence[str], journal: str | None) -> StageRun:
    """With both sources and dialogues, remove those dialogues of those sources, named by either of their ids."""
    warehouse = log.warehouse
    recorded = {"sources": len(sources), "dialogues": len(dialogues)}
    with log.stage("forget", recorded, reads=[TURNS], writes=[TURNS]) as run, working("Forgetting"):
        turns = warehouse.read(TURNS)
        is_last = F.col("turn_index") == F.max("turn_index").over(Window.partitionBy("dialogue_id"))
        doomed = _chosen(warehouse, sources, dialogues).withColumn("is_last", is_last).transform(materialised)
        kept = turns.join(doomed, TURN_ID, "left_anti")
        run.counts = {"turns": doomed.count(), "dialogues": doomed.where("is_last").count()}

        # `turns` goes last: until it does, the same command finds the same rows, and finishes the work.
        warehouse.append(FORGOTTEN, doomed.join(warehouse.read(FORGOTTEN), TURN_ID, "left_anti"))
        unshared = doomed.join(kept, "turn_key", "left_anti").select("turn_key")
        warehouse.change_matching(POSTS, unshared, blank=_POST_CONTENT)
        warehouse.change_matching(REJECTS, doomed.select("dialogue_id"))
        if not dialogues:
            names = warehouse.frame(INPUT_FILES, [{"source": name} for name in sources]).select("source")
            warehouse.change_matching(REJECTS, names)
            warehouse.change_matching(POSTS, names, blank=_POST_CONTENT)
            warehouse.change_matching(INPUT_FILES, names, blank=["source", "path"])
        touched = doomed.select("dialogue_id")
        if warehouse.exists(SENTIMENT_SCORES):
            written = warehouse.read(EXPANSIONS).select("dialogue_id", F.col("response").alias("text"))
            theirs = _text_keys(doomed, written.join(touched, "dialogue_id", "left_semi"))
            others = _text_keys(kept, written.join(touched, "dialogue_id", "left_anti"))
            only_theirs = theirs.join(others, "text_key", "left_anti")
            warehouse.change_matching(SENTIMENT_SCORES, only_theirs.transform(materialised))
        _forget_llm_work(warehouse, touched, journal)
        warehouse.change_matching(TURN_SENTIMENT, doomed.select(TURN_ID))
        if warehouse.exists(TRANSITIONS):
            write_transitions(warehouse, _last_rule(log))
        if not warehouse.schema:
            Folder(warehouse.spark, warehouse.name).delete([REPORT_FILE])
        warehouse.change_matching(TURNS, doomed.select(TURN_ID))
    return run


def _chosen(warehouse: Warehouse, sources: Sequence[str], dialogues: Sequence[str]) -> DataFrame:
    """The turns to forget. A name that matches nothing is a mistake, and stops the command."""
    turns = warehouse.read(TURNS)
    if sources:
        named = turns.select("source").union(warehouse.read(REJECTS).select("source"))
        known = {row.source for row in named.distinct().collect()}
        if unknown := set(sources) - known:
            listed = ", ".join(sorted(known)[:20]) or "none"
            raise UpturnError(f"{warehouse.name} has no source {min(unknown)!r}. Its sources: {listed}.")
        turns = turns.where(F.col("source").isin(*sources))
    if not dialogues:
        return turns
    ids = ["dialogue_id", "original_id"] if sources else ["dialogue_id"]
    matches = turns.select("dialogue_id", F.explode(F.array(*ids)).alias("name")).where(F.col("name").isin(*dialogues))
    if unknown := set(dialogues) - {row.name for row in matches.select("name").distinct().collect()}:
        raise UpturnError(
            f"{warehouse.name} has no dialogue {min(unknown)!r}. To use the input's own ids, give --source too."
        )
    return warehouse.read(TURNS).join(matches.select("dialogue_id"), "dialogue_id", "left_semi")


def _forget_llm_work(warehouse: Warehouse, dialogues: DataFrame, journal: str | None) -> None:
    """What models wrote about a dialogue can quote it. The rows of `llm_calls` stay, emptied, for their costs."""
    if warehouse.exists(LLM_CALLS):
        Journal(warehouse, journal).fold()
        # A reply that another dialogue shares is still needed. It goes with the last of them, whichever it names.
        shared = warehouse.read(EXPANSIONS).join(dialogues, "dialogue_id", "left_anti")
        forgotten = warehouse.read(FORGOTTEN).select(F.col("dialogue_id").alias("subject"))
        theirs = warehouse.read(LLM_CALLS).join(forgotten, "subject", "left_semi")
        calls = theirs.join(shared, "request_key", "left_anti")
        emptied = ["request_key", "response", "error", "subject"]
        warehouse.change_matching(LLM_CALLS, calls.select("call_id").transform(materialised), blank=emptied)
    warehouse.change_matching(MODEL_OUTPUTS, dialogues.select(F.col("dialogue_id").alias("subject")))
    warehouse.change_matching(CHATBOT_REPLIES, dialogues)
    warehouse.change_matching(SELECTED_DIALOGUES, dialogues)
    if warehouse.exists(EXPANSIONS):
        warehouse.change_matching(EXPANSIONS, dialogues)
        write_results(warehouse)


def _text_keys(turns: DataFrame, expansions: DataFrame) -> DataFrame:
    return read_texts(turns.select("text").union(expansions.select("text")), EmojiMapper({})).select("text_key")


def _last_rule(log: RunLog) -> Rule:
    last = log.last("transitions")
    rule: Rule = json.loads(last.settings)["transitions"]["rule"] if last else "rise"
    return rule
