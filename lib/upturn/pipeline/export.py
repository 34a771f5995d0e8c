"""The export stage: pinned table versions to a folder of training files."""

import json
import tempfile
from functools import reduce
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Export
from upturn.errors import UpturnError
from upturn.export import conversations
from upturn.export.dataset import CARD_MARK, SPLITS, dataset_card, write_split
from upturn.locations import Location
from upturn.pipeline.label import require_turns
from upturn.pipeline.transitions import require_current_corpus
from upturn.progress import note, working
from upturn.spark.files import Folder
from upturn.spark.rows import materialised
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.tables import EXPANSIONS, PT_DIALOGUES, RANKINGS, TURNS

_FILES = ["README.md", *(f"{split}.{kind}" for split in SPLITS for kind in ("jsonl", "parquet"))]


def export(log: RunLog, destination: str, settings: Export) -> StageRun:
    reads = [TURNS, *[PT_DIALOGUES] * settings.pt, *[EXPANSIONS, RANKINGS] * settings.expansions]
    recorded = {"destination": destination, "export": settings.model_dump()}
    with log.stage("export", recorded, reads=reads, writes=[]) as run, working("Exporting"):
        folder = Folder.at(log.warehouse.spark, Location.parse(destination))
        taken = set(folder.names()) & set(_FILES)
        if taken and not ("README.md" in taken and CARD_MARK.encode() in folder.read("README.md")):
            raise UpturnError(f"{destination} holds files that an export would overwrite. Name another folder.")
        require_turns(log.warehouse)
        if settings.pt and "pt_dialogues" not in settings.versions:
            require_current_corpus(log)
        if settings.expansions and not log.warehouse.exists(RANKINGS):
            raise UpturnError("export.expansions needs ranked expansions. Run `upturn expand` and `upturn rank` first.")
        run.tables_read |= {name: number for name, number in settings.versions.items() if name in run.tables_read}
        pinned = {table.name: log.warehouse.read_version(table, run.tables_read[table.name]) for table in reads}

        rows = materialised(conversations.conversations(_dialogues(pinned, settings), pinned["turns"], settings))
        totals = rows.groupBy("split", "origin", "source").agg(
            F.count("*").alias("conversations"), F.sum("turns").alias("turns")
        )
        counts = [row.asDict() for row in totals.collect()]
        run.counts = {split: sum(row["conversations"] for row in counts if row["split"] == split) for split in SPLITS}
        if not run.counts["train"]:
            raise UpturnError("There is nothing to train on: no conversation was selected. See export.sources.")

        stages = {name: json.loads(last.settings) for name in ("label", "transitions") if (last := log.last(name))}
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "README.md").write_text(dataset_card(counts, settings, run.tables_read, stages), "utf-8")
            for split in SPLITS:
                if not run.counts[split]:
                    note(f"No conversation fell in the {split} split, so it has no files.")
                    continue
                # Ordered by hash, the files are shuffled, and the same every time.
                lines = rows.where(F.col("split") == split).orderBy("key").select("line")
                write_split(Path(scratch), split, (row.line for row in lines.toLocalIterator()))
            _publish(Path(scratch), folder)
    return run


def _dialogues(tables: dict[str, DataFrame], settings: Export) -> DataFrame:
    parts = []
    if settings.pt:
        parts.append(conversations.from_pt(tables["pt_dialogues"]))
    if settings.sources:
        known = {row.source for row in tables["turns"].select("source").distinct().collect()}
        if unknown := set(settings.sources) - known:
            raise UpturnError(f"There is no source {min(unknown)!r}. The sources are: {', '.join(sorted(known)[:20])}.")
        whole = conversations.from_sources(tables["turns"], settings.sources)
        parts.append(whole.join(parts[0], "dialogue_id", "left_anti") if parts else whole)
    if settings.expansions:
        parts.append(conversations.from_expansions(tables["expansions"], tables["rankings"], settings))
    if not parts:
        raise UpturnError("export.pt is off, and neither export.sources nor export.expansions is set.")
    return reduce(DataFrame.unionByName, parts)


def _publish(scratch: Path, folder: Folder) -> None:
    """An earlier export's files all go first, so that two exports' splits are never mixed."""
    folder.delete(_FILES[1:])
    for file in sorted(scratch.iterdir()):
        folder.upload(file)
