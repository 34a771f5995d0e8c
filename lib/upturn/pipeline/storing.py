"""The second half of ingest: what was read goes into `posts` and `turns`, as additions and as corrections."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.ingest import format_one
from upturn.ingest.families import id_keys, reconciled, stored_dialogues, text_key, tombstones, turns_with_ids
from upturn.ingest.posts import current_posts
from upturn.ingest.trees import connected_ids, stored_branches, thread_dialogues
from upturn.pipeline.committing import TurnCommit
from upturn.pipeline.following import follow_merges
from upturn.pipeline.forget import erase
from upturn.progress import note
from upturn.spark.rows import materialised
from upturn.warehouse.definitions import Table
from upturn.warehouse.parts import is_large, rows_where
from upturn.warehouse.runs import RunLog
from upturn.warehouse.tables import FORGOTTEN, POST_CONTENT, POSTS, TURN_ID, TURNS

_POST_STATE = [*POST_CONTENT, "parent_id", "content_key", "at_end"]


class Storing:
    def __init__(
        self, log: RunLog, settings: Settings, file_order: Mapping[int, int], restore: bool, counts: Counter[str]
    ) -> None:
        self._log, self._warehouse, self._settings = log, log.warehouse, settings
        self._file_order, self._restore, self._counts = file_order, restore, counts
        self._has_turns, self._has_forgotten = (self._warehouse.exists(table) for table in (TURNS, FORGOTTEN))
        self._is_large = is_large(self._warehouse, TURNS)
        self.files_with_forgotten_turns: DataFrame | None = None

    def store(self, read: DataFrame, posts: DataFrame | None, lack_ids: bool) -> DataFrame:
        """Returns the dialogues that were touched, as they now stand. `lack_ids` is whether any that was read has
        no id.
        """
        dialogues = read
        if self._counts["posts"] < self._counts["rows"]:
            dialogues = self._reconciled(read, lack_ids)
        if posts is not None:
            dialogues = dialogues.unionByName(self._branches(posts))
        dialogues = materialised(dialogues)
        turns = dialogues.select("dialogue_id", "original_id", "forgotten", F.inline("turns"))
        is_forgotten = F.col("forgotten") | F.col("text_key").isNotNull()
        merges = dialogues.select(F.explode("absorbed").alias("old"), F.col("dialogue_id").alias("new"))
        touched = dialogues.select(F.explode(F.array_append("absorbed", F.col("dialogue_id"))).alias("dialogue_id"))

        if self._has_turns and not merges.isEmpty():
            follow_merges(self._warehouse, merges)
            self._counts["merged_dialogues"] = merges.count()
        if self._has_forgotten:
            self._keep_out(dialogues, turns.where(is_forgotten), touched)
        commit = TurnCommit(self._warehouse, self._stored_turns if self._has_turns else None, self._counts)
        commit.write(turns.where(~is_forgotten).select(TURNS.columns), touched)
        if self._has_forgotten and self._restore:
            self._forget_that_they_were_forgotten(turns.where(~is_forgotten))
        return dialogues

    def _stored(self, table: Table, choose: Callable[[DataFrame], DataFrame]) -> DataFrame:
        return rows_where(self._warehouse, table, choose) if self._is_large else choose(self._warehouse.read(table))

    def _stored_turns(self, choose: Callable[[DataFrame], DataFrame]) -> DataFrame:
        """Spark cannot compare maps, so within ingest the attributes are JSON."""
        return self._stored(TURNS, choose).withColumn("attributes", F.to_json("attributes"))

    def _reconciled(self, read: DataFrame, lack_ids: bool) -> DataFrame:
        warehouse = self._warehouse
        if self._has_forgotten:
            old = warehouse.read(FORGOTTEN).where(F.col("origin").isNull() & F.col("text_key").isNull())
            if not old.isEmpty() and not (found := materialised(format_one.recognised(read, old))).isEmpty():
                warehouse.update(FORGOTTEN, found, TURN_ID)
        stored = None
        if self._has_turns:
            ids = id_keys(read)
            turns = self._stored_turns(partial(turns_with_ids, ids=ids))
            stored = materialised(stored_dialogues(turns, ids.among(warehouse.read(FORGOTTEN)), read))
        return reconciled(read, stored, self._file_order, self._restore, lack_ids)

    def _branches(self, records: DataFrame) -> DataFrame:
        """Store the posts, and return the branches of the trees that they belong to."""
        warehouse, ids = self._warehouse, None
        if self._is_large and not self._restore:
            ids = connected_ids(records, warehouse.read(POSTS), warehouse.read(TURNS))

        def connected(table: Table) -> DataFrame:
            return materialised(self._stored(table, ids.among)) if ids else warehouse.read(table)

        stored = connected(POSTS)
        arrival = (warehouse.read(POSTS).agg(F.max("arrival")).collect()[0][0] or 0) + 1
        # A rejected post is never a turn, so its author is of no use.
        speaker = F.when(F.col("text").isNotNull(), F.col("speaker"))
        read = records.withColumns({"arrival": F.lit(arrival), "content_key": F.col("turn_key"), "speaker": speaker})
        posts = materialised(current_posts(read.select(POSTS.columns), stored, self._file_order, self._restore))
        self._counts["repeated_rows"] += self._counts["posts"] - posts.count()

        states = posts.select("turn_key", *_POST_STATE).distinct()
        changed = stored.select(states.columns).join(states, "turn_key", "left_semi").distinct().exceptAll(states)
        if warehouse.exists(POSTS) and not changed.isEmpty():
            warehouse.update(POSTS, materialised(states.join(changed, "turn_key", "left_semi")), ["turn_key"])
        warehouse.append(POSTS, posts.join(stored, ["file", "turn_key"], "left_anti"))

        stored, limit = connected(POSTS), self._settings.ingest.max_dialogue_turns
        marks = stored_branches(connected(TURNS), warehouse.read(FORGOTTEN), self._restore)
        branches = materialised(thread_dialogues(stored, posts.select("turn_key"), marks, limit))
        self._counts["dialogues_read"] += branches.count()
        self._count_missing_parents(posts, stored)
        if self._has_forgotten:
            self._posts_of_forgotten_branches(branches, posts)
        return branches

    def _count_missing_parents(self, posts: DataFrame, stored: DataFrame) -> None:
        known = stored.select(F.col("post_id").alias("parent_id"), F.lit(True).alias("is_known")).distinct()
        replies = posts.where(F.col("parent_id").isNotNull()).join(known, "parent_id", "left")
        total, missing = replies.agg(F.count("*"), F.count_if(F.col("is_known").isNull())).collect()[0]
        self._counts["missing_parents"] = missing
        if missing:
            note(
                f"{missing:,} of {total:,} replies answer a post that is missing. Each starts a dialogue, until "
                "that post arrives."
            )

    def _posts_of_forgotten_branches(self, branches: DataFrame, posts: DataFrame) -> None:
        """A reply to a forgotten dialogue, or its late parent, is part of it, unless another branch shares it."""
        keys = branches.select("forgotten", F.explode("turns.turn_key").alias("turn_key"))
        own = materialised(keys.where("forgotten").join(keys.where("NOT forgotten"), "turn_key", "left_anti"))
        if not own.isEmpty():
            self._warehouse.change_matching(POSTS, own.select("turn_key"), blank=POST_CONTENT)
        gone = self._warehouse.read(POSTS).where(F.col("source").isNull()).select("post_id")
        near = posts.select("file", F.explode(F.array("post_id", "parent_id")).alias("post_id"))
        self._note_files(near.join(gone, "post_id", "left_semi"))

    def _keep_out(self, dialogues: DataFrame, turns: DataFrame, touched: DataFrame) -> None:
        """What a forgotten dialogue has gained is forgotten with it, even if that was stored as another dialogue."""
        warehouse = self._warehouse
        self._counts["forgotten_dialogues"] = dialogues.where("forgotten").agg(F.sum("readings")).collect()[0][0] or 0
        if turns.isEmpty():
            return
        self._note_files(turns.where(F.col("text").isNotNull()).select("origin.file"))
        stored = warehouse.read(FORGOTTEN)
        # The rows of threads only ever grow. The others are renumbered with their dialogue.
        outdated = stored.where(F.col("text_key").isNotNull()).join(touched, "dialogue_id", "left_semi")
        rows = tombstones(turns).join(
            stored.where(F.col("text_key").isNull()), ["dialogue_id", "turn_key"], "left_anti"
        )
        if not rows.select(stored.columns).exceptAll(outdated.select(stored.columns)).isEmpty():
            warehouse.replace(FORGOTTEN, stored.exceptAll(outdated.select(stored.columns)).unionByName(rows))
        ids = dialogues.where("forgotten").select(
            F.explode(F.array_append("absorbed", F.col("dialogue_id"))).alias("dialogue_id")
        )
        doomed = materialised(warehouse.read(TURNS).join(ids, "dialogue_id", "left_semi"))
        if not doomed.isEmpty():
            erase(self._log, doomed, [], self._settings, also=ids)

    def _note_files(self, rows: DataFrame) -> None:
        files, before = materialised(rows.select("file")), self.files_with_forgotten_turns
        self.files_with_forgotten_turns = files if before is None else before.union(files)

    def _forget_that_they_were_forgotten(self, turns: DataFrame) -> None:
        stored = self._warehouse.read(FORGOTTEN).withColumn("key", F.coalesce("text_key", "turn_key"))
        back = turns.select("dialogue_id", F.explode(F.array("turn_key", text_key(F.col("text")))).alias("key"))
        restored = materialised(
            stored.join(back, ["dialogue_id", "key"], "left_semi").select("dialogue_id", "turn_key")
        )
        self._counts["restored_turns"] = restored.count()
        self._warehouse.change_matching(FORGOTTEN, restored)
