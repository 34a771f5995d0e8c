"""What is made from transitions: the PT corpus and the transition matrices."""

from itertools import product

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.labels import LABELS
from upturn.transitions.pairs import KINDS

_CELL = ["role", "corpus", "kind", "from_label", "to_label"]


def pt_dialogues(labelled: DataFrame, rises: DataFrame) -> DataFrame:
    """Each dialogue with a PT, whole. The reply that brought a rise is the turn just before the rise."""
    replies = rises.groupBy("dialogue_id").agg(F.collect_list("reply_turn").alias("replies"))
    brought_rise = F.array_contains("replies", F.col("turn_index")).alias("brought_rise")
    turn = F.struct("turn_index", "speaker", "text", "label", brought_rise)
    chosen = labelled.join(replies, "dialogue_id", "inner")
    return chosen.groupBy("dialogue_id").agg(
        F.min_by("source", "turn_index").alias("source"), F.array_sort(F.collect_list(turn)).alias("turns")
    )


def transition_matrix(transitions: DataFrame, rises: DataFrame) -> DataFrame:
    """All 36 cells, for each role. A pair that several branches of a thread share counts once."""
    chosen = rises.select("dialogue_id", F.lit(True).alias("in_pt")).distinct()
    distinct_pairs = (
        transitions.join(chosen, "dialogue_id", "left")
        .groupBy("role", "kind", "from_label", "to_label", "to_turn_key")
        .agg(F.max("in_pt").alias("in_pt"))
    )
    corpus = F.explode(F.when(F.col("in_pt"), F.lit(["all", "pt"])).otherwise(F.lit(["all"])))
    seen = distinct_pairs.withColumn("corpus", corpus).select(*_CELL, F.lit(1).alias("count"))

    cells = ", ".join(map(repr, product(("all", "pt"), KINDS, LABELS, LABELS)))
    zeros = transitions.sparkSession.sql(f"SELECT *, 0 AS count FROM VALUES {cells} AS cells({', '.join(_CELL[1:])})")
    # With no transitions at all, the one role is null.
    roles = transitions.agg(F.collect_set(F.struct("role")).alias("roles")).select(F.inline_outer("roles"))
    counted = seen.unionByName(roles.crossJoin(zeros)).groupBy(_CELL).agg(F.sum("count").alias("count"))
    row_total = F.sum("count").over(Window.partitionBy(_CELL[:-1]))
    return counted.select(*_CELL, "count", F.try_divide("count", row_total).alias("probability"))
