"""The export stage: pinned table versions to a folder of training files."""

import json
import re

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Export, Settings
from upturn.errors import UpturnError, first_line
from upturn.export import candidates, filters, layouts
from upturn.export.card import dataset_card, dropped_by_reason
from upturn.export.splits import SPLITS
from upturn.export.writing import Destination
from upturn.pipeline.label import require_turns, score_missing, stored_scores
from upturn.pipeline.transitions import require_current_corpus, require_exchanges
from upturn.progress import note, working
from upturn.sentiment import labelling
from upturn.sentiment.mapper import EmojiMapper
from upturn.sentiment.offence import offence_model
from upturn.sentiment.udfs import for_workers
from upturn.spark.rows import materialised
from upturn.warehouse.definitions import Table
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.tables import EXCHANGES, EXPANSIONS, EXPORT_DROPPED, PT_DIALOGUES, RANKINGS, TURNS


def export(log: RunLog, destination: str, settings: Settings) -> StageRun:
    warehouse, chosen = log.warehouse, settings.export
    recorded = {"destination": destination, "export": chosen.model_dump()}
    with log.stage("export", recorded, reads=(reads := _tables_needed(log, chosen)), writes=[]) as run:
        folder = Destination(warehouse.spark, destination)
        run.tables_read |= {name: number for name, number in chosen.versions.items() if name in run.tables_read}
        pinned = {table.name: warehouse.read_version(table, run.tables_read[table.name]) for table in reads}
        pinned.setdefault(EXCHANGES.name, warehouse.frame(EXCHANGES, []))
        with working("Choosing examples"):
            rows = filters.numbered(candidates.candidates(_dialogues(pinned, chosen), pinned["turns"], chosen))
            rows = filters.without_copies(rows, chosen)
        if chosen.max_offence < 1:
            rows = filters.drop(rows, _offensive(log, run, filters.kept(rows), settings), "offensive")
        with working("Exporting"):
            rows = filters.without_lookalikes(rows, chosen)
            if chosen.top:
                rows = filters.only_the_best(rows, chosen.top)
            _write(
                log,
                run,
                layouts.with_attributes(rows, pinned["exchanges"], chosen.keep) if chosen.keep else rows,
                folder,
                chosen,
            )
            if log.is_held:
                _store_dropped(log, rows, destination)
    return run


def _tables_needed(log: RunLog, settings: Export) -> list[Table]:
    warehouse, needs_exchanges = log.warehouse, settings.kind == "preferences" or settings.where or settings.top
    require_turns(warehouse)
    if settings.kind == "preferences" and (settings.sources or settings.expansions or not settings.pt):
        raise UpturnError("Preferences come from rises and falls alone. Leave out export.pt, .sources and .expansions.")
    if not (settings.pt or settings.sources or settings.expansions):
        raise UpturnError("export.pt is off, and neither export.sources nor export.expansions is set.")
    if settings.pt and "pt_dialogues" not in settings.versions:
        (require_exchanges if needs_exchanges else require_current_corpus)(log)
    if settings.expansions and not warehouse.exists(RANKINGS):
        raise UpturnError("export.expansions needs ranked expansions. Run `upturn expand` and `upturn rank` first.")
    has_exchanges = settings.pt and warehouse.exists(EXCHANGES)
    return [
        TURNS,
        *[PT_DIALOGUES] * settings.pt,
        *[EXCHANGES] * has_exchanges,
        *[EXPANSIONS, RANKINGS] * settings.expansions,
    ]


def _dialogues(tables: dict[str, DataFrame], settings: Export) -> list[DataFrame]:
    turns, parts = tables["turns"], []
    if settings.pt:
        parts.append(candidates.from_replies(turns, _replies(tables, settings)))
    if settings.sources:
        known = {row.source for row in turns.select("source").distinct().collect()}
        if unknown := set(settings.sources) - known:
            raise UpturnError(f"There is no source {min(unknown)!r}. The sources are: {', '.join(sorted(known)[:20])}.")
        whole = candidates.from_sources(turns, settings.sources)
        parts.append(whole.join(tables["pt_dialogues"], "dialogue_id", "left_anti") if parts else whole)
    if settings.expansions:
        parts.append(candidates.from_expansions(tables["expansions"], tables["rankings"], turns, settings))
    return parts


