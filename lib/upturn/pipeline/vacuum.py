"""Purge the tables' history."""

from upturn.progress import progress
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.tables import TABLES


def vacuum(log: RunLog, retain_hours: float) -> StageRun:
    with log.stage("vacuum", {"retain_hours": retain_hours}, reads=[], writes=[]) as run:
        tables = [table for table in TABLES.values() if log.warehouse.exists(table)]
        with progress("Vacuuming tables", len(tables)) as advance:
            for table in tables:
                log.warehouse.vacuum(table, retain_hours)
                advance(1)
        run.counts = {"tables": len(tables)}
    return run
