"""Check what can be checked cheaply, start Spark, and open the warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.ingest.inputs import local_files
from upturn.locations import Location, warehouse_location
from upturn.pipeline.sql import publish_views
from upturn.spark.connect import clear_scratch, is_connect, using_scratch
from upturn.spark.failures import plain_failures
from upturn.spark.session import get_spark, speed_up_next_start
from upturn.text.keys import key_of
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
def opened(settings: Settings, inputs: Sequence[str] = (), *, create: bool = False) -> Iterator[Warehouse]:
    """The warehouse for one command, with no lock."""
    with plain_failures():
        warehouse = open_warehouse(settings, inputs, create=create)
        if create and is_connect(warehouse.spark):
            warehouse.ensure_schema()
        with using_scratch(warehouse.spark, scratch_location(warehouse, settings)):
            yield warehouse


def scratch_location(warehouse: Warehouse, settings: Settings) -> Location | None:
    if not is_connect(warehouse.spark):
        return None
    if settings.scratch:
        # Warehouses may share the setting, and each clears only its own.
        return Location.parse(settings.scratch) / key_of(warehouse.location or warehouse.schema)
    return warehouse.side_folder("_scratch")


@contextmanager
def writing(settings: Settings, inputs: Sequence[str] = (), *, create: bool = False) -> Iterator[RunLog]:
    """The warehouse, held against other runs, with a log for this one."""
    with opened(settings, inputs, create=create) as warehouse, (log := RunLog(warehouse)).held():
        clear_scratch(warehouse.spark)
        yield log
        publish_views(warehouse)
    speed_up_next_start(warehouse.spark)


@contextmanager
def reading(settings: Settings) -> Iterator[RunLog]:
    """For a command that can do without changing a table. It is held and logged too, unless the warehouse is
    read-only.
    """
    with ExitStack() as held:
        try:
            log = held.enter_context(writing(settings))
        except ReadOnlyError:
            log = RunLog(held.enter_context(opened(settings)))
        yield log
