"""The ingest stage: files to `turns` and `rejects`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Ingest
from upturn.errors import UpturnError
from upturn.ingest import increments
from upturn.ingest.dialogues import DIALOGUE_SCHEMA, build_dialogues
from upturn.ingest.records import RECORD_SCHEMA, InputFile, read_records
from upturn.ingest.sources import Source, find_sources, read_lines
from upturn.ingest.trees import thread_dialogues
from upturn.progress import note, working
from upturn.spark.rows import map_rows, materialised
from upturn.text.sample import SAMPLE
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import FORGOTTEN, INPUT_FILES, POSTS, REJECTS, TURN_ID, TURNS


def ingest(log: RunLog, inputs: Sequence[str], settings: Ingest, *, restore: bool = False) -> StageRun:
    warehouse = log.warehouse
    recorded = {"inputs": list(inputs), "ingest": settings.model_dump()}
    with log.stage("ingest", recorded, reads=[], writes=[TURNS]) as run:
        sources = find_sources(warehouse.spark, inputs, settings)
        # An input folder may hold the warehouse itself.
        sources = [source for source in sources if source.file.is_table or not warehouse.holds(source.uri)]
        unread = _unread(warehouse, sources, restore)
        run.counts = {"files": len(unread), "unchanged_files": len(sources) - len(unread)}
        if not unread:
            run.status = "unchanged"
            return run
        with working(f"Reading {len(unread):,} file{'s' * (len(unread) > 1)}"), ExitStack() as held:
            batch = _Batch(warehouse, unread, settings, restore, held)
            batch.commit()
            run.counts |= batch.counts
    return run


def _unread(warehouse: Warehouse, sources: list[Source], restore: bool) -> list[Source]:
    """The sources that are new or changed. The ledger grows with the number of files, not with their size."""
    ledger = warehouse.read(INPUT_FILES).select("file_key", "source").collect() if warehouse.exists(INPUT_FILES) else []
    held = {row.source for row in ledger if row.source} | {source.file.source for source in sources}
    if SAMPLE.stem in held and len(held) > 1:
        raise UpturnError(f"The bundled sample and your own data cannot share {warehouse.name}. Use another warehouse.")
    if restore:
        return sources
    live = {row.file_key for row in ledger if row.source}
    forgotten = {row.file_key for row in ledger} - live
    if skipped := [source.file.path for source in sources if source.ledger_key in forgotten]:
        note(f"Left out as forgotten: {len(skipped):,} file(s), such as {skipped[0]}. --restore brings them back.")
    return [source for source in sources if source.ledger_key not in live | forgotten]


class _Batch:
    """The files of one ingest. Everything is read and checked before the first commit."""

    def __init__(
        self, warehouse: Warehouse, sources: list[Source], settings: Ingest, restore: bool, held: ExitStack
    ) -> None:
        self.warehouse, self.sources, self.settings, self.restore = warehouse, sources, settings, restore
        self.files: Mapping[int, InputFile] = {source.id: source.file for source in sources}
        self.counts: Counter[str] = Counter()
        self._held = held
        names = [{"file": key, "source": file.source, "path": file.path} for key, file in self.files.items()]
        self._names = F.broadcast(warehouse.spark.createDataFrame(pa.Table.from_pylist(names)))

    def commit(self) -> None:
        """Each commit is safe to repeat, and the ledger's comes last, so a rerun finishes what a crash left."""
        lines = read_lines(self.warehouse.spark, self.sources, self.settings)
        records = self._keep(
            map_rows(lines, partial(read_records, files=self.files, settings=self.settings), RECORD_SCHEMA)
        )
        dialogues = self._keep(self._dialogues(records))
        rejects = self._checked_rejects(records, dialogues)

        found = [increments.number_copies(dialogues.where(F.col("dialogue_id").isNotNull()))]
        if self.counts["posts"]:
            found.append(self._commit_posts(records))
        self._commit_turns(reduce(DataFrame.unionByName, found))
        self._commit_rejects(rejects)
        ledger = [
            {
                "file_key": source.ledger_key,
                "source": source.file.source,
                "path": source.file.path,
                "bytes": source.size,
            }
            for source in self.sources
            if source.ledger_key
        ]
        if ledger:
            self.warehouse.append(INPUT_FILES, self.warehouse.frame(INPUT_FILES, ledger))

    def _keep(self, frame: DataFrame) -> DataFrame:
        self._held.callback(frame.unpersist)
        return frame.persist()

    def _dialogues(self, records: DataFrame) -> DataFrame:
        unplaced = F.col("dialogue").isNull() & F.col("post_id").isNull()
        by_file = records.groupBy("file").agg(
            F.count("*").alias("rows"), F.count("post_id").alias("posts"), F.count_if(unplaced).alias("lost")
        )
        lost: Counter[int] = Counter()
        for row in by_file.collect():
            self.counts.update(rows=row.rows, posts=row.posts)
            lost[self.files[row.file].scope] += row.lost
        if not self.counts["rows"] and not self.warehouse.exists(TURNS):
            raise UpturnError(f"There are no dialogues in {self.sources[0].file.path}.")

        turns = records.where(F.col("dialogue").isNotNull()).repartition("scope", "dialogue")
        together = turns.sortWithinPartitions("scope", "dialogue", "file", "place")
        build = partial(build_dialogues, files=self.files, lost=lost, settings=self.settings)
        return map_rows(together, build, DIALOGUE_SCHEMA)

    def _checked_rejects(self, records: DataFrame, dialogues: DataFrame) -> DataFrame:
        outside = records.where(F.col("dialogue").isNull() & F.col("reason").isNotNull())
        rejects = dialogues.select(F.inline("rejects"), "dialogue_id").unionByName(
            outside.select("file", "line", "reason", "raw"), allowMissingColumns=True
        )
        location = F.concat_ws(":", "path", "line").alias("location")
        named = rejects.join(self._names, "file", "inner").select("source", location, "reason", "raw", "dialogue_id")
        totals = dialogues.agg(F.sum("repeated_rows"), F.count("dialogue_id")).crossJoin(rejects.agg(F.count("*")))
        repeated, whole, rejected = totals.collect()[0]
        self.counts.update(repeated_rows=repeated or 0, dialogues_read=whole, rejects=rejected)

        if rejected > self.settings.max_reject_share * self.counts["rows"]:
            by_reason = named.groupBy("reason").agg(F.count("*").alias("n"), F.min("location").alias("location"))
            worst = by_reason.orderBy(F.desc("n")).collect()[0]
            raise UpturnError(
                f"{rejected:,} of {self.counts['rows']:,} rows would be rejected, which is more than "
                f"ingest.max_reject_share ({self.settings.max_reject_share}), so nothing was stored. "
                f'The commonest reason is "{worst.reason}", as at {worst.location}.'
            )
        return named

    def _blocked(self) -> DataFrame | None:
        """The forgotten turns that must stay out. One that a stored branch shares is not among them."""
        if self.restore or not self.warehouse.exists(FORGOTTEN):
            return None
        return self.warehouse.read(FORGOTTEN).join(self.warehouse.read(TURNS), "turn_key", "left_anti")

    def _commit_posts(self, records: DataFrame) -> DataFrame:
        """Store the posts, and return the branches of the trees that they belong to."""
        stored = self.warehouse.read(POSTS)
        arrival = (stored.agg(F.max("arrival")).collect()[0][0] or 0) + 1
        read = records.where(F.col("post_id").isNotNull()).join(self._names, "file", "inner")
        posts = read.withColumn("arrival", F.lit(arrival)).select(stored.columns).distinct()
        self.counts["repeated_rows"] += self.counts["posts"] - posts.count()
        if blocked := self._blocked():
            posts = posts.join(blocked, "turn_key", "left_anti")
        known = stored.where(F.col("source").isNotNull())
        self.warehouse.append(POSTS, posts.join(known, ["file", "turn_key"], "left_anti"))

        branches = thread_dialogues(
            self.warehouse.read(POSTS), posts.select("turn_key"), self.settings.max_dialogue_turns
        )
        branches = self._keep(branches.select("dialogue_id", "original_id", "turns"))
        self.counts["dialogues_read"] += branches.count()
        return branches

    def _commit_turns(self, dialogues: DataFrame) -> None:
        warehouse = self.warehouse
        dialogues = increments.distinct_dialogues(dialogues)
        if self.restore and warehouse.exists(FORGOTTEN):
            restored = increments.restored_turns(dialogues, warehouse.read(FORGOTTEN)).transform(materialised)
            self.counts["restored_turns"] = restored.count()
            warehouse.append(TURNS, restored.join(warehouse.read(TURNS), TURN_ID, "left_anti"))
            warehouse.change_matching(FORGOTTEN, restored.select(TURN_ID))
        if blocked := self._blocked():
            allowed = increments.without_forgotten(self._keep(dialogues), blocked)
            self.counts["forgotten_dialogues"] = dialogues.count() - allowed.count()
            dialogues = allowed

        added = self._keep(increments.new_turns(dialogues, warehouse.read(TURNS) if warehouse.exists(TURNS) else None))
        by_dialogue = added.groupBy("dialogue_id", "extends").count()
        for row in by_dialogue.groupBy("extends").agg(F.count("*").alias("n"), F.sum("count").alias("turns")).collect():
            self.counts.update(
                {"extended_dialogues" if row.extends else "new_dialogues": row.n, "new_turns": row.turns}
            )
        accounted = sum(self.counts[name] for name in ("new_dialogues", "extended_dialogues", "forgotten_dialogues"))
        self.counts["duplicate_dialogues"] = self.counts["dialogues_read"] - accounted
        if self.counts["new_turns"] or not warehouse.exists(TURNS):
            warehouse.append(TURNS, added)

    def _commit_rejects(self, rejects: DataFrame) -> None:
        if not self.counts["rejects"]:
            self.warehouse.ensure(REJECTS)
            return
        if blocked := self._blocked():
            rejects = rejects.join(blocked, "dialogue_id", "left_anti")
        new = rejects.join(self.warehouse.read(REJECTS), ["location", "reason", "raw"], "left_anti")
        if not new.isEmpty():
            self.warehouse.append(REJECTS, new)
