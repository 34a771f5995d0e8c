"""Which turns of the dialogues just read are new. Stored turns are never changed."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

_PLACE = ["turn_key", "turn_index"]


def number_copies(dialogues: DataFrame) -> DataFrame:
    """Keep each copy of a dialogue that a file without ids holds twice: they may be two conversations."""
    copy = F.row_number().over(Window.partitionBy("dialogue_id", "file").orderBy("line"))
    suffix = F.when(F.col("original_id").isNull() & (copy > 1), F.concat(F.lit("-"), copy)).otherwise("")
    return dialogues.withColumn("suffix", suffix).select(
        F.concat("dialogue_id", "suffix").alias("dialogue_id"),
        "original_id",
        F.transform("turns", lambda t: t.withField("turn_key", F.concat(t["turn_key"], "suffix"))).alias("turns"),
    )


def distinct_dialogues(dialogues: DataFrame) -> DataFrame:
    """Drop repeats across files, and dialogues that are only the beginning of another."""
    copy = F.row_number().over(Window.partitionBy("dialogue_id").orderBy(F.col("turns")[0]["source"]))
    single = dialogues.withColumn("copy", copy).where("copy = 1").drop("copy")
    # Only dialogues with an id share keys.
    but_last = F.slice("turns", 1, F.size("turns") - 1)
    beginnings = dialogues.where(F.col("original_id").isNotNull()).select(F.inline(but_last)).select(_PLACE)
    return _not_ending_in(single, beginnings)


def without_forgotten(dialogues: DataFrame, forgotten: DataFrame) -> DataFrame:
    """Drop forgotten dialogues, also where they come back shorter or longer."""
    longer = _flat(dialogues).join(forgotten.where("is_last"), "turn_key", "left_semi").select("dialogue_id")
    return _not_ending_in(dialogues, forgotten.select(_PLACE)).join(longer, "dialogue_id", "left_anti")


def new_turns(dialogues: DataFrame, stored: DataFrame | None) -> DataFrame:
    """Turns to append. A dialogue that goes on from the end of a stored one adds its further turns to that one."""
    if stored is None:
        return _flat(dialogues).withColumn("extends", F.lit(False))
    turns = _flat(_not_ending_in(dialogues, stored.select(_PLACE)))
    ends = (
        stored.where(F.col("original_id").isNotNull())
        .groupBy(F.col("dialogue_id").alias("stored_id"))
        .agg(F.max_by("turn_key", "turn_index").alias("turn_key"), F.max("turn_index").alias("turn_index"))
    )
    continued = turns.join(ends, _PLACE, "inner").groupBy("dialogue_id")
    longest = continued.agg(F.max(F.struct(F.col("turn_index").alias("stored_end"), "stored_id")).alias("end"))
    # Where several branches go on from one end, the first takes it over, and the rest are new dialogues.
    heirs = longest.groupBy("end").agg(F.min("dialogue_id").alias("dialogue_id")).select("dialogue_id", "end.*")

    extends = F.col("stored_id").isNotNull()
    added = turns.join(heirs, "dialogue_id", "left").where(~extends | (F.col("turn_index") > F.col("stored_end")))
    renamed = added.withColumns({"dialogue_id": F.coalesce("stored_id", "dialogue_id"), "extends": extends})
    return renamed.drop("stored_id", "stored_end")


def restored_turns(dialogues: DataFrame, forgotten: DataFrame) -> DataFrame:
    """The forgotten turns that are among these dialogues, back in the places that they had."""
    copy = F.row_number().over(Window.partitionBy("turn_key").orderBy("source"))
    found = _flat(dialogues).drop("dialogue_id", "turn_index").withColumn("copy", copy).where("copy = 1")
    return forgotten.join(found, "turn_key", "inner").drop("copy", "is_last")


def _flat(dialogues: DataFrame) -> DataFrame:
    return dialogues.select("dialogue_id", "original_id", F.inline("turns"))


def _not_ending_in(dialogues: DataFrame, places: DataFrame) -> DataFrame:
    last = F.element_at("turns", -1)
    ending = dialogues.withColumns({name: last[name] for name in _PLACE})
    return ending.join(places, _PLACE, "left_anti").drop(*_PLACE)
