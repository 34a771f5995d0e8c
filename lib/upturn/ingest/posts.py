"""Which posts are new, and which are another reading of a stored one."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.ingest.dialogues import DISTINCTIVE_ID_CHARS
from upturn.ingest.matching import is_beginning
from upturn.ingest.records import post_key
from upturn.spark.rows import map_rows


class PostRow(NamedTuple):
    post_id: str
    # None if it has been forgotten.
    source: str | None
    parent_id: str | None
    speaker: str | None
    text: str | None
    given_label: str | None
    turn_key: str
    file: int
    arrival: int
    role: str | None
    content_key: str | None
    at_end: bool | None
    sent_at: datetime | None
    attributes: str | None
    is_stored: bool
    # Whether most of the posts that its file shares with the warehouse are unchanged.
    file_is_known: bool | None


_SCHEMA = (
    "post_id string, source string, parent_id string, speaker string, text string, given_label string, "
    "turn_key string, file long, arrival int, role string, content_key string, at_end boolean, sent_at timestamp, "
    "attributes string, is_stored boolean, "
    "file_is_known boolean"
)


def current_posts(read: DataFrame, stored: DataFrame, file_order: Mapping[int, int], restore: bool) -> DataFrame:
    """A row for each post and file that was read: the post as it now stands, under the key that it first had."""
    earlier = stored.join(read, "post_id", "left_semi").withColumn("is_stored", F.lit(True))
    rows = read.withColumn("is_stored", F.lit(False)).unionByName(earlier)
    same_id = Window.partitionBy("post_id")
    same_content = Window.partitionBy("post_id", F.coalesce("content_key", "turn_key"))
    counted = rows.withColumns({"bearers": F.count("*").over(same_id), "copies": F.count("*").over(same_content)})
    shared = counted.where("bearers > 1")
    known = (
        shared.where("NOT is_stored")
        .groupBy("file")
        .agg((F.avg((F.col("copies") > 1).cast("int")) > 0.5).alias("file_is_known"))
    )
    together = shared.join(F.broadcast(known), "file", "left").select(*PostRow._fields)
    merged = map_rows(
        together.repartition("post_id").sortWithinPartitions("post_id"),
        partial(_merge_bearers, file_order=file_order, restore=restore),
        _SCHEMA,
    )
    return counted.where("bearers = 1").select(stored.columns).unionByName(merged.select(stored.columns))


def _merge_bearers(rows: Iterator[tuple[Any, ...]], file_order: Mapping[int, int], restore: bool) -> Iterator[PostRow]:
    for _, group in groupby(rows, itemgetter(0)):
        bearers = list(map(PostRow._make, group))
        # Format 1 may hold a post both forgotten and restored.
        stored = sorted((post for post in bearers if post.is_stored), key=lambda post: post.text is not None)
        posts = {post.turn_key: post for post in stored}
        readings = {}
        for new in sorted((post for post in bearers if not post.is_stored), key=lambda post: file_order[post.file]):
            old = posts.get(new.turn_key) or next((old for old in posts.values() if _is_same(old, new)), None)
            current = _better(old, new, restore) if old else new
            posts[current.turn_key] = current
            readings[current.turn_key, new.file] = new.arrival
        yield from (posts[key]._replace(file=file, arrival=arrival) for (key, file), arrival in readings.items())


def _is_same(old: PostRow, new: PostRow) -> bool:
    """Short ids may start again in each file, so one id is not enough."""
    if new.content_key == old.content_key or len(new.post_id) >= DISTINCTIVE_ID_CHARS:
        return True
    for lost, whole in ((old, new), (new, old)):
        if lost.text is None and lost.content_key == post_key(whole.post_id, whole.parent_id, whole.speaker, None):
            return True
    if _is_cut_from(old, new) or _is_cut_from(new, old):
        return True
    same_file = old.file == new.file and old.is_stored
    same_parent = old.parent_id == new.parent_id or bool(old.at_end or new.at_end)
    if old.text is None or new.text is None:
        return same_parent and bool(new.file_is_known or (same_file and old.source))
    return (
        same_parent
        and old.speaker == new.speaker
        and bool(new.file_is_known)
        and (old.is_stored or old.file != new.file)
    )


def _is_cut_from(short: PostRow, long: PostRow) -> bool:
    """The columns after the text went with the end of the file."""
    if not (short.at_end and short.text and long.text):
        return False
    fields = [(short.parent_id, long.parent_id), (short.speaker, long.speaker)]
    all_begin = all((whole or "").startswith(part or "") for part, whole in fields)
    return (
        all_begin
        and short.content_key != long.content_key
        and (short.text == long.text or is_beginning(short.text, long.text))
    )


def _better(old: PostRow, new: PostRow, restore: bool) -> PostRow:
    if old.source is None and not restore:
        return old
    if old.text and (new.text is None or _is_cut_from(new, old)):
        return old
    unchanged = (new.text, new.speaker, new.parent_id) == (old.text, old.speaker, old.parent_id)
    return new._replace(
        turn_key=old.turn_key,
        source=old.source if unchanged and old.source else new.source,
        given_label=new.given_label or old.given_label,
        role=new.role or (None if old.file == new.file else old.role),
        at_end=old.at_end if unchanged else new.at_end,
        sent_at=new.sent_at or old.sent_at,
        attributes=new.attributes or old.attributes,
        is_stored=old.is_stored,
    )
