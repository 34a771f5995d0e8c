"""Load the files of `upturn evaluate` into the warehouse."""

import json
from pathlib import Path

from pyspark.sql import functions as F

from upturn.errors import UpturnError, first_line
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.tables import CHATBOT_REPLIES, CHATBOT_SCORES


def load_evaluation(log: RunLog, folder: Path) -> StageRun:
    """An evaluation takes the place of an earlier one from a folder of the same name."""
    name, warehouse = folder.resolve().name, log.warehouse
    files = {CHATBOT_REPLIES: "replies", CHATBOT_SCORES: "scores"}
    with log.stage("load_evaluation", {"evaluation": name}, reads=[], writes=list(files)) as run:
        try:
            rows = {
                table: [
                    json.loads(line) | {"evaluation": name}
                    for line in (folder / f"{file}.jsonl").read_bytes().splitlines()
                ]
                for table, file in files.items()
            }
        except (OSError, ValueError) as error:
            raise UpturnError(f"{folder} is not the output of `upturn evaluate`: {first_line(error)}") from None
        for table, new in rows.items():
            others = warehouse.read(table).where(F.col("evaluation") != name)
            warehouse.replace(table, others.union(warehouse.frame(table, new)))
            run.counts[files[table]] = len(new)
    return run
