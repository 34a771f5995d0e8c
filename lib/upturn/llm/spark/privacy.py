"""Names are masked as a request leaves. Its key is made before that, so better masking never pays for it again."""

import json
from collections.abc import Iterator
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.spark.rows import extend_rows
from upturn.text.names import mask_people, speaker_names


def with_speakers(rows: DataFrame, turns: DataFrame, column: str = "dialogue_id") -> DataFrame:
    """Add the `speakers` of the dialogue that a column names, as structs of name and role."""
    own = turns.withColumnRenamed("dialogue_id", column).join(rows, column, "left_semi")
    return rows.join(
        own.groupBy(column).agg(F.collect_set(F.struct("speaker", "role")).alias("speakers")), column, "left"
    )


def known_names(speakers: list[dict[str, Any]] | None) -> frozenset[str]:
    return speaker_names((each["speaker"], each["role"]) for each in speakers or ())


def without_names(requests: DataFrame, turns: DataFrame) -> DataFrame:
    """People's words are all in a request's last message, which is JSON."""

    def masked_body(body: str, speakers: list[dict[str, Any]] | None) -> Iterator[tuple[str]]:
        message = (request := json.loads(body))["messages"][-1]
        message["content"] = json.dumps(
            _masked(json.loads(message["content"]), known_names(speakers)), ensure_ascii=False
        )
        yield (json.dumps(request, ensure_ascii=False, separators=(",", ":")),)

    masked = extend_rows(with_speakers(requests, turns, "subject"), ["body", "speakers"], masked_body, "masked string")
    return masked.withColumn("body", F.col("masked")).select(requests.columns)


def _masked(value: Any, known: frozenset[str]) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "speaker" else _masked(item, known) for key, item in value.items()}
    return [_masked(item, known) for item in value] if isinstance(value, list) else mask_people(value, known)
