"""The review commands: draw a sample of exchanges, and store the verdicts on it."""

import getpass
from datetime import UTC, datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.exchanges.llm_review import read_verdict, review_request, review_task
from upturn.exchanges.review_file import QUESTION, Verdict, read_review, write_review
from upturn.exchanges.sampling import draw
from upturn.llm.endpoint import REQUEST_SCHEMA, Endpoint
from upturn.llm.spark.asking import Asker, answers
from upturn.llm.spark.privacy import known_names, with_speakers
from upturn.locations import Location
from upturn.pipeline.judging import LLM_REVIEWER
from upturn.pipeline.transitions import require_exchanges
from upturn.progress import note
from upturn.spark.files import Folder
from upturn.spark.rows import extend_rows, materialised
from upturn.text.names import mask_people
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.tables import EXCHANGES, REVIEWS, TURNS

_TEXTS = ["before_text", "reply_text", "after_text"]


def review(log: RunLog, destination: str, settings: Settings, endpoint: Endpoint | None) -> StageRun:
    """With an endpoint, its model fills in the verdicts."""
    warehouse, file = log.warehouse, Location.parse(destination)
    recorded = {"destination": destination, "review": settings.review.model_dump()}
    with log.stage("review", recorded, reads=[EXCHANGES], writes=[]) as run:
        require_exchanges(log)
        folder = Folder.at(warehouse.spark, file.parent)
        if file.name in folder.names():
            raise UpturnError(f"{destination} exists, and may hold someone's verdicts. Name another file.")
        drawn = draw(warehouse.read(EXCHANGES), settings.review.exchanges, settings.review.seed)
        # The keys are hashes, so this is a random order, and a file that is half filled in is a sample too.
        by_lot = with_speakers(materialised(drawn), warehouse.read(TURNS)).orderBy("exchange_key")
        rows = [row.asDict(recursive=True) for row in by_lot.collect()]
        if not rows:
            raise UpturnError(f"{warehouse.name} has no exchange that is still to be reviewed.")
        rows = [row | {name: mask_people(row[name], known_names(row["speakers"])) for name in _TEXTS} for row in rows]
        if endpoint:
            found = _ask(log, run, warehouse.frame(EXCHANGES, rows), settings, endpoint)
            rows = [row | found.get(row["exchange_key"], {}) for row in rows]
        folder.write(file.name, write_review(rows))
        run.counts["exchanges"] = len(rows)
    note(f"{'' if endpoint else QUESTION + ' '}Then run `upturn load-review {destination}`.")
    return run


def _ask(
    log: RunLog, run: StageRun, sample: DataFrame, settings: Settings, endpoint: Endpoint
) -> dict[str, dict[str, str]]:
    task, shown = (
        review_task(settings.review),
        sample.select("exchange_key", *_TEXTS, F.col("dialogue_id").alias("subject")),
    )
    requests = materialised(
        extend_rows(shown, _TEXTS, lambda *texts: [review_request(endpoint, task, *texts)], REQUEST_SCHEMA)
    )
    Asker(log, endpoint).ask(requests, task, run)
    replies = requests.join(answers(log.warehouse), "request_key", "inner").select("exchange_key", "reply").collect()
    return {key: {"verdict": read_verdict(reply), "reviewer": LLM_REVIEWER + endpoint.model} for key, reply in replies}


def load_review(log: RunLog, source: str, reviewer: str | None, encoding: str) -> StageRun:
    """A reviewer's new verdict on an exchange takes the place of their earlier one."""
    warehouse = log.warehouse
    with log.stage("load_review", {"file": source}, reads=[EXCHANGES], writes=[REVIEWS]) as run:
        found = _read(log, source, encoding)
        if not (filled := [row for row in found if row.verdict]):
            raise UpturnError(f"{source} has no verdicts yet. {QUESTION}")
        now = datetime.now(UTC)
        named = [
            row._asdict() | {"reviewer": row.reviewer or reviewer or getpass.getuser(), "loaded_at": now}
            for row in filled
        ]
        dialogues = warehouse.read(EXCHANGES).groupBy("exchange_key").agg(F.min("dialogue_id").alias("dialogue_id"))
        rows = materialised(
            warehouse.frame(REVIEWS, named).drop("dialogue_id").join(dialogues, "exchange_key", "inner")
        )
        if not (count := rows.count()):
            raise UpturnError(
                f"No id in {source} is that of an exchange in {warehouse.name}. Is it another warehouse's file?"
            )
        earlier = warehouse.read(REVIEWS).join(rows, ["exchange_key", "reviewer"], "left_anti")
        warehouse.replace(REVIEWS, earlier.unionByName(rows).coalesce(1))
        run.counts = {"verdicts": count, "blank": len(found) - len(filled), "unknown_ids": len(filled) - count}
    if run.counts["blank"]:
        note(f"{run.counts['blank']:,} rows of {source} have no verdict yet. Load it again when they do.")
    if run.counts["unknown_ids"]:
        note(f"{run.counts['unknown_ids']:,} verdicts were left out: their exchanges have been corrected or forgotten.")
    return run


def _read(log: RunLog, source: str, encoding: str) -> list[Verdict]:
    file = Location.parse(source)
    folder = Folder.at(log.warehouse.spark, file.parent)
    if file.name not in folder.names() or (file.path and file.path.is_dir()):
        raise UpturnError(f"There is no such file: {source}")
    return read_review(folder.read(file.name), source, encoding)
