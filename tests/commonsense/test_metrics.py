import random

import pyarrow as pa
import pytest

from upturn.commonsense.metrics import confusion, ranking_metrics
from upturn.commonsense.prompting import RELATIONS


def test_metrics_equal_a_worked_case_and_a_random_ranker_scores_chance(spark):
    rng = random.Random(0)
    worked = [
        ("worked", dialogue, rank) for dialogue, rank in (("a", 1), ("a", 1), ("b", 1), ("b", 6), ("c", 12), ("c", 4))
    ]
    by_lot = [("random", str(n // 12), rng.randint(1, 12)) for n in range(6000)]
    rows = [
        {"ranker": ranker, "dialogue_id": dialogue, "true_rank": rank, "repaired": rank == 12, "relation": "xAttr"}
        | {"model": "m", "mode": "zero_shot", "ranking": [RELATIONS[rank != 1]]}
        for ranker, dialogue, rank in worked + by_lot
    ]
    rankings = spark.createDataFrame(pa.Table.from_pylist(rows))
    failures = spark.sql("SELECT 'm' AS model, 'zero_shot' AS mode, explode(array('worked', 'mute', 'mute')) AS ranker")
    found = {row.ranker: row for row in ranking_metrics(rankings, failures).collect()}

    row = found["worked"]
    assert (row.n, row.failures, row.repaired) == (6, 1, 1)
    assert (row.top1, row.top5, row.top10, row.mrr) == pytest.approx((3 / 6, 4 / 6, 5 / 6, 3.5 / 6))
    # Top-5: hits of 4 in 6 vary by (2/3)(1/3)/5, which is more than the dialogues' totals do.
    assert row.top5_low == pytest.approx(4 / 6 - 1.96 * (2 / 45) ** 0.5)
    # MRR: the dialogues' sums are 2, 7/6 and 1/3, so their residuals are 5/6, 0 and -5/6.
    assert row.mrr_low == pytest.approx(3.5 / 6 - 1.96 * (2 * (5 / 6) ** 2 * 3 / 2) ** 0.5 / 6)
    assert (found["mute"].n, found["mute"].failures, found["mute"].mrr) == (0, 2, None)

    row = found["random"]
    assert row.mrr_chance == pytest.approx(0.2586, abs=1e-4)
    assert row.mrr_low < 0.259 < row.mrr_high < row.mrr_low + 0.02

    cells = confusion(rankings).where("ranker = 'worked'").select("ranked_first", "count", "share").collect()
    assert sorted(map(tuple, cells)) == [("xAttr", 3, 0.5), ("xWant", 3, 0.5)]
