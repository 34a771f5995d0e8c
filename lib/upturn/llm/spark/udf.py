"""Where the calls are made: in a thin UDF, or in this process."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark.sql import DataFrame

from upturn.llm.coordinator import Address
from upturn.llm.endpoint import Endpoint, Task
from upturn.spark.rows import map_rows
from upturn.spark.session import task_slots


def send_from_executors(
    requests: DataFrame, address: Address, endpoint: Endpoint, task: Task, concurrency: int
) -> None:
    """Run now, and leave no DataFrame behind whose next action could send them again."""
    tasks = min(task_slots(requests.sparkSession), concurrency)

    def send(rows: Iterator[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        # Only the executors need the SDK, which takes a second to import.
        from upturn.llm.caller import send_all

        send_all(rows, address, endpoint, task, concurrency // tasks)
        return []

    map_rows(requests.select("request_key", "body", "subject").repartition(tasks), send, "nothing int").collect()


def send_from_here(requests: DataFrame, address: Address, endpoint: Endpoint, task: Task, concurrency: int) -> None:
    """For workers that can reach neither this process nor the network."""
    from upturn.llm.caller import send_all

    rows = requests.select("request_key", "body", "subject").collect()
    # In a notebook, this thread is running an event loop already. After Ctrl-C, the coordinator's end stops the calls.
    thread = ThreadPoolExecutor(1)
    try:
        thread.submit(send_all, rows, address, endpoint, task, concurrency).result()
    finally:
        thread.shutdown(wait=False)
