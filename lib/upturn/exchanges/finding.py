"""Exchanges: what a speaker said (before), what others said next (the reply), and what that speaker said then."""

from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from upturn.config import Rule
from upturn.spark.rows import content_key
from upturn.transitions.pairs import is_rise, with_stretches

IS_HELPED = "role IS DISTINCT FROM 'assistant'"
# The exchanges that rates are taken over.
IS_COUNTED = "outcome IS NOT NULL AND NOT is_repeat"


def runs(turns: DataFrame) -> DataFrame:
    """A row for each run of consecutive turns by one known speaker, with those `turns` in order."""
    in_dialogue = Window.partitionBy("dialogue_id").orderBy("turn_index")
    goes_on = (F.lag("speaker").over(in_dialogue) == F.col("speaker")) & (
        F.lag("turn_index").over(in_dialogue) == F.col("turn_index") - 1
    )
    placed = with_stretches(turns.withColumn("goes_on", F.coalesce(goes_on, F.lit(False))))
    numbered = placed.withColumn(
        "run", F.count_if(~F.col("goes_on")).over(in_dialogue.rowsBetween(Window.unboundedPreceding, 0))
    )
    turn = F.struct("turn_index", *turns.drop("dialogue_id", "turn_index", "speaker").columns)
    in_order = F.array_sort(F.collect_list(turn), lambda a, b: (a["turn_index"] - b["turn_index"]).cast("int"))
    known = numbered.where(F.col("speaker").isNotNull())
    return known.groupBy("dialogue_id", "stretch", "speaker", "run").agg(in_order.alias("turns")).drop("run")


def with_neighbours(spoken: DataFrame) -> DataFrame:
    """Each run as `after`, with its speaker's last run as `before`, and the run just ahead of it as `reply`."""
    this = F.struct(
        F.col("turns")[0].dropFields("text").alias("first"),
        F.element_at("turns", -1).dropFields("text").alias("last"),
        F.array_join("turns.text", " ").alias("text"),
        *spoken.drop("dialogue_id", "turns").columns,
    )
    placed = spoken.select(
        "dialogue_id", "speaker", F.col("turns")[0]["turn_index"].alias("start"), this.alias("after")
    )
    own, everyone = (Window.partitionBy(*by).orderBy("start") for by in (["dialogue_id", "speaker"], ["dialogue_id"]))
    paired = placed.withColumns({"before": F.lag("after").over(own), "is_final": F.lead("start").over(own).isNull()})
    both = paired.withColumns(
        {"reply": F.lag("after").over(everyone), "reply_is_final": F.lag("is_final").over(everyone)}
    )
    unbroken = (
        F.when(F.col(f"{run}.stretch") == F.col("after.stretch"), F.col(run)).alias(run) for run in ("before", "reply")
    )
    return both.select("dialogue_id", *unbroken, "after", "reply_is_final")


def exchanges(neighbours: DataFrame) -> DataFrame:
    """The columns that need no judge, beside the three runs."""
    first_branch = F.min("dialogue_id").over(Window.partitionBy("after.first.turn_key"))
    texts = {f"{part}_text": F.col(part)["text"] for part in ("before", "reply", "after")}
    return neighbours.where(F.col("before").isNotNull()).withColumns(
        {
            "before_turn": F.col("before.last.turn_index"),
            "reply_turn": F.col("reply.last.turn_index"),
            "after_turn": F.col("after.first.turn_index"),
            "speaker": F.col("after.speaker"),
            "role": F.col("after.first.role"),
            "reply_role": F.col("reply.last.role"),
            "source": F.col("after.first.source"),
            "sent_at": F.coalesce("reply.last.sent_at", "after.first.sent_at"),
            "attributes": reduce(
                _filled_in, [F.col(f"{turn}.attributes") for turn in ("reply.last", "after.first", "before.last")]
            ),
            **texts,
            "exchange_key": content_key(F.concat_ws("\n", *texts.values())),
            "is_repeat": F.col("dialogue_id") != first_branch,
        }
    )


def helpers_replies(neighbours: DataFrame) -> DataFrame:
    """Each reply to someone who is to be helped, once: its `features`, and whether they `spoke_again`."""
    answers = neighbours.where(
        "reply IS NOT NULL AND reply.last.role IS DISTINCT FROM 'assistant' AND after.first.role IS DISTINCT FROM "
        "'user'"
    )
    # In a thread, they may have gone on in any branch.
    return answers.groupBy(F.col("after.first.turn_key").alias("turn_key")).agg(
        F.min("after.features").alias("features"), F.max(~F.col("reply_is_final")).alias("spoke_again")
    )


def _filled_in(first: Column, second: Column) -> Column:
    return F.coalesce(F.map_zip_with(first, second, lambda _, ours, theirs: F.coalesce(ours, theirs)), first, second)


def outcome_by_labels(rule: Rule) -> Column:
    """The paper's: a step between two turns' labels. Null unless both have one."""
    before, after = F.col("before.last.label"), F.col("after.first.label")
    step = F.when(is_rise(before, after, rule), "rise").when(is_rise(after, before, "rise"), "fall").otherwise("flat")
    return F.when(before.isNotNull() & after.isNotNull(), step)


def with_outcomes(found: DataFrame, reviews: DataFrame) -> DataFrame:
    """A review goes over `judged_outcome`. An assistant's own mood is not what the corpus is for, and has neither."""
    judged = F.when(F.expr(IS_HELPED), F.col("judged_outcome"))
    reviewed = found.withColumn("judged_outcome", judged).join(reviews, "exchange_key", "left")
    return reviewed.withColumn("outcome", F.when(F.expr(IS_HELPED), F.coalesce("verdict", "judged_outcome")))
