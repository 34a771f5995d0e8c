"""Reply trees in Spark: link each post to its parent, and find the tree that it belongs to."""

from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from upturn.ingest.branches import Post, build_branches
from upturn.ingest.turns import DIALOGUE_SCHEMA
from upturn.spark.keys import Keys
from upturn.spark.rows import map_rows, materialised
from upturn.warehouse.tables import POST_CONTENT

_PASSES_TO_CONNECT = 6


def thread_dialogues(posts: DataFrame, touched: DataFrame, marks: DataFrame, max_turns: int) -> DataFrame:
    """Every branch of the trees that hold one of the `touched` turn keys. `marks` is from `stored_branches`."""
    linked = link_parents(posts).transform(materialised)
    trees, _ = find_trees(linked)
    wanted = trees.join(touched, "turn_key", "left_semi").select("tree")
    # A reply that has found a nearer parent has left another tree, whose branch is now shorter.
    left = (
        trees.join(wanted, "tree", "left_semi")
        .join(marks, "turn_key", "inner")
        .select(F.explode("starts").alias("turn_key"))
    )
    wanted = wanted.union(trees.join(left, "turn_key", "left_semi").select("tree"))
    members = linked.join(trees.join(wanted, "tree", "left_semi"), "turn_key", "inner")
    members = members.join(marks, "turn_key", "left").select(*Post._fields)
    together = members.repartition("tree").sortWithinPartitions("tree")
    return map_rows(together, partial(build_branches, max_turns=max_turns), DIALOGUE_SCHEMA)


def stored_branches(turns: DataFrame, forgotten: DataFrame, restore: bool) -> DataFrame:
    """By post: the dialogues that end in it and where they start, and whether a forgotten dialogue has closed it."""
    live = turns.where(F.col("post_id").isNotNull()).select("dialogue_id", "turn_index", "turn_key")
    gone = forgotten.where(F.col("text_key").isNull()).select(live.columns)
    branches = (live.union(gone) if restore else live).groupBy("dialogue_id")
    spans = branches.agg(
        F.max_by("turn_key", "turn_index").alias("turn_key"), F.min_by("turn_key", "turn_index").alias("start")
    )
    ends = spans.groupBy("turn_key").agg(
        F.collect_list("dialogue_id").alias("ends"), F.collect_set("start").alias("starts")
    )
    # Where only one source of a dialogue was forgotten, the rest of it goes on.
    still_used = live.select("turn_key").union(gone.join(live, "dialogue_id", "left_semi").select("turn_key"))
    closed = gone.join(still_used, "turn_key", "left_anti").select("turn_key", F.lit(not restore).alias("is_closed"))
    return ends.join(closed.distinct(), "turn_key", "full")


def link_parents(posts: DataFrame) -> DataFrame:
    """One row for each distinct post, with its parent's key: null if that is missing, or the post itself."""
    best_copy = F.struct(F.col("text").isNull(), "arrival", "file")
    distinct = posts.groupBy("turn_key").agg(
        F.min_by(F.struct("post_id", *POST_CONTENT), best_copy).alias("post"),
        F.min(F.struct("arrival", "file", "parent_id")).alias("first"),
    )
    bearers = posts.groupBy(F.col("post_id").alias("parent_id")).agg(
        F.collect_list(F.struct("arrival", "file", "turn_key", F.col("text").isNull().alias("lost"))).alias("bearers")
    )

    def distance(other: Column) -> Column:
        # Ids may start again in each file, so a post answers the nearest post that bears its parent's id.
        gap = F.col("arrival") - other["arrival"]
        return F.struct(
            gap < 0, other["file"] != F.col("file"), F.abs(gap), other["lost"], other["turn_key"].alias("key")
        )

    nearest = F.array_min(F.transform("bearers", distance))["key"]
    parent_key = F.when(F.col("parent_id") != F.col("post_id"), nearest).alias("parent_key")
    joined = distinct.select("turn_key", "post.*", "first.*").join(bearers, "parent_id", "left")
    return joined.select("turn_key", parent_key, "post_id", *POST_CONTENT)


def find_trees(linked: DataFrame) -> tuple[DataFrame, int]:
    """Name each post's tree by pointer doubling. Also returns the passes taken, about log2 of the depth."""
    nodes = linked.select(
        "turn_key",
        F.coalesce("parent_key", "turn_key").alias("ancestor"),
        # The lowest key passed on the way up. It names a cycle, which has no root to be named after.
        F.col("turn_key").alias("lowest"),
        F.col("parent_key").isNull().alias("rooted"),
    )
    passes, climbing, before = 0, nodes.where("NOT rooted").count(), -1
    # Once a pass roots nothing, only cycles are left, and they are known when the jump outgrows them.
    while climbing and (climbing != before or 2**passes < climbing):
        jumped = _with_ancestor(nodes)
        nodes = jumped.select(
            "turn_key", "above.ancestor", F.least("lowest", "above.lowest").alias("lowest"), "above.rooted"
        ).transform(materialised)
        passes, climbing, before = passes + 1, nodes.where("NOT rooted").count(), climbing
    if not climbing:
        return nodes.select("turn_key", F.col("ancestor").alias("tree")), passes
    tree = F.when(F.col("rooted"), F.col("ancestor")).otherwise(F.col("above.lowest"))
    return _with_ancestor(nodes).select("turn_key", tree.alias("tree")), passes


def _with_ancestor(nodes: DataFrame) -> DataFrame:
    above = nodes.select(F.struct("ancestor", "lowest", "rooted").alias("above"), F.col("turn_key").alias("at"))
    return nodes.join(above, F.col("ancestor") == F.col("at"), "inner")


def connected_ids(read: DataFrame, posts: DataFrame, turns: DataFrame) -> Keys | None:
    """The ids of all the posts that could share a tree with one that was read. None if they take too long to find."""
    both_ids = F.array_compact(F.array("post_id", "parent_id"))
    links = posts.select(both_ids.alias("ends")).withColumn("post_id", F.explode("ends"))
    in_threads = turns.where(F.col("post_id").isNotNull()).select("post_id", "original_id")
    ids = Keys(read.select(F.explode(both_ids).alias("post_id")))
    for _ in range(_PASSES_TO_CONNECT):
        # The stored dialogues give most of a tree at once. The links add the posts that are in no dialogue.
        roots = Keys(ids.among(in_threads).select("original_id"))
        known = Keys(ids.rows.union(roots.among(in_threads).select("post_id")))
        ids = Keys(known.rows.union(known.among(links).select(F.explode("ends"))))
        if ids.total == known.total:
            return ids
    return None
