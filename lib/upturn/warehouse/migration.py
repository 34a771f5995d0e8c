"""Bringing a warehouse that an earlier release wrote to today's format."""

from upturn.progress import progress
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import RUNS, TABLES, TURNS


def migrate(warehouse: Warehouse) -> None:
    """Safe to kill: every table reads in either format, and the next command does the rest.

    `turns` goes first, which shuts earlier releases out. `runs` goes last, and so marks the work as done.
    """
    if not warehouse.is_outdated(RUNS):
        return
    in_order = [TURNS, *(table for table in TABLES.values() if table not in (TURNS, RUNS)), RUNS]
    outdated = [table for table in in_order if warehouse.is_outdated(table)]
    with progress("Upgrading the tables' format", len(outdated)) as advance:
        for table in outdated:
            warehouse.upgrade(table)
            advance(1)
