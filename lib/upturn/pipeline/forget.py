"""Remove sources or dialogues from every table, and keep them from being ingested again."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.ingest.families import tombstones
from upturn.llm.spark.journal import Journal
from upturn.pipeline.commonsense import write_results
from upturn.pipeline.report import REPORT_FILE
from upturn.pipeline.transitions import rebuild_transitions
from upturn.progress import working
from upturn.sentiment.labelling import read_texts
from upturn.sentiment.mapper import EmojiMapper
from upturn.spark.files import UNFINISHED, Folder
from upturn.spark.rows import materialised
from upturn.warehouse.definitions import Erase, Table, Trace
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import (
    EXPANSIONS,
    FORGOTTEN,
    INPUT_FILES,
    LLM_CALLS,
    POSTS,
    REJECTS,
    SENTIMENT_SCORES,
    TABLES,
    TRANSITIONS,
    TURN_ID,
    TURNS,
)

# A shorter text is too likely to be found by chance in someone else's row.
_TELLING_CHARS = 12


def forget(log: RunLog, sources: Sequence[str], dialogues: Sequence[str], settings: Settings) -> StageRun:
    """With both sources and dialogues, remove those dialogues of those sources, named by either of their ids."""
    warehouse = log.warehouse
    recorded = {"sources": len(sources), "dialogues": len(dialogues)}
    with log.stage("forget", recorded, reads=[TURNS], writes=[TURNS]) as run, working("Forgetting"):
        doomed = _chosen(warehouse, sources, dialogues).transform(materialised)
        run.counts = (
            doomed.agg(F.count("*").alias("turns"), F.count_distinct("dialogue_id").alias("dialogues"))
            .collect()[0]
            .asDict()
        )
        marks = tombstones(doomed.withColumn("text_key", F.lit(None).cast("string")))
        warehouse.append(FORGOTTEN, marks.join(warehouse.read(FORGOTTEN), ["dialogue_id", "turn_key"], "left_anti"))
        erase(log, doomed, [] if dialogues else sources, settings)
    return run


def erase(
    log: RunLog, doomed: DataFrame, sources: Sequence[str], settings: Settings, also: DataFrame | None = None
) -> None:
    """Remove these turns and whole sources from each table, as its definition says. `also` has more dialogue ids."""
    warehouse = log.warehouse
    if warehouse.exists(LLM_CALLS):
        Journal(warehouse, settings.llm.journal).fold()
    dialogues = doomed.select("dialogue_id") if also is None else also
    traces = _traces(warehouse, doomed, dialogues, sources)

    def apply(table: Table) -> None:
        for rule in table.forgetting:
            if isinstance(rule, Erase) and rule.trace in traces:
                warehouse.change_matching(table, traces[rule.trace].toDF(*rule.columns), rule.blank)

    # The tables that traces are found through go last, so that after a crash the same command finds the same rows.
    last = [EXPANSIONS, REJECTS, POSTS, TURNS]
    for table in [*(table for table in TABLES.values() if table not in last), *last[:-1]]:
        apply(table)
    if warehouse.exists(EXPANSIONS):
        write_results(warehouse)
    if warehouse.exists(TRANSITIONS):
        rebuild_transitions(log)
    if warehouse.location:
        Folder.at(warehouse.spark, warehouse.location).delete([REPORT_FILE, REPORT_FILE + UNFINISHED])
    apply(TURNS)


def _traces(
    warehouse: Warehouse, doomed: DataFrame, dialogues: DataFrame, sources: Sequence[str]
) -> dict[Trace, DataFrame]:
    """What a kept turn or dialogue shares is still needed, and goes with the last of them."""
    kept = warehouse.read(TURNS).join(doomed, TURN_ID, "left_anti")
    expansions = warehouse.read(EXPANSIONS).withColumn("text", F.col("response"))
    their_expansions, other_expansions = (expansions.join(dialogues, "dialogue_id", how) for how in ("semi", "anti"))
    traces: dict[Trace, DataFrame] = {"turn": doomed.select(TURN_ID), "dialogue": dialogues}
    if sources:
        traces["source"] = warehouse.frame(INPUT_FILES, [{"source": name} for name in sources]).select("source")
    if warehouse.exists(POSTS):
        traces["post"] = _posts(warehouse, doomed, kept)
    if warehouse.exists(SENTIMENT_SCORES):
        theirs, others = _text_keys(doomed, their_expansions), _text_keys(kept, other_expansions)
        traces["text"] = theirs.join(others, "text_key", "left_anti")
    if warehouse.exists(LLM_CALLS):
        ever = warehouse.read(FORGOTTEN).select("dialogue_id").union(dialogues).toDF("subject")
        calls = warehouse.read(LLM_CALLS).join(ever, "subject", "left_semi")
        traces["call"] = calls.join(other_expansions, "request_key", "left_anti").select("call_id")
    if not (rows := materialised(_broken_rows(warehouse, doomed, by_text=not sources))).isEmpty():
        traces["broken row"] = rows
    return {name: materialised(keys) for name, keys in traces.items()}


def _posts(warehouse: Warehouse, doomed: DataFrame, kept: DataFrame) -> DataFrame:
    """With the rejected posts of their sources, whose authors format 1 stored."""
    own = doomed.join(kept, "turn_key", "left_anti").select("turn_key")
    rejected = warehouse.read(POSTS).where(F.col("text").isNull() & F.col("speaker").isNotNull())
    return own.union(rejected.join(doomed, "source", "left_semi").select("turn_key"))


def _broken_rows(warehouse: Warehouse, doomed: DataFrame, by_text: bool) -> DataFrame:
    """A reject that names no dialogue could be any of its source's, or a spoilt copy of a turn from elsewhere."""
    unplaced = warehouse.read(REJECTS).where(F.col("dialogue_id").isNull() & F.col("raw").isNotNull())
    replies = warehouse.read(POSTS).join(doomed.select(F.col("post_id").alias("parent_id")), "parent_id", "left_semi")
    found = unplaced.join(doomed.select("source").union(replies.select("source")), "source", "left_semi")
    if by_text:
        openings = doomed.where(F.length("text") >= _TELLING_CHARS).select(F.col("text").substr(1, 40).alias("words"))
        found = found.unionByName(unplaced.join(openings, F.col("raw").contains(F.col("words")), "left_semi"))
    return found.select("location")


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


def _text_keys(turns: DataFrame, expansions: DataFrame) -> DataFrame:
    return read_texts(turns.select("text").union(expansions.select("text")), EmojiMapper({})).select("text_key")
