import random

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from upturn.ingest.branches import Post, build_branches
from upturn.ingest.trees import find_trees, thread_dialogues


def posts_frame(spark, pairs):
    rows = [
        {"post_id": str(post), "parent_id": parent and str(parent), "turn_key": f"k{post}", "text": str(post)}
        for post, parent in pairs
    ]
    constants = {"source": "s", "speaker": "x", "given_label": "neutral", "role": "user", "file": 1, "arrival": 1}
    return spark.createDataFrame(pa.Table.from_pylist([row | constants for row in rows])).selectExpr(
        "*", "timestamp(NULL) AS sent_at", "string(NULL) AS attributes"
    )


def reference_branches(parents):
    """Climb from each leaf, after cutting each cycle at its lowest id."""
    parents = {post: parent if parent in parents else None for post, parent in parents.items()}
    for post in sorted(parents):
        above, seen = parents[post], set()
        while above is not None and above != post and above not in seen:
            seen.add(above)
            above = parents[above]
        if above == post:
            parents[post] = None
    branches = []
    for leaf in parents.keys() - set(parents.values()):
        path = [leaf]
        while parents[path[-1]] is not None:
            path.append(parents[path[-1]])
        branches.append([str(post) for post in reversed(path)])
    return sorted(branches)


@pytest.mark.parametrize(("seed", "partitions"), [(0, 1), (1, 5)])
def test_random_graphs_match_the_reference_in_any_order(spark, seed, partitions):
    """Many small graphs at once, with missing parents, self-replies, cycles and duplicates."""
    rng, parents = random.Random(seed), {}
    for graph in range(1, 150):
        ids = range(graph * 100, graph * 100 + rng.randint(1, 14))
        parents |= {post: rng.choice([None, 99, *ids, *ids]) for post in ids}
    pairs = [*parents.items(), *rng.sample(list(parents.items()), 50)]
    rng.shuffle(pairs)
    posts = posts_frame(spark, pairs).repartition(partitions)
    nothing_stored = spark.createDataFrame(
        [], "turn_key string, ends array<string>, starts array<string>, is_closed boolean"
    )
    found = thread_dialogues(posts, posts.select("turn_key"), nothing_stored, 1000).collect()
    assert sorted([turn.text for turn in row.turns] for row in found) == reference_branches(parents)
    assert len({row.dialogue_id for row in found}) == len(found)


def test_passes_grow_with_the_logarithm_of_depth_and_not_with_width(spark):
    parent = F.when(F.col("id") > 4000, F.lit(0)).when(F.col("id") > 0, F.col("id") - 1)
    linked = spark.range(104_001).select(
        F.col("id").cast("string").alias("turn_key"), parent.cast("string").alias("parent_key")
    )
    trees, passes = find_trees(linked)
    assert passes == 12
    assert [tuple(row) for row in trees.groupBy("tree").count().collect()] == [("0", 104_001)]


def post(number, parent, text="t"):
    return Post("tree", f"k{number}", None if parent is None else f"k{parent}", str(number), "s", None, text, None)


def test_a_post_with_100_000_replies():
    branches = list(build_branches(iter([post(0, None), *(post(n, 0) for n in range(1, 100_001))]), 1000))
    assert len({branch.dialogue_id for branch in branches}) == 100_000
    assert {len(branch.turns) for branch in branches} == {2}


def test_a_lost_post_leaves_a_gap_and_an_overlong_branch_goes_on():
    chain = [post(0, None), post(1, 0, text=None), *(post(n, n - 1) for n in range(2, 6))]
    branches = [[(turn.turn_index, turn.post_id) for turn in branch.turns] for branch in build_branches(iter(chain), 4)]
    assert branches == [[(0, "0"), (2, "2"), (3, "3")], [(0, "4"), (1, "5")]]