def _replies(tables: dict[str, DataFrame], settings: Export) -> DataFrame:
    exchanges = tables["exchanges"]
    if settings.top and exchanges.where(F.col("p_rise").isNotNull()).isEmpty():
        raise UpturnError("export.top goes by p_rise, which only transitions.rule=judged gives.")
    try:
        wanted = exchanges.where(settings.where or "true").select(
            "dialogue_id", "reply_turn", F.lit(True).alias("is_wanted")
        )
    except PySparkException as error:
        raise UpturnError(
            f"export.where must be a condition on the columns of `exchanges`: {first_line(error)}"
        ) from None
    place = ["dialogue_id", "reply_turn"]
    if settings.kind == "preferences":
        found = exchanges.where("outcome IN ('rise', 'fall')").select(
            *place, (F.col("outcome") == "rise").alias("label")
        )
    else:
        turns = tables["pt_dialogues"].select("dialogue_id", F.inline("turns")).where("brought_rise")
        found = turns.select("dialogue_id", F.col("turn_index").alias("reply_turn"), F.lit(True).alias("label"))
    scored = found.join(exchanges.select(*place, "p_rise", "p_fall"), place, "left").join(wanted, place, "left")
    strength = F.when(F.col("label"), F.col("p_rise")).otherwise(F.col("p_fall"))
    return scored.withColumns({"strength": strength, "is_wanted": F.coalesce("is_wanted", F.lit(not settings.where))})


def _offensive(log: RunLog, run: StageRun, rows: DataFrame, settings: Settings) -> DataFrame:
    warehouse = log.warehouse
    try:
        model, how = offence_model(settings.export, settings.sentiment)
    except UpturnError as error:
        raise UpturnError(f"{error} To export with no check for offence, set export.max_offence=1.") from None
    read = materialised(labelling.read_texts(rows.select("row", F.explode("said").alias("text")), EmojiMapper({})))
    if log.is_held:
        run.counts["texts_checked"] = score_missing(warehouse, read, model, how, [model.key])
    scores = stored_scores(warehouse, model.key)
    if not log.is_held:
        missing = labelling.score(
            labelling.unscored(read, scores), for_workers(warehouse.spark, model, how), how, [model.key]
        )
        scores = scores.unionByName(missing.drop("model_key"))
    return read.join(scores.where(F.col("p_negative") > settings.export.max_offence), "text_key", "left_semi")


def _write(log: RunLog, run: StageRun, rows: DataFrame, folder: Destination, settings: Export) -> None:
    totals = rows.groupBy("split", "origin", "source", "dropped").agg(
        F.count("*").alias("rows"), F.sum(F.size("messages")).alias("messages")
    )
    counts = [row.asDict() for row in totals.collect()]
    sizes = {
        split: sum(row["rows"] for row in counts if row["split"] == split and not row["dropped"]) for split in SPLITS
    }
    dropped = dropped_by_reason(counts)
    run.counts = (
        sizes | {"dropped_" + re.sub(r"\W+", "_", reason): count for reason, count in dropped.items()} | run.counts
    )
    if not sizes["train"]:
        why = ", ".join(f"{reason} {count:,}" for reason, count in dropped.items())
        cause = f"These were left out: {why}." if why else "No conversation was selected. See export.sources."
        raise UpturnError(f"There is nothing to train on. {cause}")
    files: dict[tuple[str, str], DataFrame] = {}
    for name, dataset in layouts.datasets(filters.kept(rows), settings).items():
        by_split = sizes if name == layouts.DEFAULT else dict(map(tuple, dataset.groupBy("split").count().collect()))
        files |= {(name, split): dataset.where(F.col("split") == split) for split in SPLITS if by_split.get(split)}
        if name != layouts.DEFAULT:
            run.counts[name] = sum(by_split.values())
    for split in (split for split in SPLITS if not sizes[split]):
        note(f"No row fell in the {split} split, so it has no files.")
    stages = {name: json.loads(last.settings) for name in ("label", "transitions") if (last := log.last(name))}
    folder.write(files, dataset_card(counts, files, settings, run.tables_read, stages))


def _store_dropped(log: RunLog, rows: DataFrame, destination: str) -> None:
    last_reply = F.try_element_at(F.filter("messages", lambda message: message["role"] == "assistant"), F.lit(-1))
    columns = {"destination": F.lit(destination), "reason": F.col("dropped"), "reply": last_reply["content"]}
    new = rows.where(F.col("dropped").isNotNull()).withColumns(columns).select(EXPORT_DROPPED.columns)
    log.warehouse.replace(
        EXPORT_DROPPED, log.warehouse.read(EXPORT_DROPPED).where(F.col("destination") != destination).union(new)
    )
