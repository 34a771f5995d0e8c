"""Paid work follows its dialogue through a correction. The other derived tables are made again by their stages."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.pipeline.commonsense import write_results
from upturn.spark.rows import materialised
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import (
    CHATBOT_REPLIES,
    EXPANSIONS,
    EXPORT_DROPPED,
    LLM_CALLS,
    MODEL_OUTPUTS,
    REJECTS,
    REVIEWS,
    SELECTED_DIALOGUES,
)


def follow_merges(warehouse: Warehouse, merges: DataFrame) -> None:
    """Whatever quotes an `old` dialogue now belongs to the `new` one, so that `forget` still finds it."""
    for table, column in (
        (LLM_CALLS, "subject"),
        (MODEL_OUTPUTS, "subject"),
        (CHATBOT_REPLIES, "dialogue_id"),
        (REJECTS, "dialogue_id"),
        (REVIEWS, "dialogue_id"),
        (EXPORT_DROPPED, "dialogue_id"),
    ):
        warehouse.rename(table, column, merges)
    warehouse.change_matching(SELECTED_DIALOGUES, merges.select(F.col("old").alias("dialogue_id")))


def follow_corrections(warehouse: Warehouse, turns: DataFrame) -> None:
    """Drop the expansions that may quote a turn as it was. `expand` writes them again, and pays only for new
    prompts.
    """
    if not warehouse.exists(EXPANSIONS):
        return
    first = turns.groupBy("dialogue_id").agg(F.min("turn_index").alias("corrected"))
    # An expansion also holds the turn that really came next.
    stale = warehouse.read(EXPANSIONS).join(first, "dialogue_id", "inner").where("turn_index >= corrected - 1")
    if not (keys := materialised(stale.select("expansion_key"))).isEmpty():
        warehouse.change_matching(EXPANSIONS, keys)
        write_results(warehouse)
