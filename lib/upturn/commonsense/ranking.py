"""The rank stage's transforms: expansions to requests, and replies to rankings."""

import json
from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.commonsense.expansion import KEY
from upturn.commonsense.prompting import Context, Prompts, shuffled_relations
from upturn.commonsense.replies import read_ranking
from upturn.llm.endpoint import REQUEST_SCHEMA, Endpoint, Task
from upturn.spark.rows import extend_rows

_RANKING = "ranking array<string>, repaired boolean"


def rank_requests(expansions: DataFrame, prompts: Prompts, seed: int, endpoint: Endpoint, task: Task) -> DataFrame:
    def request(context: Context, response: str) -> Iterator[tuple[str, str, str, list[str]]]:
        order = shuffled_relations(seed, context, response)
        yield *endpoint.request(task, *prompts.rank(context, response, order)), order

    needed = expansions.select(*KEY, "expansion_key", "context", "response")
    requests = extend_rows(needed, ["context", "response"], request, f"{REQUEST_SCHEMA}, shown array<string>")
    return requests.drop("context", "response").withColumn("subject", F.col("dialogue_id"))


def llm_rankings(requests: DataFrame, answers: DataFrame) -> DataFrame:
    answered = requests.drop("body").join(answers, "request_key", "inner")
    return _placed(
        extend_rows(answered, ["reply", "shown"], lambda reply, shown: [read_ranking(reply, shown)], _RANKING)
    )


def accent_rankings(scored: DataFrame, seed: int) -> DataFrame:
    """`output` holds a score for each relation in which an event pair was found. The rest come last, by lot."""

    def rank(context: Context, response: str, output: str) -> Iterator[tuple[list[str], bool]]:
        scores, order = json.loads(output), shuffled_relations(seed, context, response)
        yield sorted(order, key=lambda relation: -scores.get(relation, -1)), len(scores) < len(order)

    return _placed(extend_rows(scored, ["context", "response", "output"], rank, _RANKING))


def _placed(ranked: DataFrame) -> DataFrame:
    true_rank = F.array_position("ranking", F.col("relation")).alias("true_rank")
    return ranked.select(*KEY, "expansion_key", "ranking", true_rank, "repaired")
