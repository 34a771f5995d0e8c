"""Transitions: pairs of labelled turns, and which of them are positive transitions (PT)."""

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from upturn.config import Rule
from upturn.labels import LABELS

KINDS = ("adjacent", "same_speaker")


def with_stretches(turns: DataFrame) -> DataFrame:
    """A turn that was rejected, or has no known speaker, could be anyone's, so no speaker's pair spans one.

    Counting such turns so far gives each unbroken stretch of a dialogue a number of its own.
    """
    so_far = Window.partitionBy("dialogue_id").orderBy("turn_index").rowsBetween(Window.unboundedPreceding, 0)
    return turns.withColumn("stretch", F.col("turn_index") - F.count("speaker").over(so_far))


def find_transitions(labelled: DataFrame, rises: DataFrame) -> DataFrame:
    """Pair each turn with the next one, and with the same speaker's next one. `rises` are exchanges."""
    dialogue, stretches = Window.partitionBy("dialogue_id").orderBy("turn_index"), with_stretches(labelled)
    own_turns = Window.partitionBy("dialogue_id", "stretch", "speaker").orderBy("turn_index")

    adjacent, same_speaker = _next_turn("adjacent", dialogue), _next_turn("same_speaker", own_turns)
    both = stretches.withColumns({"adjacent": adjacent, "same_speaker": same_speaker})
    pairs = both.select(
        "dialogue_id",
        F.col("turn_index").alias("from_turn"),
        F.col("label").alias("from_label"),
        F.inline(
            F.array(
                F.when(F.col("adjacent.to_turn") == F.col("turn_index") + 1, F.col("adjacent")),
                F.when(F.col("speaker").isNotNull(), F.col("same_speaker")),
            )
        ),
    )
    both_labelled = F.col("from_label").isNotNull() & F.col("to_label").isNotNull()
    ends = rises.select("dialogue_id", F.col("after_turn").alias("to_turn"), F.lit(True).alias("rose"))
    marked = pairs.where(both_labelled).join(ends, ["dialogue_id", "to_turn"], "left")
    return marked.withColumn("is_pt", (F.col("kind") == "same_speaker") & F.col("rose").isNotNull()).drop("rose")


def _next_turn(kind: str, turns: WindowSpec) -> Column:
    return F.struct(
        F.lit(kind).alias("kind"),
        F.lead("turn_index").over(turns).alias("to_turn"),
        F.lead("label").over(turns).alias("to_label"),
        F.lead("turn_key").over(turns).alias("to_turn_key"),
        F.lead("role").over(turns).alias("role"),
    )


def is_rise(before: Column, after: Column, rule: Rule) -> Column:
    scale = F.lit(list(LABELS))
    steps_up = F.array_position(scale, after) > F.array_position(scale, before)
    return steps_up & (after == "positive") if rule == "to_positive" else steps_up
