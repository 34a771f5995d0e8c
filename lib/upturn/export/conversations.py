"""The export's transforms: dialogues and expansions to conversations, each in one split."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Export
from upturn.export.splits import split_groups, split_of
from upturn.spark.rows import map_rows
from upturn.text.emojis import split_emoji
from upturn.text.keys import key_of
from upturn.text.masking import mask
from upturn.warehouse.views import RANKED_EXPANSIONS

_COLUMNS = ["origin", "source", "dialogue_id", "turns"]


def from_pt(pt_dialogues: DataFrame) -> DataFrame:
    turns = F.transform("turns", lambda turn: turn.dropFields("label"))
    return pt_dialogues.withColumns({"origin": F.lit("pt"), "turns": turns}).select(_COLUMNS)


def from_sources(turns: DataFrame, sources: tuple[str, ...]) -> DataFrame:
    turn = F.struct("turn_index", "speaker", "text", F.lit(False).alias("brought_rise"))
    dialogues = turns.groupBy("dialogue_id").agg(
        F.min_by("source", "turn_index").alias("source"), F.array_sort(F.collect_list(turn)).alias("turns")
    )
    return dialogues.where(F.col("source").isin(*sources)).withColumn("origin", F.lit("source")).select(_COLUMNS)


def from_expansions(expansions: DataFrame, rankings: DataFrame, settings: Export) -> DataFrame:
    """Expansions that are warm, and that every ranker found faithful to their relation."""
    ranked = expansions.sparkSession.sql(RANKED_EXPANSIONS, expansions=expansions, rankings=rankings)
    chosen = ranked.where(
        F.col("label").isin(*settings.expansion_labels) & (F.col("true_rank") <= settings.max_true_rank)
    )
    said = F.array_append("context", F.struct(F.lit("model").alias("speaker"), F.col("response").alias("text")))
    turns = F.transform(
        said,
        lambda turn, index: F.struct(
            index.alias("turn_index"),
            turn["speaker"].alias("speaker"),
            turn["text"].alias("text"),
            F.lit(False).alias("brought_rise"),
        ),
    )
    return chosen.withColumns({"origin": F.lit("expansion"), "turns": turns}).select(_COLUMNS)


def conversations(dialogues: DataFrame, turns: DataFrame, settings: Export) -> DataFrame:
    """(split, origin, source, turns, line), where `line` is JSON. No two have the same messages."""
    placed = dialogues.join(split_groups(turns), "dialogue_id", "inner")
    schema = "key string, origin string, split string, source string, turns int, line string"
    shaped = map_rows(placed.select(*_COLUMNS, "group"), partial(_shape, settings=settings), schema)
    row = F.struct("split", "origin", "source", "turns", "line")
    best = F.min_by(row, F.struct(F.col("origin") != "pt", "line")).alias("row")
    return shaped.groupBy("key").agg(best).select("key", "row.*")


def _shape(rows: Iterator[tuple[Any, ...]], settings: Export) -> Iterator[tuple[Any, ...]]:
    for origin, source, dialogue_id, turns, group in rows:
        split = split_of(group, settings)
        stretches = _stretches(turns, settings)
        for stretch in stretches[-1:] if origin == "expansion" else stretches:
            # A speaker's consecutive turns are one message, so that roles alternate.
            runs = [list(run) for _, run in groupby(stretch, lambda turn: turn["speaker"] or turn["turn_index"])]
            texts = [" ".join(turn["text"] for turn in run) for run in runs]
            ends_in_expansion = stretch[-1]["turn_index"] == turns[-1]["turn_index"]
            if len(runs) < 2 or (origin == "expansion" and not ends_in_expansion):
                continue
            if origin == "expansion" and len(runs) % 2:
                # The written reply must be the assistant's.
                runs, texts = runs[1:], texts[1:]
            record = {
                "messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)],
                "brought_rise": [any(turn["brought_rise"] for turn in run) for run in runs],
                "origin": origin,
                "source": source,
                "dialogue_id": dialogue_id,
            }
            yield key_of(*texts), origin, split, source, len(texts), json.dumps(record, ensure_ascii=False)


def _stretches(turns: list[dict[str, Any]], settings: Export) -> list[list[dict[str, Any]]]:
    """Cut at each lost turn, and at each that was only emoji, so that no reply follows a turn it did not answer."""
    texts = (mask(turn["text"]) if settings.mask else turn["text"] for turn in turns)
    if settings.emoji == "drop":
        texts = (" ".join(split_emoji(text)[1].split()) for text in texts)
    kept: list[dict[str, Any]] = [turn | {"text": text} for turn, text in zip(turns, texts, strict=True) if text]
    unbroken = groupby(enumerate(kept), lambda pair: pair[1]["turn_index"] - pair[0])
    return [[turn for _, turn in stretch] for _, stretch in unbroken]
