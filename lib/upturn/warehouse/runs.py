"""The run log: what each stage read, wrote and counted, and so whether its tables are still current."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.spark.failures import describe_failure
from upturn.spark.rows import materialised
from upturn.warehouse.definitions import Table
from upturn.warehouse.history import History
from upturn.warehouse.lock import Check, exclusive
from upturn.warehouse.migration import migrate
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import RUNS, TABLES


@dataclass
class StageRun:
    run_id: str
    stage: str
    settings: str
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    finished_at: datetime | None = None
    status: str = "running"
    tables_read: dict[str, int] = field(default_factory=dict)
    tables_written: dict[str, int] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    upturn_version: str = version("upturn")

    def __str__(self) -> str:
        seconds = ((self.finished_at or datetime.now(UTC)) - self.started_at).total_seconds()
        state = {"unchanged": "nothing new", "capped": "stopped at the cap"}.get(self.status, f"{seconds:.0f} s")
        shown = {name: count for name, count in self.counts.items() if count or name == "texts_scored"}
        counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in shown.items())
        return f"{self.stage} ({state}){': ' if counts else ''}{counts}"


class RunLog:
    """Holds the warehouse for one command, and records its stages.

    Rows are saved just before a stage's first commit and when the command ends. So a killed run leaves a
    row, and a command that is refused before it changes anything leaves none.
    """

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.run_id = uuid.uuid4().hex[:12]
        self.stages: list[StageRun] = []
        self._saved = 0
        self._histories: dict[str, History] = {}
        self.check_lock: Check = lambda: None
        # False in a warehouse that may only be read.
        self.is_held = False

    @contextmanager
    def held(self) -> Iterator[None]:
        with exclusive(self.warehouse, self.run_id) as self.check_lock:
            self.is_held = True
            migrate(self.warehouse)
            self.warehouse.before_commit = self._before_commit
            try:
                yield
            except BaseException:
                if self._saved:
                    # The first failure is the one to report. The next run marks this one as interrupted.
                    with suppress(Exception):
                        self._save()
                raise
            self._save()

    @contextmanager
    def stage(
        self, name: str, settings: Mapping[str, Any], reads: Sequence[Table], writes: Sequence[Table]
    ) -> Iterator[StageRun]:
        run = StageRun(self.run_id, name, json.dumps(settings, sort_keys=True, default=str))
        self.stages.append(run)
        try:
            run.tables_read = {table.name: self.version(table) for table in reads}
            yield run
            run.tables_written = {table.name: self.version(table) for table in writes}
            run.status = "succeeded" if run.status == "running" else run.status
        except BaseException as error:
            run.status = "failed" if isinstance(error, Exception) else "interrupted"
            run.error = describe_failure(error)
            raise
        finally:
            run.finished_at = datetime.now(UTC)

    def last(self, stage: str) -> StageRun | None:
        """The stage's latest run that finished its work."""
        finished = [run for run in self.stages if run.stage == stage and run.status == "succeeded"]
        return finished[-1] if finished else self._earlier.get(stage)

    def is_current(self, run: StageRun) -> bool:
        """Whether running this stage would only write again what its tables hold."""
        last = self._intact(run)
        return last is not None and last.tables_read == run.tables_read

    def to_extend(self, run: StageRun) -> StageRun | None:
        """The stage's last run, if all that it wrote still holds, because its inputs have only grown."""
        last = self._intact(run)
        grew = last and all(
            run.tables_read[name] == at or self.history(TABLES[name]).only_grew_since(at)
            for name, at in last.tables_read.items()
        )
        return last if grew else None

    def save_before_spending(self) -> None:
        """Leave a row for the stage under way, unless it has one."""
        if self._saved < len(self.stages):
            self._save()

    def version(self, table: Table) -> int:
        return self.history(table).version

    def history(self, table: Table) -> History:
        if table.name not in self._histories:
            self._histories[table.name] = self.warehouse.history(table)
        return self._histories[table.name]

    def _intact(self, run: StageRun) -> StageRun | None:
        """The stage's last run, if it was made as this one would be, and its tables are as it left them."""
        last = self.last(run.stage)
        if last is None or (last.settings, last.upturn_version) != (run.settings, run.upturn_version):
            return None
        return last if all(self.version(TABLES[name]) == at for name, at in last.tables_written.items()) else None

    @cached_property
    def _before(self) -> DataFrame:
        """The log as this command found it."""
        return materialised(self.warehouse.read(RUNS))

    @cached_property
    def _earlier(self) -> dict[str, StageRun]:
        """Each stage's latest run that succeeded."""
        if not self.warehouse.exists(RUNS):
            return {}
        finished = self._before.where(F.col("status") == "succeeded")
        latest = finished.groupBy("stage").agg(F.max_by(F.struct("*"), "started_at").alias("run"))
        return {row.stage: StageRun(**row.run.asDict()) for row in latest.collect()}

    def _before_commit(self, table: Table) -> None:
        self.check_lock()
        self._histories.pop(table.name, None)
        if table != RUNS:
            self.save_before_spending()

    def _save(self) -> None:
        """The table is small, and rewriting it whole is quicker than a merge, and keeps it in one file."""
        # This command holds the lock, so any other run that is still marked as running has died.
        earlier = self._before.replace("running", "interrupted", ["status"])
        rows = self.warehouse.frame(RUNS, [asdict(run) for run in self.stages])
        self.warehouse.replace(RUNS, earlier.union(rows).coalesce(1))
        self._saved = len(self.stages)
