"""Dialogues that were forgotten in format 1, which kept only a hash of each dialogue up to each turn."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.ingest.families import tombstones
from upturn.spark.rows import extend_rows
from upturn.text.keys import key_of


def recognised(read: DataFrame, forgotten: DataFrame) -> DataFrame:
    """Those rows of `forgotten` that the dialogues just read turn out to be, with the columns that they lacked."""
    with_turns = read.where(F.size("turns") > 0).select(
        "original_id", "turns", F.monotonically_increasing_id().alias("reading")
    )
    keyed = extend_rows(with_turns, ["original_id", "turns"], _old_keys, "variant int, keys array<string>")
    turns = keyed.select(
        "reading", "variant", "original_id", F.size("keys").alias("size"), F.posexplode(F.arrays_zip("keys", "turns"))
    ).select(
        "reading",
        "variant",
        "original_id",
        (F.col("pos") == F.col("size") - 1).alias("ends"),
        F.col("col.keys").alias("key"),
        "col.turns.text",
        "col.turns.origin",
    )
    # The second copy of a dialogue with no id had keys that end in -2.
    old = forgotten.select("dialogue_id", "turn_index", "turn_key", "is_last", F.split("turn_key", "-")[0].alias("key"))
    # Sharing an opening is not enough: one of the two must be the whole beginning of the other.
    is_whole = F.max(F.col("ends") | F.col("is_last")).over(Window.partitionBy("reading", "variant", "dialogue_id"))
    found = turns.join(old, "key", "inner").withColumn("is_whole", is_whole).where("is_whole")
    once = found.groupBy("dialogue_id", "turn_index", "turn_key").agg(
        F.first(F.struct("original_id", "text", "origin")).alias("it")
    )
    nothing = F.lit(None).cast("string")
    rows = once.select(
        "dialogue_id", "turn_index", "turn_key", "it.*", nothing.alias("post_id"), nothing.alias("text_key")
    )
    return tombstones(rows).select("dialogue_id", "turn_index", "id_key", "text_key", "origin")


def _old_keys(original_id: str | None, turns: list[dict[str, Any]]) -> Iterator[tuple[int, list[str]]]:
    """The keys hashed labels and gaps too, which this reading may not share with the one that was forgotten."""
    variants = set()
    for labelled, gapped, named in product((True, False), repeat=3):
        said = []
        for place, turn in enumerate(turns):
            index = turn["turn_index"] if gapped else place
            speaker = turn["speaker"] if named and turn["origin"]["named"] else "AB"[index % 2]
            said.append((index, speaker, turn["text"], turn["given_label"] if labelled else None))
        keys = [key_of("id", original_id) if original_id else key_of(*(part for turn in said for part in turn))]
        for turn_said in said:
            keys.append(key_of(keys[-1], *turn_said))
        variants.add(tuple(keys[1:]))
    return enumerate(map(list, sorted(variants)))
