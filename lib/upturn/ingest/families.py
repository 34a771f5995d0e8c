"""Bring each dialogue that was just read together with those that could be the same one."""

from collections.abc import Mapping
from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from upturn.ingest.matching import TIME_GRAIN_SECONDS
from upturn.ingest.reconciling import reconcile
from upturn.ingest.turns import DIALOGUE_SCHEMA, Dialogue, Turn
from upturn.spark.keys import Keys
from upturn.spark.rows import map_rows, materialised

_IS_READ = "readings > 0 OR size(rejects) > 0"


def text_key(text: Column) -> Column:
    """turns.py has the same in Python."""
    return F.md5(text).substr(1, 20)


def tombstones(turns: DataFrame) -> DataFrame:
    """Rows of `forgotten`: enough to know the turns again, and nothing that they said."""
    origin = F.col("origin")

    def coarse(position: Column) -> Column:
        grain = (F.floor(position.cast("double") / TIME_GRAIN_SECONDS) * TIME_GRAIN_SECONDS).cast("string")
        return F.when(origin["ordered_by"] == "time", grain).otherwise(position)

    blurred = origin.withField("position", coarse(origin["position"]))
    for name in ("lost_before", "lost_after"):
        blurred = blurred.withField(name, F.transform(origin[name], coarse))
    is_post = F.col("post_id").isNotNull()
    return turns.select(
        "dialogue_id",
        "turn_index",
        "turn_key",
        (F.col("turn_index") == F.max("turn_index").over(Window.partitionBy("dialogue_id"))).alias("is_last"),
        F.when(~is_post, text_key(F.col("original_id"))).alias("id_key"),
        F.when(~is_post, F.coalesce(text_key(F.col("text")), "text_key")).alias("text_key"),
        blurred.alias("origin"),
    )


def reconciled(
    read: DataFrame, stored: DataFrame | None, file_order: Mapping[int, int], restore: bool, lack_ids: bool
) -> DataFrame:
    """The dialogues that were read, each merged with what is stored of it. `lack_ids` is whether any has no id."""
    members = read if stored is None else read.unionByName(stored)
    if lack_ids:
        members = _with_earlier_readings(members).transform(materialised)
    has_no_family = F.col("family").isNull()
    sizes = (
        members.where(~has_no_family)
        .groupBy("family")
        .agg(F.count("*").alias("size"), F.max(F.expr(_IS_READ)).alias("is_touched"))
    )
    shared = Keys(sizes.where("size > 1 AND is_touched").select("family"))
    # Most dialogues are alone in their family, and have no need of Python.
    dialogues = shared.outside(members).where(F.expr(_IS_READ) | has_no_family)
    if shared.total:
        together = shared.among(members).repartition("family").sortWithinPartitions("family")
        merge = partial(reconcile, file_order=file_order, restore=restore)
        dialogues = dialogues.unionByName(map_rows(together.select(*Dialogue._fields), merge, DIALOGUE_SCHEMA))
    return _with_unused_ids(dialogues, stored) if lack_ids and stored is not None else dialogues


def id_keys(read: DataFrame) -> Keys:
    """The hashes of the input ids that were read, with a null for the dialogues that have none."""
    return Keys(read.select(F.when(F.col("original_id").isNotNull(), F.col("family")).alias("id_key")))


def turns_with_ids(turns: DataFrame, ids: Keys) -> DataFrame:
    return ids.among(turns.where(F.col("post_id").isNull()).withColumn("id_key", text_key(F.col("original_id"))))


def stored_dialogues(turns: DataFrame, forgotten: DataFrame, read: DataFrame) -> DataFrame:
    """Stored and forgotten dialogues, in the shape of those just read. `turns` are from `turns_with_ids`."""
    rows = turns.unionByName(forgotten.where(F.col("text_key").isNotNull()), allowMissingColumns=True)
    in_order = F.array_sort(F.collect_list(F.struct(*Turn._fields)), lambda a, b: a["turn_index"] - b["turn_index"])
    dialogues = rows.groupBy("dialogue_id").agg(
        F.max("original_id").alias("original_id"), F.max("id_key").alias("id_key"), in_order.alias("turns")
    )
    family = F.coalesce("id_key", text_key(F.array_join(F.transform("turns", _said), "")))
    empty = read.limit(0).select("rejects", "absorbed", "forgotten", "repeated_rows")
    found = dialogues.select("dialogue_id", "original_id", family.alias("family"), "turns", F.lit(0).alias("readings"))
    return found.unionByName(empty, allowMissingColumns=True)


def _said(turn: Column) -> Column:
    return F.coalesce(text_key(turn["text"]), turn["text_key"])


def _with_earlier_readings(members: DataFrame) -> DataFrame:
    """A dialogue with no id joins the family of what stood on its line when its file was shorter, or uncorrected."""
    first, last = F.get("turns", 0), F.try_element_at("turns", F.lit(-1))
    places = (
        members.where(first["origin"]["ordered_by"] == "list")
        .where(F.col("original_id").isNull() & ~first["origin"]["in_table"])
        .select(
            "family",
            first["origin"]["line"].alias("line"),
            first["origin"]["file"].alias("file"),
            F.struct(
                (F.col("readings") > 0).alias("is_read"),
                (-F.size("turns")).alias("shortness"),
                F.col("family"),
                last["origin"]["at_end"].alias("at_end"),
                # A dialogue of one turn may have been cut inside it, and one that begins with a gap has lost
                # its opening.
                F.when((F.size("turns") > 1) & (first["turn_index"] == 0), _said(first)).alias("opening"),
            ).alias("it"),
        )
    )
    ours = places.where("it.is_read")
    others = places.select("line", F.col("file").alias("other_file"), F.col("it").alias("other"))
    candidates = (
        ours.join(others.withColumn("file", F.col("other_file")), ["line", "file"], "inner")
        .unionByName(ours.where("it.at_end").join(others, "line", "inner"))
        .unionByName(ours.join(others.where("other.at_end"), "line", "inner"))
    )
    open_alike = F.coalesce(F.col("it.opening") == F.col("other.opening"), F.lit(True))
    # Stored dialogues sort first, and then longer ones, so that two readings never swap families.
    moves = (
        candidates.where(open_alike & (F.col("other") < F.col("it")))
        .join(places.where("NOT it.is_read"), "family", "left_anti")
        .groupBy("family", "file", "line")
        .agg(F.min("other")["family"].alias("joins"))
    )
    placed = members.withColumns({"file": first["origin"]["file"], "line": first["origin"]["line"]})
    moved = placed.join(moves, ["family", "file", "line"], "left")
    return moved.withColumn("family", F.coalesce("joins", "family")).select(*Dialogue._fields)


def _with_unused_ids(dialogues: DataFrame, stored: DataFrame) -> DataFrame:
    """With no input id, a corrected dialogue keeps the id of words that may yet arrive as a dialogue of their own."""
    taken = stored.select("dialogue_id", F.col("family").alias("owner"))
    clashes = F.col("owner") != F.col("family")
    other_id = text_key(F.concat("dialogue_id", "owner", F.to_json(F.get("turns", 0)["origin"])))
    renamed = dialogues.join(taken, "dialogue_id", "left").withColumn("new_id", F.when(clashes, other_id))
    keyed = F.transform(
        "turns", lambda t: t.withField("turn_key", text_key(F.concat_ws(" ", "new_id", t["turn_index"])))
    )
    changes = {
        "turns": F.when(clashes, keyed).otherwise(F.col("turns")),
        "dialogue_id": F.coalesce("new_id", "dialogue_id"),
    }
    return renamed.withColumns(changes).select(*Dialogue._fields)
