"""Which split a conversation goes in. Those that have much in common go in the same one."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Export
from upturn.text.keys import key_of
from upturn.text.masking import HANDLE, LINK

SPLITS = ("train", "validation", "test")
# An opening that this many conversations share is a greeting, and tells none of them apart.
_SHARED_BY = 4
_OPENING_TURNS = 4


def split_groups(turns: DataFrame) -> DataFrame:
    """(dialogue_id, group). A group is named by the first words of a conversation that few others open with.

    A thread's branches are one conversation, which its first branch speaks for.
    """
    gist = F.regexp_replace(F.lower("text"), rf"{LINK}|{HANDLE}|[^\p{{L}}\p{{N}}]", "")
    first_turns = F.slice(F.array_sort(F.collect_list(F.struct("turn_index", gist.alias("gist")))), 1, _OPENING_TURNS)
    dialogues = turns.groupBy("dialogue_id").agg(
        F.min_by("turn_key", "turn_index").alias("root"), first_turns["gist"].alias("gists")
    )
    conversations = dialogues.groupBy("root").agg(F.min_by("gists", "dialogue_id").alias("gists"))
    prefixes = F.transform("gists", lambda _, place: F.array_join(F.slice("gists", 1, place + 1), " "))
    openings = conversations.select(
        "root", F.array_join("gists", " ").alias("whole"), F.explode(prefixes).alias("opening")
    )
    counts = openings.groupBy("opening").agg((F.count_distinct("whole") >= _SHARED_BY).alias("is_greeting"))
    telling = F.when(~F.col("is_greeting"), F.col("opening"))
    groups = (
        openings.join(counts, "opening", "inner")
        .groupBy("root")
        .agg(F.coalesce(F.min(telling), F.max("opening")).alias("group"))
    )
    return dialogues.join(groups, "root", "inner").select("dialogue_id", "group")


def split_of(group: str, settings: Export) -> str:
    place = int(key_of(settings.seed, group)[:12], 16) / 16**12
    if place < settings.test_share:
        return "test"
    return "validation" if place < settings.test_share + settings.validation_share else "train"
