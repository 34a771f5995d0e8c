"""What is made from transitions: the PT corpus and the transition matrices."""

from collections import Counter
from itertools import product
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.labels import LABELS
from upturn.transitions.pairs import KINDS


class Cell(NamedTuple):
    role: str | None
    corpus: str
    kind: str
    from_label: str
    to_label: str


def pt_dialogues(labelled: DataFrame, rises: DataFrame) -> DataFrame:
    """Each dialogue with a PT, whole. The reply that brought a rise is the turn just before the rise."""
    replies = rises.groupBy("dialogue_id").agg(F.collect_list("reply_turn").alias("replies"))
    brought_rise = F.array_contains("replies", F.col("turn_index")).alias("brought_rise")
    turn = F.struct("turn_index", "speaker", "text", "label", brought_rise)
    chosen = labelled.join(replies, "dialogue_id", "inner")
    return chosen.groupBy("dialogue_id").agg(
        F.min_by("source", "turn_index").alias("source"), F.array_sort(F.collect_list(turn)).alias("turns")
    )


def pair_counts(transitions: DataFrame, rises: DataFrame) -> Counter[Cell]:
    """The matrices' cells that are not empty. A pair that several branches of a thread share counts once."""
    chosen = rises.select("dialogue_id", F.lit(True).alias("in_pt")).distinct()
    distinct_pairs = (
        transitions.join(chosen, "dialogue_id", "left")
        .groupBy("role", "kind", "from_label", "to_label", "to_turn_key")
        .agg(F.max("in_pt").alias("in_pt"))
    )
    corpus = F.explode(F.when(F.col("in_pt"), F.lit(["all", "pt"])).otherwise(F.lit(["all"])))
    return counts_by_cell(distinct_pairs.withColumn("corpus", corpus).groupBy(*Cell._fields).count())


def counts_by_cell(cells: DataFrame) -> Counter[Cell]:
    return Counter({Cell(*cell): count for *cell, count in cells.select(*Cell._fields, "count").collect()})


def transition_matrix(counts: Counter[Cell]) -> list[dict[str, object]]:
    """All 36 cells, for each role. With no transitions at all, the one role is null."""
    roles = {cell.role for cell, count in counts.items() if count} or {None}
    rows = []
    for role, corpus, kind, from_label in product(roles, ("all", "pt"), KINDS, LABELS):
        cells = [Cell(role, corpus, kind, from_label, to_label) for to_label in LABELS]
        total = sum(counts[cell] for cell in cells)
        rows += [
            cell._asdict() | {"count": counts[cell], "probability": counts[cell] / total if total else None}
            for cell in cells
        ]
    return rows
