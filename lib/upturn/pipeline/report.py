"""The report stage: the tables to one HTML page."""

from functools import partial
from pathlib import PurePosixPath

from upturn.config import Settings
from upturn.exchanges.sampling import Accuracy, accuracy, cells
from upturn.locations import Location
from upturn.pipeline.sql import query
from upturn.pipeline.transitions import last_settings, require_current_corpus
from upturn.progress import working
from upturn.report.facts import Facts
from upturn.report.page import render
from upturn.spark.files import Folder
from upturn.warehouse.runs import RunLog
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import EXCHANGES, REVIEWS, TABLES

REPORT_FILE = "report.html"


def default_report(warehouse: Warehouse) -> str:
    return REPORT_FILE if warehouse.schema else f"{warehouse.name.rstrip('/')}/{REPORT_FILE}"


def report(log: RunLog, destination: str) -> Facts:
    warehouse = log.warehouse
    with log.stage("report", {"destination": destination}, reads=[], writes=[]), working("Writing the report"):
        require_current_corpus(log)
        facts = Facts.gather(
            partial(query, warehouse), lambda name: warehouse.exists(TABLES[name]), review_accuracy(log)
        )
        page = render(facts, PurePosixPath(warehouse.name).name)
        file = Location.parse(destination)
        Folder.at(warehouse.spark, file.parent).write(file.name, page.encode())
    return facts


def review_accuracy(log: RunLog) -> Accuracy | None:
    warehouse = log.warehouse
    if not (warehouse.exists(REVIEWS) and warehouse.exists(EXCHANGES)):
        return None
    threshold = last_settings(log, Settings()).transitions.min_p_rise
    return accuracy(
        [row.asDict() for row in cells(warehouse.read(EXCHANGES), warehouse.read(REVIEWS), threshold).collect()]
    )
