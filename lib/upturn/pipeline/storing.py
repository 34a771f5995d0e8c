"""The second half of ingest: what was read goes into `posts` and `turns`, as additions and as corrections."""

from collections import Counter
from collections.abc import Mapping

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.ingest import format_one
from upturn.ingest.families import reconciled, text_key, tombstones
from upturn.ingest.posts import current_posts
from upturn.ingest.support_accounts import support_accounts, with_inferred_roles
from upturn.ingest.trees import stored_branches, thread_dialogues
from upturn.pipeline.following import follow_corrections, follow_merges
from upturn.pipeline.forget import erase
from upturn.progress import note
from upturn.spark.rows import materialised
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
        self.files_with_forgotten_turns: DataFrame | None = None

    def store(self, read: DataFrame, posts: DataFrame | None) -> DataFrame:
        """Returns the dialogues that were touched, as they now stand."""
        dialogues = read
        if self._counts["posts"] < self._counts["rows"]:
            dialogues = self._reconciled(read)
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
        self._commit_turns(turns.where(~is_forgotten).select(TURNS.columns), touched)
        if self._has_forgotten and self._restore:
            self._forget_that_they_were_forgotten(turns.where(~is_forgotten))
        return dialogues

    def _stored_turns(self) -> DataFrame:
        """Spark cannot compare maps, so within ingest the attributes are JSON."""
        return self._warehouse.read(TURNS).withColumn("attributes", F.to_json("attributes"))

    def _reconciled(self, read: DataFrame) -> DataFrame:
        warehouse = self._warehouse
        if self._has_forgotten:
            old = warehouse.read(FORGOTTEN).where(F.col("origin").isNull() & F.col("text_key").isNull())
            if not old.isEmpty() and not (found := materialised(format_one.recognised(read, old))).isEmpty():
                warehouse.update(FORGOTTEN, found, TURN_ID)
        turns = self._stored_turns() if self._has_turns else None
        return reconciled(read, turns, warehouse.read(FORGOTTEN), self._file_order, self._restore)

    def _branches(self, records: DataFrame) -> DataFrame:
        """Store the posts, and return the branches of the trees that they belong to."""
        warehouse, stored = self._warehouse, self._warehouse.read(POSTS)
        arrival = (stored.agg(F.max("arrival")).collect()[0][0] or 0) + 1
        # A rejected post is never a turn, so its author is of no use.
        speaker = F.when(F.col("text").isNotNull(), F.col("speaker"))
        read = records.withColumns({"arrival": F.lit(arrival), "content_key": F.col("turn_key"), "speaker": speaker})
        posts = materialised(current_posts(read.select(POSTS.columns), stored, self._file_order, self._restore))
        self._counts["repeated_rows"] += self._counts["posts"] - posts.count()

        states = posts.select("turn_key", *_POST_STATE).distinct()
        changed = stored.select(states.columns).join(states, "turn_key", "left_semi").distinct().exceptAll(states)
        if warehouse.exists(POSTS) and not changed.isEmpty():
            warehouse.update(POSTS, materialised(states.join(changed, "turn_key", "left_semi")), ["turn_key"])
        warehouse.append(POSTS, posts.join(warehouse.read(POSTS), ["file", "turn_key"], "left_anti"))

        marks = stored_branches(warehouse.read(TURNS), warehouse.read(FORGOTTEN), self._restore)
        limit = self._settings.ingest.max_dialogue_turns
        branches = materialised(thread_dialogues(warehouse.read(POSTS), posts.select("turn_key"), marks, limit))
        self._counts["dialogues_read"] += branches.count()
        self._count_missing_parents(posts)
        if self._has_forgotten:
            self._posts_of_forgotten_branches(branches, posts)
        return branches

    def _count_missing_parents(self, posts: DataFrame) -> None:
        known = (
            self._warehouse.read(POSTS)
            .select(F.col("post_id").alias("parent_id"), F.lit(True).alias("is_known"))
            .distinct()
        )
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

    def _commit_turns(self, turns: DataFrame, touched: DataFrame) -> None:
        warehouse = self._warehouse
        stored = self._stored_turns()
        turns, touched = self._with_roles(turns, touched, stored)
        old = stored.join(touched, "dialogue_id", "left_semi").select(*TURN_ID, F.struct(*TURNS.columns).alias("old"))
        both = turns.select(*TURN_ID, F.struct(*TURNS.columns).alias("new")).join(old, TURN_ID, "full")
        was_stored = F.max(F.col("old").isNotNull()).over(Window.partitionBy("dialogue_id"))
        changes = both.withColumn("was_stored", was_stored).where(~F.col("new").eqNullSafe(F.col("old")))
        changes = materialised(changes)

        is_added = F.col("old").isNull()
        reads_differently = ~is_added & ~F.struct("new.speaker", "new.text").eqNullSafe(
            F.struct("old.speaker", "old.text")
        )
        by_dialogue = changes.groupBy("dialogue_id", "was_stored").agg(
            F.count_if(is_added).alias("added"),
            F.count_if(~is_added).alias("rewritten"),
            F.count_if(F.col("new").isNotNull()).alias("kept"),
            F.count_if(
                reads_differently | ~F.col("new.given_label").eqNullSafe(F.col("old.given_label")) & ~is_added
            ).alias("corrected"),
            F.count_if(~is_added & ~F.col("new.role").eqNullSafe(F.col("old.role")) & F.col("new").isNotNull()).alias(
                "roles"
            ),
        )
        totals = by_dialogue.agg(
            F.count_if(~F.col("was_stored")).alias("new_dialogues"),
            F.count_if(F.col("was_stored") & (F.col("added") > 0)).alias("extended_dialogues"),
            F.count_if((F.col("added") == 0) & (F.col("corrected") > 0) & (F.col("kept") > 0)).alias(
                "corrected_dialogues"
            ),
            F.sum("added").alias("new_turns"),
            F.sum("roles").alias("changed_roles"),
            F.sum("rewritten").alias("rewritten"),
        )
        counts = {name: count or 0 for name, count in totals.collect()[0].asDict().items()}
        rewritten = counts.pop("rewritten")
        self._counts.update(counts)
        accounted = sum(self._counts[f"{kind}_dialogues"] for kind in ("new", "extended", "corrected", "forgotten"))
        self._counts["duplicate_dialogues"] = max(self._counts["dialogues_read"] - accounted, 0)

        if rewritten:
            follow_corrections(warehouse, changes.where(reads_differently).select(TURN_ID))
            row = F.coalesce("new", "old").alias("row")
            warehouse.apply(
                TURNS,
                _as_stored(changes.select(row, F.col("new").isNull().alias("gone")).select("row.*", "gone")),
                TURN_ID,
            )
        elif counts["new_turns"] or not self._has_turns:
            warehouse.append(TURNS, _as_stored(changes.select("new.*")))

    def _with_roles(self, turns: DataFrame, touched: DataFrame, stored: DataFrame) -> tuple[DataFrame, DataFrame]:
        """Infer the roles that the input left open. An account that is found now was one in earlier files too."""
        unknown = F.col("origin.role_unknown")
        is_alone = F.count("*").over(Window.partitionBy("dialogue_id")) == 1
        summary = (
            turns.withColumn("is_alone", is_alone)
            .agg(F.count_if(unknown), F.count_if(F.col("role") == "assistant"), F.count("*"), F.count_if("is_alone"))
            .collect()[0]
        )
        open_turns, assistants, total, self._counts["one_turn_dialogues"] = summary
        accounts = []
        if open_turns:
            earlier = stored.where(unknown).join(touched, "dialogue_id", "left_anti")
            found = materialised(support_accounts(turns.where(unknown).unionByName(earlier)))
            accounts = found.orderBy(F.desc("people"), "speaker").limit(4).collect()
            if accounts or not earlier.where(F.col("role").isNotNull()).isEmpty():
                turns = with_inferred_roles(turns.unionByName(earlier), found)
                touched = touched.union(earlier.select("dialogue_id"))
        if assistants:
            note(
                f"Roles: the input marks {assistants:,} of {total:,} turns as an assistant's. Only users' moods count."
            )
        if accounts:
            names = ", ".join(row.speaker for row in accounts[:3]) + ", ..." * (len(accounts) > 3)
            note(
                f"Roles: accounts that answer many different people are taken as assistants: {names}. "
                "ingest.assistants=none undoes that."
            )
        elif total and not assistants:
            note("Roles: none found, so everyone's mood counts. If some speakers are helpers, set ingest.assistants.")
        return turns, touched


def _as_stored(turns: DataFrame) -> DataFrame:
    return turns.withColumn("attributes", F.from_json("attributes", "map<string,string>"))
