"""How well rankers recognise the relation behind an expansion: the paper's Table 2 and Figure 2."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from upturn.commonsense.prompting import RELATIONS

_GROUP = ["model", "mode", "ranker"]
_TOP = {"top1": 1, "top5": 5, "top10": 10}
CHANCE = {name: k / len(RELATIONS) for name, k in _TOP.items()} | {
    "mrr": sum(1 / rank for rank in range(1, len(RELATIONS) + 1)) / len(RELATIONS)
}


def ranking_metrics(rankings: DataFrame, failures: DataFrame) -> DataFrame:
    rank = F.col("true_rank")
    scores = {name: (rank <= k).cast("double") for name, k in _TOP.items()} | {"mrr": 1 / rank}
    by_dialogue = rankings.groupBy(*_GROUP, "dialogue_id").agg(
        F.count("*").alias("size"),
        F.count_if("repaired").alias("repairs"),
        *(F.sum(score).alias(f"sum_{name}") for name, score in scores.items()),
        *(F.sum(score * score).alias(f"squares_{name}") for name, score in scores.items()),
    )
    measured = by_dialogue.groupBy(_GROUP).agg(
        F.sum("size").alias("n"), F.sum("repairs").alias("repaired"), *(c for name in scores for c in _estimate(name))
    )
    failed = failures.groupBy(_GROUP).agg(F.count("*").alias("failures"))
    both = measured.join(failed, _GROUP, "full").fillna(0, ["n", "repaired", "failures"])
    return both.withColumns({f"{name}_chance": F.lit(chance) for name, chance in CHANCE.items()})


def _estimate(name: str) -> list[Column]:
    """The mean and its 95% interval. A dialogue's expansions are alike, so the dialogue is the unit of sampling."""
    total, size = F.col(f"sum_{name}"), F.col("size")
    n, dialogues = F.sum(size), F.count("*")
    mean = F.sum(total) / n
    squared_residuals = F.sum(total * total) - 2 * mean * F.sum(total * size) + mean * mean * F.sum(size * size)
    clustered = squared_residuals * F.try_divide(dialogues, dialogues - 1) / (n * n)
    # A few dialogues can agree by luck, so the interval is never narrower than for independent expansions.
    independent = F.try_divide(F.sum(f"squares_{name}") / n - mean * mean, n - 1)
    margin = 1.96 * F.sqrt(F.abs(F.greatest(clustered, independent)))
    low, high = F.greatest(mean - margin, F.lit(0.0)), F.least(mean + margin, F.lit(1.0))
    return [mean.alias(name), low.alias(f"{name}_low"), high.alias(f"{name}_high")]


def confusion(rankings: DataFrame) -> DataFrame:
    cells = rankings.groupBy(*_GROUP, "relation", F.col("ranking")[0].alias("ranked_first")).count()
    return cells.withColumn("share", F.col("count") / F.sum("count").over(Window.partitionBy(*_GROUP, "relation")))
