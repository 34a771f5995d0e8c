"""One writer for each warehouse. A lock never outlives a killed run for long."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from upturn.errors import UpturnError
from upturn.spark.failures import describe_failure
from upturn.spark.files import Folder
from upturn.warehouse.lease import FileClaims, Lease, SchemaClaims, busy
from upturn.warehouse.store import Warehouse

# Raises if the lock has been lost.
Check = Callable[[], None]


class ReadOnlyError(UpturnError):
    """The warehouse cannot be written to, and so cannot be locked."""


def exclusive(warehouse: Warehouse, run_id: str) -> AbstractContextManager[Check]:
    return _file_lock(warehouse, warehouse.folder) if warehouse.folder else _lease(warehouse, run_id)


@contextmanager
def _file_lock(warehouse: Warehouse, folder: Path) -> Iterator[Check]:
    """The operating system drops this lock when its process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise busy(warehouse.name) from None
    except OSError as error:
        raise ReadOnlyError(f"Cannot write to the warehouse {warehouse.name}: {error.strerror}.") from None
    with lock:
        yield lambda: None


@contextmanager
def _lease(warehouse: Warehouse, run_id: str) -> Iterator[Check]:
    warehouse.ensure_schema()
    spark, location = warehouse.spark, warehouse.location
    claims = (
        FileClaims(Folder.at(spark, location / "_lease")) if location else SchemaClaims(spark, warehouse.in_schema())
    )
    lease = Lease(claims, run_id, warehouse.name)
    try:
        lease.claim()
    except Exception as error:
        raise ReadOnlyError(f"Cannot write to the warehouse {warehouse.name}: {describe_failure(error)}") from None
    with lease.held():
        yield lease.check
