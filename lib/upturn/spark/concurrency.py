"""Independent Spark actions at the same time. Planning a small one keeps a single core busy, and leaves the rest
idle.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession

Result = TypeVar("Result")
_THREADS = 3


def at_once(spark: SparkSession, *actions: Callable[[], Result]) -> list[Result]:
    """Their results, in order. If one fails, those under way end before the error is raised, and no more begin."""
    # So that cancelling the job, or the notebook's cell, cancels these too.
    as_part_of_this_job: Any = inheritable_thread_target(spark)
    pool = ThreadPoolExecutor(_THREADS)
    try:
        futures = [pool.submit(as_part_of_this_job(action)) for action in actions]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
