"""Transitions: pairs of labelled turns, and which of them are positive transitions (PT)."""

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from upturn.config import Rule
from upturn.labels import LABELS

KINDS = ("adjacent", "same_speaker")


def find_transitions(labelled: DataFrame, rule: Rule) -> DataFrame:
    """Pair each turn with the next one, and with the same speaker's next one."""
    dialogue = Window.partitionBy("dialogue_id").orderBy("turn_index")
    # A turn that was rejected, or has no known speaker, could be anyone's, so no speaker's pair spans one.
    # Counting such turns so far gives each unbroken stretch of a dialogue a number of its own.
    so_far = dialogue.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    stretches = labelled.withColumn("stretch", F.col("turn_index") - F.count("speaker").over(so_far))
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
    return pairs.where(both_labelled).withColumn("is_pt", _is_pt(rule))


def _next_turn(kind: str, turns: WindowSpec) -> Column:
    return F.struct(
        F.lit(kind).alias("kind"),
        F.lead("turn_index").over(turns).alias("to_turn"),
        F.lead("label").over(turns).alias("to_label"),
        F.lead("turn_key").over(turns).alias("to_turn_key"),
    )


def _is_pt(rule: Rule) -> Column:
    scale = F.lit(list(LABELS))
    rises = F.array_position(scale, F.col("to_label")) > F.array_position(scale, F.col("from_label"))
    someone_else_spoke = (F.col("kind") == "same_speaker") & (F.col("to_turn") > F.col("from_turn") + 1)
    far_enough = F.col("to_label") == "positive" if rule == "to_positive" else F.lit(True)
    return someone_else_spoke & rises & far_enough
