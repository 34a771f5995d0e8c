"""Which dialogues are expanded, and what each of their turns is shown with."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.config import Commonsense


def sample_name(settings: Commonsense) -> str:
    return f"seed {settings.seed}, {settings.min_turns} to {settings.max_turns} turns"


def top_up_sample(turns: DataFrame, chosen: DataFrame, settings: Commonsense) -> DataFrame:
    """The dialogues to add so that each source has its number, in an order that the seed fixes."""
    windows = turns.where(F.col("turn_index") < settings.max_turns).groupBy("dialogue_id")
    sized = windows.agg(F.min_by("source", "turn_index").alias("source"), F.count("*").alias("size"))
    free = sized.where(F.col("size") >= settings.min_turns).join(chosen, "dialogue_id", "left_anti")

    by_lot = Window.partitionBy("source").orderBy(F.xxhash64(F.lit(settings.seed), "dialogue_id"), "dialogue_id")
    taken = chosen.groupBy("source").agg(F.count("*").alias("taken"), F.max("place").alias("last"))
    drawn = free.withColumn("draw", F.row_number().over(by_lot)).join(taken, "source", "left").fillna(0)
    wanted = drawn.where(F.col("taken") + F.col("draw") <= settings.dialogues_per_source)
    place = (F.col("last") + F.col("draw")).alias("place")
    return wanted.select("source", "dialogue_id", F.lit(sample_name(settings)).alias("sample"), place)


def sample_windows(chosen: DataFrame, settings: Commonsense) -> DataFrame:
    place = F.row_number().over(Window.partitionBy("source").orderBy("place"))
    first = chosen.withColumn("place", place).where(F.col("place") <= settings.dialogues_per_source)
    return opening_windows(first)


def opening_windows(dialogues: DataFrame) -> DataFrame:
    """A window at the start stays the same when its dialogue grows."""
    return dialogues.select("dialogue_id", F.lit(0).alias("start")).distinct()


def pt_windows(pt_dialogues: DataFrame, settings: Commonsense) -> DataFrame:
    """The earliest window that reaches the dialogue's first rise."""
    rise = F.filter("turns", lambda turn: turn["brought_rise"])[0]["turn_index"] + 1
    return pt_dialogues.select("dialogue_id", F.greatest(F.lit(0), rise - settings.max_turns + 1).alias("start"))


def contexts(turns: DataFrame, windows: DataFrame, settings: Commonsense) -> DataFrame:
    """Each turn in a window, with the turns that lead up to it and the one that really followed."""
    in_order = Window.partitionBy("dialogue_id").orderBy("turn_index")
    # A context never reaches across a lost turn.
    stretch = F.col("turn_index") - F.row_number().over(in_order)
    chosen = turns.join(windows, "dialogue_id", "inner").withColumn("stretch", stretch)
    unbroken = Window.partitionBy("dialogue_id", "stretch").orderBy("turn_index")
    recent = unbroken.rowsBetween(1 - settings.context_turns, Window.currentRow)
    framed = chosen.withColumns(
        {"turns": F.collect_list(F.struct("speaker", "text")).over(recent), "next": F.lead("text").over(unbroken)}
    )
    in_window = F.col("turn_index").between(F.col("start"), F.col("start") + settings.max_turns - 1)
    return framed.where(in_window).select("source", "dialogue_id", "turn_index", "turns", "next")
