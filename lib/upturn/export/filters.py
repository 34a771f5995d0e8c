"""The export's filters. Each gives a reason to some of the rows that have none yet, and removes no row."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.config import Export
from upturn.export.similarity import crowded
from upturn.spark.rows import materialised

_SAME_REPLY = 0.6


def numbered(candidates: DataFrame) -> DataFrame:
    """`row` tells rows apart. Of several that are alike, the one with the lowest `priority` stays."""
    row = F.xxhash64("origin", "dialogue_id", "reply_turn", "key", "dropped")
    priority = F.struct(F.col("origin") != "pt", -F.coalesce("strength", F.lit(0)), "key", "dialogue_id", "reply_turn")
    return materialised(candidates.withColumns({"row": row, "priority": priority}).dropDuplicates(["row"]))


def kept(rows: DataFrame) -> DataFrame:
    return rows.where(F.col("dropped").isNull())


def drop(rows: DataFrame, chosen: DataFrame, reason: str) -> DataFrame:
    marked = rows.join(chosen.select("row", F.lit(reason).alias("reason")).distinct(), "row", "left")
    return materialised(marked.withColumn("dropped", F.coalesce("dropped", "reason")).drop("reason"))


def without_copies(rows: DataFrame, settings: Export) -> DataFrame:
    if settings.kind == "preferences":
        both = F.size(F.collect_set("label").over(Window.partitionBy("messages"))) > 1
        rows = drop(rows, kept(rows).withColumn("both", both).where("both"), "both a rise and a fall")
    place = F.row_number().over(Window.partitionBy("key").orderBy("priority"))
    return drop(rows, kept(rows).withColumn("place", place).where("place > 1"), "duplicate")


def without_lookalikes(rows: DataFrame, settings: Export) -> DataFrame:
    if settings.max_similarity < 1:
        # A dialogue's two sides share most of their words, and both stay.
        copies = crowded(kept(rows), F.col("signature"), F.col("dialogue_id"), settings.max_similarity, 1)
        rows = drop(rows, copies, "near-duplicate")
    if settings.max_same_reply:
        canned = crowded(kept(rows), F.col("reply_signature"), F.col("row"), _SAME_REPLY, settings.max_same_reply)
        rows = drop(rows, canned, "canned reply")
    return rows


def only_the_best(rows: DataFrame, count: int) -> DataFrame:
    """Preferences keep so many of each label. Sources and expansions have no score, and all stay."""
    judged = kept(rows).where("origin = 'pt'")
    best = [judged.where(F.col("label") == label).orderBy("priority").limit(count) for label in (True, False)]
    return drop(rows, judged.join(DataFrame.union(*best), "row", "left_anti"), "export.top")
