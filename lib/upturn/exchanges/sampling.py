"""Drawing exchanges for review, and what their verdicts say of all the others."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.exchanges.finding import IS_HELPED

# Rises are rare, so each of these bands of the judge's score gets an equal share of a sample. The score is the one
# from before any adaptation, which does not move between draws. With no judge, the bands are rises and the rest.
BAND = """IF(p_rise_unadapted IS NULL, IF(judged_outcome = 'rise', -1, -2),
             size(filter(array(0.04, 0.12, 0.3, 0.5, 0.7), edge -> p_rise_unadapted >= edge)))"""
_DRAWS = 4000


def reviewable(exchanges: DataFrame) -> DataFrame:
    return exchanges.where(f"{IS_HELPED} AND NOT is_repeat").withColumn("band", F.expr(BAND))


def draw(exchanges: DataFrame, count: int, seed: int) -> DataFrame:
    """Exchanges that nobody has reviewed."""
    fresh = reviewable(exchanges).where(F.col("reviewer").isNull())
    distinct = fresh.groupBy("exchange_key", "before_text", "reply_text", "after_text", "band").agg(
        F.min("dialogue_id").alias("dialogue_id")
    )
    by_lot = Window.partitionBy("band").orderBy(F.xxhash64(F.lit(seed), "exchange_key"))
    firsts = distinct.withColumn("place", F.row_number().over(by_lot)).where(F.col("place") <= count)
    return firsts.orderBy("place", F.desc("band")).limit(count)


def cells(exchanges: DataFrame, reviews: DataFrame, threshold: float) -> DataFrame:
    """The rows that `accuracy` takes. An adapted judge is measured by what it said before it saw each review."""
    held_out = reviews.groupBy("exchange_key").agg(F.max("p_rise_held_out").alias("held_out"))
    is_picked = F.coalesce(
        F.when(F.col("p_rise").isNotNull(), F.col("held_out") >= threshold), F.col("judged_outcome").eqNullSafe("rise")
    )
    grouped = reviewable(exchanges).join(held_out, "exchange_key", "left").groupBy("band", is_picked.alias("is_picked"))
    return grouped.agg(
        F.count("*").alias("exchanges"),
        F.count("reviewer").alias("reviews"),
        F.count_if(F.col("reviewer").isNotNull() & (F.col("outcome") == "rise")).alias("rises"),
        F.avg("p_rise").alias("mean_p"),
    ).orderBy("band", "is_picked")


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.0%} (95% interval {self.low:.0%} to {self.high:.0%})"


class Accuracy(NamedTuple):
    precision: Interval
    recall: Interval
    reviews: int


def accuracy(cells: Sequence[Mapping[str, Any]]) -> Accuracy | None:
    """From a row for each band and side of the threshold. None until a reviewer has seen some of the judge's picks.

    A cell's unreviewed exchanges are taken to rise as often as its reviewed ones. Where it has none, the judge's own
    figure stands in, with the weight of one review.
    """
    if not cells:
        return None
    total, reviews, rises, picked = (
        np.array([cell[name] for cell in cells]) for name in ("exchanges", "reviews", "rises", "is_picked")
    )
    if not (reviews[picked].sum() and rises.sum()):
        return None
    prior = np.array([0.5 if cell["mean_p"] is None else cell["mean_p"] for cell in cells]).clip(0.02, 0.98)
    # Half a rise is allowed for in each reviewed cell. A large cell that showed none may still hold most of them.
    spare, rng = np.where(reviews, 0.5, prior), np.random.default_rng(0)
    rates = rng.beta(rises + spare, reviews - rises + 1 - spare, (_DRAWS, len(cells)))
    likeliest = (total - reviews) * np.where(reviews, rises / reviews.clip(1), prior)
    real = rises + np.vstack([likeliest, rng.binomial(total - reviews, rates)])
    found = real[:, picked].sum(1)
    precision, recall = (
        Interval(share[0], min(share[0], np.quantile(share, 0.025)), max(share[0], np.quantile(share, 0.975)))
        for share in (found / total[picked].sum(), found / real.sum(1))
    )
    return Accuracy(precision, recall, int(reviews.sum()))
