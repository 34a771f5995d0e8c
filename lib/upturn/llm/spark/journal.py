"""Replies on their way to `llm_calls`.

A Delta commit needs task slots, which the calls are using, and takes seconds. So each second the driver writes
the new replies to a small file beside the tables, and folds such files into the table between jobs.
"""

import json
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from upturn.errors import UpturnError
from upturn.locations import Location
from upturn.spark.failures import describe_failure
from upturn.spark.files import UNFINISHED, Folder
from upturn.warehouse.store import Warehouse, spark_schema
from upturn.warehouse.tables import LLM_CALLS

_FLUSH_SECONDS = 1.0
# The folder may be the user's, so a file counts as the journal's only by both its name and its first bytes.
_OWN_NAME = re.compile(rf"[0-9a-f]{{32}}\.jsonl(?:{re.escape(UNFINISHED)})?")
_OWN_START = b'{"call_id":'


class Journal:
    def __init__(self, warehouse: Warehouse, location: str | None) -> None:
        self._warehouse = warehouse
        self._location = Location.parse(location) if location else warehouse.side_folder("_llm_journal")
        self._rows: list[dict[str, Any]] = []
        self.broken: str | None = None

    def add(self, row: dict[str, Any]) -> None:
        self._rows.append({"call_id": uuid.uuid4().hex} | row)

    def check_writable(self) -> None:
        """Find out before paying for a reply that it could be kept."""
        try:
            (folder := self._folder()).write(name := _new_name(), b"")
            folder.delete([name])
        except Exception as error:
            raise UpturnError(
                "LLM replies need a folder to be saved in as they arrive. Name one, such as a Volume, with "
                f"--set llm.journal=DIR_OR_URI ({describe_failure(error)})"
            ) from None

    @contextmanager
    def flushing(self, check_lock: Callable[[], None]) -> Iterator[None]:
        def keep_flushing() -> None:
            while not stop.wait(_FLUSH_SECONDS):
                try:
                    self.flush()
                    check_lock()
                except UpturnError as error:
                    self.broken = str(error)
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
            self._folder().write(_new_name(), lines.encode())
            del self._rows[:count]

    def fold(self) -> None:
        """Move what this run, or a killed one, wrote into the table. Safe to repeat."""
        self.flush()
        if not self._location:
            return
        folder, warehouse = self._folder(), self._warehouse
        named = filter(_OWN_NAME.fullmatch, folder.names())
        own = [name for name in named if _OWN_START.startswith(folder.read(name, len(_OWN_START)))]
        if whole := [(folder.location / name).for_reader for name in own if not name.endswith(UNFINISHED)]:
            saved = warehouse.spark.read.schema(spark_schema(LLM_CALLS)).json(whole)
            # A batch that was collected again after a crash is in two files, under the same ids.
            new = saved.dropDuplicates(["call_id"]).join(warehouse.read(LLM_CALLS), "call_id", "left_anti")
            warehouse.append(LLM_CALLS, new)
        folder.delete(own)

    def _folder(self) -> Folder:
        if not self._location:
            raise UpturnError("the schema has no location of its own")
        return Folder.at(self._warehouse.spark, self._location)


def _new_name() -> str:
    return f"{uuid.uuid4().hex}.jsonl"
