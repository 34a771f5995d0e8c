"""The expand stage's transforms: contexts to requests, and replies to expansions."""

import json
from collections.abc import Iterator
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.commonsense.prompting import RELATIONS, Prompts, shown_context
from upturn.commonsense.replies import read_expansions
from upturn.llm.endpoint import REQUEST_SCHEMA, Endpoint, Request, Task
from upturn.spark.rows import content_key, extend_rows
from upturn.text.masking import mask

CONTEXT_TYPE = "array<struct<speaker string, text string>>"
KEY = ["dialogue_id", "turn_index", "relation", "model", "mode"]


def masked(contexts: DataFrame) -> DataFrame:
    def show(turns: list[dict[str, Any]], following: str | None) -> Iterator[tuple[Any, ...]]:
        yield shown_context(turns), following and mask(following)

    shown = extend_rows(contexts, ["turns", "next"], show, f"context {CONTEXT_TYPE}, original_response string")
    return shown.drop("turns", "next")


def expand_requests(contexts: DataFrame, prompts: Prompts, endpoint: Endpoint, task: Task) -> DataFrame:
    """`examples` is COMET's JSON for the last turn, or null for zero-shot."""

    def request(context: list[dict[str, str]], examples: str | None) -> Iterator[Request]:
        yield endpoint.request(task, *prompts.expand(context, json.loads(examples) if examples else None))

    return extend_rows(contexts, ["context", "examples"], request, REQUEST_SCHEMA).withColumn(
        "subject", F.col("dialogue_id")
    )


def expansions(requests: DataFrame, answers: DataFrame, model: str, mode: str) -> DataFrame:
    answered = requests.drop("body", "examples", "subject").join(answers, "request_key", "inner")
    split = extend_rows(
        answered, ["reply"], lambda reply: read_expansions(reply).items(), "relation string, response string"
    )
    return _keyed(split.drop("reply"), model, mode)


def stand_ins(requests: DataFrame, model: str, mode: str) -> DataFrame:
    """Expansions of a typical length for requests that have not been sent, so that their ranking can be costed."""
    each = requests.withColumn("relation", F.explode(F.lit(list(RELATIONS))))
    return _keyed(each.withColumn("response", F.rpad(F.md5("relation"), 100, " word")), model, mode)


def _keyed(expansions: DataFrame, model: str, mode: str) -> DataFrame:
    named = expansions.withColumns({"model": F.lit(model), "mode": F.lit(mode)})
    return named.withColumn("expansion_key", content_key(F.to_json(F.struct(*KEY, "context", "response"))))


def lengths(expansions: DataFrame) -> DataFrame:
    words = {
        name: F.size(F.split(column, " "))
        for name, column in (("words", "response"), ("original_words", "original_response"))
    }
    paired = expansions.where(F.col("original_response").isNotNull())
    either = paired.withColumn("relation", F.explode(F.array("relation", F.lit(None))))
    means = either.groupBy("model", "mode", "relation").agg(
        F.count("*").alias("n"), *(F.avg(count).alias(name) for name, count in words.items())
    )
    return means.withColumn("ratio", F.col("words") / F.col("original_words"))
