"""Check what can be checked cheaply, start Spark, and open the warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.ingest.inputs import local_files
from upturn.locations import warehouse_location
from upturn.pipeline.sql import publish_views
from upturn.spark.failures import plain_failures
from upturn.spark.session import get_spark, speed_up_next_start
from upturn.warehouse.lock import ReadOnlyError
from upturn.warehouse.runs import RunLog
from upturn.warehouse.store import Warehouse

_SMALL_JOB_BYTES = 4 * 2**20


def open_warehouse(settings: Settings, inputs: Sequence[str] = (), *, create: bool = False) -> Warehouse:
    location = warehouse_location(settings)
    folder = location.path if location else None
    if folder and not create and not folder.is_dir():
        raise UpturnError(f"There is no warehouse at {folder}. Run `upturn ingest` first, or give --warehouse.")
    listings = [local_files(location) for location in inputs]
    stored = (folder / "turns").glob("*.parquet") if folder else ()
    size = sum(file.stat().st_size for files in (*listings, stored) for file in files or ())
    small_job = folder is not None and None not in listings and size < _SMALL_JOB_BYTES
    return Warehouse(get_spark(settings, small_job=small_job), settings)


@contextmanager
def writing(settings: Settings, inputs: Sequence[str] = (), *, create: bool = False) -> Iterator[RunLog]:
    """The warehouse, held against other runs, with a log for this one."""
    with plain_failures(), (log := RunLog(open_warehouse(settings, inputs, create=create))).held():
        yield log
        publish_views(log.warehouse)
    speed_up_next_start(log.warehouse.spark)


@contextmanager
def reading(settings: Settings) -> Iterator[RunLog]:
    """For a command that changes no table. It is held and logged too, unless the warehouse is read-only."""
    with ExitStack() as held:
        try:
            log = held.enter_context(writing(settings))
        except ReadOnlyError:
            held.enter_context(plain_failures())
            log = RunLog(open_warehouse(settings))
        yield log
