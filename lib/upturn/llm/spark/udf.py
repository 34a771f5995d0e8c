"""The thin UDF that joins the callers to Spark."""

from collections.abc import Iterator
from typing import Any

from pyspark.sql import DataFrame

from upturn.llm.coordinator import Address
from upturn.llm.endpoint import Endpoint, Task
from upturn.spark.rows import map_rows


def send_requests(requests: DataFrame, address: Address, endpoint: Endpoint, task: Task, concurrency: int) -> None:
    """Run now, and leave no DataFrame behind whose next action could send them again."""

    def send(rows: Iterator[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        # Only the executors need the SDK, which takes a second to import.
        from upturn.llm.caller import send_all

        send_all(rows, address, endpoint, task, concurrency)
        return []

    map_rows(requests.select("request_key", "body", "subject"), send, "nothing int").collect()
