"""Near-duplicates by MinHash. Texts are compared only where a band of their signatures is equal."""

import re

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

_BANDS, _BAND_ROWS = 20, 3
_SIZE = _BANDS * _BAND_ROWS
_SHINGLE_BYTES = 5
_MAX_BYTES = 20_000
_NOT_WORDS = re.compile(r"<\w+>|@user|[\W_]+")
_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=(2, _SIZE), dtype=np.uint64) * np.uint64(2) + np.uint64(1)


def signature(text: str, seed: bool) -> list[int]:
    """The share of places at which two are equal is about that of the runs of five letters that their texts share."""
    gist = (_NOT_WORDS.sub("", text.casefold()) or text).encode()[:_MAX_BYTES].ljust(_SHINGLE_BYTES)
    windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(gist, np.uint8), _SHINGLE_BYTES)
    shingles = windows.astype(np.uint64) @ (np.uint64(256) ** np.arange(_SHINGLE_BYTES, dtype=np.uint64))
    mixed = shingles * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    return list(((mixed[:, None] * _MULTIPLIERS[int(seed)]).min(0) >> np.uint64(33)).tolist())


def crowded(rows: DataFrame, signature: Column, group: Column, similarity: float, allowed: int) -> DataFrame:
    """The `row` of each one that has `allowed` similar ones, of other groups, ahead of it in `priority`."""
    bands = F.transform(
        F.sequence(F.lit(0), F.lit(_BANDS - 1)),
        lambda band: F.xxhash64(band, F.slice("signature", band * _BAND_ROWS + 1, _BAND_ROWS)),
    )
    banded = rows.select("row", "priority", group.alias("group"), signature.alias("signature")).withColumn(
        "bucket", F.explode(bands)
    )
    full = banded.groupBy("bucket").count().where(F.col("count") > allowed)
    # In a bucket, each row is compared with the first few, so that a reply sent a million times is no more work.
    placed = banded.join(full, "bucket", "left_semi").withColumn(
        "place", F.row_number().over(Window.partitionBy("bucket").orderBy("priority"))
    )
    leaders = placed.where(F.col("place") <= 2 * allowed + 3).select(
        "bucket", F.struct("row", "group", "place", "signature").alias("leader")
    )
    pairs = placed.join(leaders, "bucket", "inner").where(
        (F.col("leader.place") < F.col("place")) & (F.col("leader.group") != F.col("group"))
    )
    shared = F.size(F.array_intersect("signature", "leader.signature"))
    similar = (
        pairs.where(shared >= similarity * _SIZE).groupBy("row").agg(F.count_distinct("leader.row").alias("ahead"))
    )
    return similar.where(F.col("ahead") >= allowed).select("row")
