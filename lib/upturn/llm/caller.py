"""An executor's side of a run of calls: many requests at once, each with the coordinator's leave."""

import asyncio
import json
import random
from collections.abc import Iterable, Iterator
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_random_exponential

from upturn.errors import UpturnError
from upturn.llm.connection import connected
from upturn.llm.coordinator import Address
from upturn.llm.endpoint import Endpoint, Task
from upturn.llm.outcomes import Outcome

# A malformed reply was paid for, and a model that wrote one is likely to again.
_MALFORMED_ATTEMPTS = 2
_BACKOFF = wait_random_exponential(multiplier=0.5, max=30)


def send_all(
    requests: Iterable[tuple[Any, ...]], address: Address, endpoint: Endpoint, task: Task, concurrency: int
) -> None:
    """Send (key, body, subject) requests. Replies go to the coordinator, so there is nothing to return."""
    try:
        asyncio.run(_Caller(endpoint, task).run(iter(requests), address, concurrency))
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


class _Caller:
    def __init__(self, endpoint: Endpoint, task: Task) -> None:
        self._endpoint, self._task = endpoint, task
        self._waiting: dict[str, asyncio.Future[str]] = {}
        self._stopped = False

    async def run(self, requests: Iterator[tuple[Any, ...]], address: Address, concurrency: int) -> None:
        try:
            reader, self._driver = await asyncio.wait_for(asyncio.open_connection(address.host, address.port), 20)
        except OSError as error:
            raise UpturnError(
                f"An executor cannot reach the driver at {address.host}:{address.port}: {error}"
            ) from None
        self._driver.write(address.token.encode() + b"\n")
        async with connected(self._endpoint, self._task) as self._call, asyncio.TaskGroup() as group:
            group.create_task(self._listen(reader))
            await asyncio.wait([group.create_task(self._work(requests)) for _ in range(concurrency)])
            # The driver closes its end once it has read every report.
            self._driver.write_eof()
        self._driver.close()

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        async for line in reader:
            key, verdict = json.loads(line)
            self._waiting.pop(key).set_result(verdict)
        self._stopped = True
        if self._waiting:
            raise ConnectionError("The driver has gone.")

    async def _work(self, requests: Iterator[tuple[Any, ...]]) -> None:
        for key, body, subject in requests:
            if self._stopped:
                return
            retrying = AsyncRetrying(retry=retry_if_result(bool), wait=_delay)
            await retrying(self._attempt, key, body, subject, [])

    async def _attempt(self, key: str, body: str, subject: str, history: list[Outcome]) -> Outcome | None:
        """Returns the outcome if it calls for another attempt."""
        if self._stopped:
            return None
        self._waiting[key] = leave = asyncio.get_running_loop().create_future()
        self._tell("ask", key, len(body.encode()))
        if (verdict := await leave) != "send":
            self._stopped |= verdict == "stop"
            return None
        history.append(outcome := await self._call(body))
        again = _worth_another(history, self._endpoint.settings.max_attempts)
        self._tell("report", key, subject, not again, outcome)
        return outcome if again else None

    def _tell(self, *message: object) -> None:
        self._driver.write(json.dumps(message).encode() + b"\n")


def _worth_another(history: list[Outcome], max_attempts: int) -> bool:
    kinds = [outcome.kind for outcome in history]
    # A 429 costs nothing and the pacer answers it, so it has a larger allowance.
    allowed = {
        "unavailable": max_attempts,
        "throttled": 3 * max_attempts,
        "malformed": min(_MALFORMED_ATTEMPTS, max_attempts),
    }
    return kinds.count(kinds[-1]) < allowed.get(kinds[-1], 1)


def _delay(state: RetryCallState) -> float:
    assert state.outcome is not None
    outcome: Outcome = state.outcome.result()
    # After a 429 the coordinator holds every request back, for as long as the server asked.
    if outcome.kind == "throttled":
        return random.uniform(0, 0.25)
    return min(outcome.retry_after or 0, 600) + _BACKOFF(state)
