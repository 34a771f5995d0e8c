"""One writer for each warehouse. A lock never outlives a killed run for long."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from pyspark.sql import functions as F

from upturn.errors import UpturnError
from upturn.progress import working
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import LEASES

BEAT_SECONDS = 20.0
_BEATS_UNTIL_DEAD = 4
_RELEASED = -1


def exclusive(warehouse: Warehouse, run_id: str) -> AbstractContextManager[None]:
    return _file_lock(warehouse, warehouse.folder) if warehouse.folder else _lease(warehouse, run_id)


def _busy(warehouse: Warehouse) -> UpturnError:
    return UpturnError(f"Another run is writing to {warehouse.name}. Try again when it has finished.")


@contextmanager
def _file_lock(warehouse: Warehouse, folder: Path) -> Iterator[None]:
    """The operating system drops this lock when its process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise _busy(warehouse) from None
    except OSError as error:
        raise UpturnError(f"Cannot write to the warehouse {warehouse.name}: {error.strerror}.") from None
    with lock:
        yield


@contextmanager
def _lease(warehouse: Warehouse, run_id: str) -> Iterator[None]:
    """Each run writes its claim and then reads the others', so of two runs at least one sees the other."""

    def beat(number: int) -> None:
        warehouse.append(LEASES, warehouse.frame(LEASES, [{"run_id": run_id, "beat": number}]))

    def keep_beating() -> None:
        for number in count(1):
            if stop.wait(BEAT_SECONDS):
                return
            # A beat that fails is made up for by the next.
            with suppress(Exception):
                beat(number)

    stop = threading.Event()
    heart = threading.Thread(target=keep_beating, daemon=True)
    beat(0)
    heart.start()
    try:
        _outwait_others(warehouse, run_id)
        yield
    finally:
        stop.set()
        heart.join()
        beat(_RELEASED)


def _outwait_others(warehouse: Warehouse, run_id: str) -> None:
    """Refuse if another claim is still beating. Watching it, and not its age, makes clocks irrelevant."""

    def others() -> dict[str, int]:
        claims = warehouse.read(LEASES).where(F.col("run_id") != run_id).groupBy("run_id")
        beats = claims.agg(F.min("beat").alias("first"), F.max("beat").alias("last"))
        return {row.run_id: row.last for row in beats.where(F.col("first") != _RELEASED).collect()}

    if not (before := others()):
        return
    with working("Waiting to see whether an earlier run is still alive"):
        for _ in range(_BEATS_UNTIL_DEAD * 4):
            time.sleep(BEAT_SECONDS / 4)
            now = others()
            if any(now.get(other, last) > last for other, last in before.items()):
                raise _busy(warehouse)
            if not now.keys() & before.keys():
                return
    warehouse.append(LEASES, warehouse.frame(LEASES, [{"run_id": dead, "beat": _RELEASED} for dead in before]))
