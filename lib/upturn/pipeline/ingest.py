"""The ingest stage: files to `turns` and `rejects`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.ingest.cutting import IS_LOST, with_losses_of_earlier_pieces
from upturn.ingest.dialogues import FileFacts, build_dialogues
from upturn.ingest.records import RECORD_SCHEMA, InputFile, read_records
from upturn.ingest.sources import Source, find_sources, read_lines
from upturn.ingest.times import DAY_FIRST_ADVICE, DateEvidence, is_day_first
from upturn.ingest.turns import DIALOGUE_SCHEMA
from upturn.pipeline.storing import Storing
from upturn.progress import note, working
from upturn.spark.rows import map_rows, materialised
from upturn.text.sample import SAMPLE
from upturn.warehouse.definitions import FORMAT_VERSION
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import INPUT_FILES, REJECTS, TURNS


def ingest(log: RunLog, inputs: Sequence[str], settings: Settings, *, restore: bool = False) -> StageRun:
    warehouse = log.warehouse
    recorded = {"inputs": list(inputs), "ingest": settings.ingest.model_dump()}
    with log.stage("ingest", recorded, reads=[], writes=[TURNS]) as run:
        sources = find_sources(warehouse.spark, inputs, settings.ingest)
        # An input folder may hold the warehouse itself.
        sources = [source for source in sources if source.file.is_table or not warehouse.holds(source.location)]
        unread = _unread(warehouse, sources, restore)
        run.counts = {"files": len(unread), "unchanged_files": len(sources) - len(unread)}
        if not unread:
            run.status = "unchanged"
            return run
        with working(f"Reading {len(unread):,} file{'s' * (len(unread) > 1)}"):
            batch = _Batch(log, unread, settings, restore)
            batch.commit()
            run.counts |= batch.counts
    return run


def _unread(warehouse: Warehouse, sources: list[Source], restore: bool) -> list[Source]:
    """The sources that are new or changed. The ledger grows with the number of files, not with their size."""
    ledger = warehouse.read(INPUT_FILES).drop("path").collect() if warehouse.exists(INPUT_FILES) else []
    held = {row.source for row in ledger if row.source} | {source.file.source for source in sources}
    if SAMPLE.stem in held and len(held) > 1:
        raise UpturnError(f"The bundled sample and your own data cannot share {warehouse.name}. Use another warehouse.")
    if restore:
        return sources
    live = {row.file_key for row in ledger if row.source}
    forgotten = {row.file_key for row in ledger} - live
    # Reading a file of an earlier format again fills in what that format did not keep.
    current = {row.file_key for row in ledger if row.source and row.format_version == FORMAT_VERSION}
    if skipped := [source.file.path for source in sources if forgotten.intersection(source.ledger_keys)]:
        note(f"Left out as forgotten: {len(skipped):,} file(s), such as {skipped[0]}. --restore brings them back.")
    done = current | forgotten
    return [
        replace(source, parts=source.parts and {key: name for key, name in source.parts.items() if key not in done})
        for source in sources
        if not (source.ledger_keys and done.issuperset(source.ledger_keys))
    ]


class _Batch:
    """The files of one ingest. Everything is read and checked before the first commit."""

    def __init__(self, log: RunLog, sources: list[Source], settings: Settings, restore: bool) -> None:
        self.warehouse, self.sources, self.settings = log.warehouse, sources, settings.ingest
        self.files: Mapping[int, InputFile] = {source.id: source.file for source in sources}
        self.counts: Counter[str] = Counter()
        self._lack_ids = False
        self._day_first: dict[int, bool | None] = {}
        oldest_first = sorted(sources, key=lambda source: (source.modified, source.file.path))
        file_order = {source.id: place for place, source in enumerate(oldest_first)}
        self._storing = Storing(log, settings, file_order, restore, self.counts)
        names = [{"file": key, "source": file.source, "path": file.path} for key, file in self.files.items()]
        self._names = F.broadcast(self.warehouse.spark.createDataFrame(pa.Table.from_pylist(names)))

    def commit(self) -> None:
        """Each commit is safe to repeat, and the ledger's comes last, so a rerun finishes what a crash left."""
        lines, cuts = read_lines(self.warehouse.spark, self.sources, self.settings)
        records = materialised(
            map_rows(lines, partial(read_records, files=self.files, cuts=cuts, settings=self.settings), RECORD_SCHEMA)
        )
        read = materialised(self._dialogues(records, cuts))
        self._check_rejects(records, read)

        posts = records.where(F.col("post_id").isNotNull()).join(self._names, "file", "inner")
        posts = posts.withColumn("sent_at", self._sent_at())
        stored = self._storing.store(read, posts if self.counts["posts"] else None, self._lack_ids)
        self._commit_rejects(records, stored)
        ledger = [
            {
                "file_key": key,
                "source": source.file.source,
                "path": source.file.path,
                "bytes": source.size,
                "format_version": FORMAT_VERSION,
            }
            for source in self.sources
            for key in source.ledger_keys
        ]
        if ledger:
            self.warehouse.append(INPUT_FILES, self.warehouse.frame(INPUT_FILES, ledger))

    def _dialogues(self, records: DataFrame, cut_files: Iterable[int]) -> DataFrame:
        is_counter = F.col("original_id").rlike(r"^\D*0*[01]$")
        by_file = records.groupBy("file", "skipped").agg(
            F.count("*").alias("rows"),
            F.count("post_id").alias("posts"),
            F.count_if(F.expr(IS_LOST)).alias("lost"),
            F.count_if(F.col("month_first").isNotNull() & F.col("day_first").isNull()).alias("only_month_first"),
            F.count_if(F.col("month_first").isNull() & F.col("day_first").isNotNull()).alias("only_day_first"),
            F.count_if(F.col("month_first") != F.col("day_first")).alias("either"),
            F.count_if(F.col("dialogue").isNotNull() & F.col("original_id").isNull()).alias("without_id"),
            F.count_if(is_counter).alias("low_ids"),
            F.count_if(F.col("position").try_cast("double") <= 1).alias("low_turns"),
        )
        totals: dict[int, Counter[str]] = {file.scope: Counter() for file in self.files.values()}
        for row in by_file.collect():
            totals[self.files[row.file].scope].update({name: row[name] for name in DateEvidence._fields})
            self._lack_ids |= row.without_id > 0
            if row.skipped:
                self.counts.update(posts=row.posts, rows=row.posts)
                self.counts[f"skipped_{row.skipped.replace(' ', '_')}"] += row.rows
            else:
                self.counts.update(rows=row.rows, posts=row.posts)
                totals[self.files[row.file].scope].update(lost=row.lost, ids=row.low_ids, turns=row.low_turns)
        self._settle_dates(totals)
        if not self.counts["rows"] and not self.warehouse.exists(TURNS):
            raise UpturnError(f"There are no dialogues in {self.sources[0].file.path}.")

        facts = {
            scope: FileFacts(total["lost"], total["ids"] > 0, total["turns"] > 0, self._day_first[scope])
            for scope, total in totals.items()
        }
        for file in cut_files:
            if facts[self.files[file].scope].lost:
                records = with_losses_of_earlier_pieces(records, file)
        turns = records.where(F.col("dialogue").isNotNull()).repartition("scope", "dialogue")
        together = turns.sortWithinPartitions("scope", "dialogue", "file", "place")
        build = partial(build_dialogues, files=self.files, facts=facts, settings=self.settings)
        return map_rows(together, build, DIALOGUE_SCHEMA)

    def _settle_dates(self, totals: Mapping[int, Counter[str]]) -> None:
        evidence = {
            scope: DateEvidence(*(total[name] for name in DateEvidence._fields)) for scope, total in totals.items()
        }
        together = DateEvidence(*map(sum, zip(*evidence.values(), strict=True)))
        for file in self.files.values():
            self._day_first[file.scope] = is_day_first(
                evidence[file.scope], together, self.settings.day_first, file.path
            )
        if unsettled := [file.path for file in self.files.values() if self._day_first[file.scope] is None]:
            note(
                f"The dates in {unsettled[0]} could have the day or the month first, so `sent_at` is left empty. "
                f"{DAY_FIRST_ADVICE}"
            )

    def _sent_at(self) -> Column:
        """`dialogues.sent_at`, for posts."""

        def in_files(day_first: bool | None) -> Column:
            return F.col("file").isin(
                [key for key, file in self.files.items() if self._day_first[file.scope] is day_first]
            )

        is_clear = ~in_files(None) | (F.col("month_first") == F.col("day_first"))
        return F.when(in_files(True), F.col("day_first")).when(is_clear, F.col("month_first"))

    def _rejects(self, records: DataFrame, dialogues: DataFrame) -> DataFrame:
        outside = records.where(F.col("dialogue").isNull() & F.col("reason").isNotNull())
        rejects = dialogues.select(F.inline("rejects"), "dialogue_id", "forgotten").unionByName(
            outside.select("file", "line", "reason", "raw"), allowMissingColumns=True
        )
        return rejects.join(self._names, "file", "inner").withColumn("location", F.concat_ws(":", "path", "line"))

    def _check_rejects(self, records: DataFrame, read: DataFrame) -> None:
        rejects = self._rejects(records, read)
        totals = read.agg(F.sum("repeated_rows"), F.sum("readings")).crossJoin(rejects.agg(F.count("*")))
        repeated, whole, rejected = totals.collect()[0]
        self.counts.update(repeated_rows=repeated or 0, dialogues_read=whole or 0, rejects=rejected)

        if rejected > self.settings.max_reject_share * self.counts["rows"]:
            by_reason = rejects.groupBy("reason").agg(F.count("*").alias("n"), F.min("location").alias("location"))
            worst = by_reason.orderBy(F.desc("n")).collect()[0]
            raise UpturnError(
                f"{rejected:,} of {self.counts['rows']:,} rows would be rejected, which is more than "
                f"ingest.max_reject_share ({self.settings.max_reject_share}), so nothing was stored. "
                f'The commonest reason is "{worst.reason}", as at {worst.location}.'
            )

    def _commit_rejects(self, records: DataFrame, dialogues: DataFrame) -> None:
        """A file's rejects take the place of those from when it was last read, unless their dialogue has left it."""
        warehouse = self.warehouse
        stored = warehouse.read(REJECTS)
        # Of a table, only the new rows were read.
        increments = [source.id for source in self.sources if source.parts]
        paths = self._names.select("path", (~F.col("file").isin(increments)).alias("read_again"))
        touched = dialogues.select("dialogue_id", F.lit(True).alias("touched"))
        marked = stored.withColumn("path", F.regexp_replace("location", r":\d+$", "")).join(paths, "path", "left")
        is_outdated = F.col("read_again") & (F.col("dialogue_id").isNull() | F.col("touched"))
        marked = marked.join(touched, "dialogue_id", "left").withColumn(
            "outdated", F.coalesce(is_outdated, F.lit(False))
        )

        new = self._rejects(records, dialogues).where(F.col("forgotten").eqNullSafe(True) == F.lit(False))
        if (files := self._storing.files_with_forgotten_turns) is not None:
            # A row too broken to name its dialogue may be a forgotten one's.
            at_risk = new.join(files.distinct().withColumn("at_risk", F.lit(True)), "file", "left")
            new = at_risk.withColumn(
                "raw", F.when(F.col("at_risk").isNull() | F.col("dialogue_id").isNotNull(), F.col("raw"))
            )
        new = new.select(stored.columns)
        outdated = marked.where("outdated").select(stored.columns)
        if warehouse.exists(REJECTS) and not outdated.isEmpty():
            if not outdated.exceptAll(new).union(new.exceptAll(outdated)).isEmpty():
                warehouse.replace(REJECTS, marked.where("NOT outdated").select(stored.columns).union(new))
        elif self.counts["rejects"]:
            warehouse.append(REJECTS, new)
        else:
            warehouse.ensure(REJECTS)
