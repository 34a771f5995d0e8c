"""Replies on their way to `llm_calls`.

A Delta commit needs task slots, which the calls are using, and takes seconds. So each second the driver writes
the new replies to a small file beside the tables, and folds such files into the table between jobs.
"""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from upturn.errors import UpturnError
from upturn.spark.failures import describe_failure
from upturn.spark.files import Folder
from upturn.warehouse.store import Warehouse, spark_schema
from upturn.warehouse.tables import LLM_CALLS

_FLUSH_SECONDS = 1.0


class Journal:
    def __init__(self, warehouse: Warehouse, location: str | None) -> None:
        self._warehouse = warehouse
        self._location = location or warehouse.side_folder("_llm_journal")
        self._rows: list[dict[str, Any]] = []
        self.broken: str | None = None

    def add(self, row: dict[str, Any]) -> None:
        self._rows.append({"call_id": uuid.uuid4().hex} | row)

    def check_writable(self) -> None:
        """Find out before paying for a reply that it could be kept."""
        try:
            self._folder().write("_probe", b"")
        except Exception as error:
            raise UpturnError(
                "LLM replies need a folder to be saved in as they arrive. Name one, such as a Volume, with "
                f"--set llm.journal=DIR_OR_URI ({describe_failure(error)})"
            ) from None

    @contextmanager
    def flushing(self) -> Iterator[None]:
        def keep_flushing() -> None:
            while not stop.wait(_FLUSH_SECONDS):
                try:
                    self.flush()
                except Exception as error:
                    self.broken = f"Replies could not be saved: {describe_failure(error)}"

        stop = threading.Event()
        thread = threading.Thread(target=keep_flushing, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self.flush()

    def flush(self) -> None:
        if count := len(self._rows):
            lines = "".join(json.dumps(row) + "\n" for row in self._rows[:count])
            self._folder().write(f"{uuid.uuid4().hex}.jsonl", lines.encode())
            del self._rows[:count]

    def fold(self) -> None:
        """Move what this run, or a killed one, wrote into the table. Safe to repeat."""
        self.flush()
        if not self._location or not (folder := self._folder()).names(".jsonl"):
            return
        warehouse = self._warehouse
        saved = warehouse.spark.read.schema(spark_schema(LLM_CALLS)).json(folder.pattern("*.jsonl"))
        # A batch that was collected again after a crash is in two files, under the same ids.
        new = saved.dropDuplicates(["call_id"]).join(warehouse.read(LLM_CALLS), "call_id", "left_anti")
        warehouse.append(LLM_CALLS, new)
        folder.delete(folder.names(".jsonl"))

    def _folder(self) -> Folder:
        if not self._location:
            raise UpturnError("the schema has no location of its own")
        return Folder(self._warehouse.spark, self._location)
