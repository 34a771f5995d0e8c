"""The columns of an export's files. They are TRL's conversational layouts."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Export

DEFAULT, PAIRS = "default", "pairs"


def datasets(rows: DataFrame, settings: Export) -> dict[str, DataFrame]:
    """By name, the rows as they are written, behind their `split` and `key`."""
    kept = ["attributes"] * bool(settings.keep)
    if settings.kind == "conversations":
        return {
            DEFAULT: rows.select(
                "split", "key", "messages", "brought_rise", "origin", "source", "dialogue_id", "p_rise", *kept
            )
        }
    prompt, completion = F.slice("messages", 1, F.size("messages") - 1), F.slice("messages", -1, 1)
    unpaired = rows.withColumns({"prompt": prompt, "completion": completion})

    def surest(label: bool) -> DataFrame:
        reply = F.min_by(F.struct("key", "completion", "source", "dialogue_id", "p_rise", *kept), "priority").alias(
            "reply"
        )
        return (
            unpaired.where(F.col("label") == label)
            .groupBy("split", "prompt")
            .agg(reply)
            .select("split", "prompt", "reply.*")
        )

    rejected = surest(False).select("split", "prompt", F.col("completion").alias("rejected"))
    pairs = surest(True).withColumnRenamed("completion", "chosen").join(rejected, ["split", "prompt"], "inner")
    return {
        DEFAULT: unpaired.select(
            "split", "key", "prompt", "completion", "label", "source", "dialogue_id", "p_rise", *kept
        ),
        PAIRS: pairs.select("split", "key", "prompt", "chosen", "rejected", "source", "dialogue_id", "p_rise", *kept),
    }


def with_attributes(rows: DataFrame, exchanges: DataFrame, names: Sequence[str]) -> DataFrame:
    """Those of the last reply's exchange. `sent_at` counts as one."""
    values = [
        (F.col(name).cast("string") if name == "sent_at" else F.col("attributes")[name]).alias(name) for name in names
    ]
    found = exchanges.select("dialogue_id", "reply_turn", F.struct(*values).alias("attributes"))
    return rows.join(found, ["dialogue_id", "reply_turn"], "left")


def file_name(dataset: str, split: str, suffix: str) -> str:
    return f"{split}.{suffix}" if dataset == DEFAULT else f"{dataset}-{split}.{suffix}"
