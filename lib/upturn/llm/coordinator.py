"""The driver's side of a run of calls: every task asks it for leave to send, and reports what came back.

One place thus sees all requests, which is what a shared quota, a hard cap and paying once all need.
Messages are lines of JSON: ["ask", key, bytes] is answered by [key, "send" | "skip" | "stop"];
["report", key, subject, is_final, outcome] needs no answer.
"""

import asyncio
import json
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from upturn.llm.budget import Budget, call_row, cost_of
from upturn.llm.endpoint import Endpoint, Task, input_tokens, most_input_tokens
from upturn.llm.health import Health
from upturn.llm.outcomes import Outcome
from upturn.llm.pacing import Pacer

_MAX_MESSAGE_BYTES = 2**24


class Address(NamedTuple):
    host: str
    port: int
    token: str


@dataclass
class _Ask:
    key: str
    body_bytes: int
    task: asyncio.StreamWriter


class Coordinator:
    def __init__(
        self,
        endpoint: Endpoint,
        task: Task,
        pacer: Pacer,
        budget: Budget,
        save: Callable[[dict[str, object]], None],
        on_finish: Callable[[], None],
    ) -> None:
        self._on_finish = on_finish
        self._endpoint, self._task, self._pacer, self._budget, self._save = endpoint, task, pacer, budget, save
        self._price = endpoint.required_price()
        self.counts: Counter[str] = Counter()
        self.fatal: str | None = None
        self.capped = False
        self._queue: deque[_Ask] = deque()
        self._in_flight: dict[str, float] = {}
        # A request belongs to one task through all its attempts. A speculative twin waits for the outcome.
        self._owners: dict[str, asyncio.StreamWriter] = {}
        self._twins: dict[str, list[_Ask]] = {}
        self._finished: set[str] = set()
        self._health = Health(endpoint, task)
        self._token = secrets.token_hex(16)
        self._changed = asyncio.Event()

    @contextmanager
    def serving(self, host: str) -> Iterator[Address]:
        """Listen on a thread of its own, for one Spark job."""
        self._finished.clear()

        async def serve() -> None:
            self._changed, stop = asyncio.Event(), asyncio.Event()
            server = await asyncio.start_server(self._serve, host, 0, limit=_MAX_MESSAGE_BYTES)
            dispatching = asyncio.create_task(self._dispatch())
            started.set_result((asyncio.get_running_loop(), stop, server.sockets[0].getsockname()))
            await stop.wait()
            dispatching.cancel()
            server.close()

        # In a notebook, the calling thread is running an event loop already, and may not run another.
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event, tuple[str, int]]] = Future()
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(asyncio.run, serve())
            running.add_done_callback(lambda _: None if started.done() else started.set_exception(running.exception()))
            loop, stop, name = started.result()
            try:
                yield Address(name[0], name[1], self._token)
            finally:
                loop.call_soon_threadsafe(stop.set)

    async def _serve(self, reader: asyncio.StreamReader, task: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, ValueError, asyncio.CancelledError):
            if secrets.compare_digest((await reader.readline()).strip(), self._token.encode()):
                async for line in reader:
                    kind, key, *rest = json.loads(line)
                    if kind == "ask":
                        self._ask(_Ask(key, rest[0], task))
                    else:
                        self._report(key, rest[0], rest[1], Outcome(*rest[2]))
                    self._changed.set()
        task.close()
        # What a dead task had in flight may have been billed, and is free for its successor to ask for.
        for key in [key for key, owner in self._owners.items() if owner is task]:
            if key in self._in_flight:
                self._report(key, None, False, Outcome("unavailable", error="its task died", billable=True))
            self._release(key)
        self._changed.set()

    def _ask(self, ask: _Ask) -> None:
        if ask.key in self._finished:
            _answer(ask, "skip")
        elif self._owners.setdefault(ask.key, ask.task) is ask.task:
            self._queue.append(ask)
        else:
            self._twins.setdefault(ask.key, []).append(ask)

    def _release(self, key: str) -> None:
        self._owners.pop(key, None)
        for twin in self._twins.pop(key, ()):
            if not twin.task.is_closing():
                self._ask(twin)

    async def _dispatch(self) -> None:
        while True:
            self._changed.clear()
            delay = self._grant()
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self._changed.wait()

    def _grant(self) -> float | None:
        """Let go all that may go now. Returns the seconds until the next may, or None if that hangs on a reply."""
        while self._queue:
            ask = self._queue[0]
            worst = self._price.of(most_input_tokens(ask.body_bytes), self._task.max_tokens)
            if self.fatal or self.capped or ask.task.is_closing():
                _answer(self._queue.popleft(), "stop")
                if self._owners.get(ask.key) is ask.task:
                    self._release(ask.key)
            elif self._in_flight and not (self._health.has_answered and self._budget.fits(worst)):
                # Calls go alone until one is answered. That proves the key, the model and the settings.
                return None
            elif not self._budget.fits(worst):
                self.capped = True
            elif delay := self._pacer.wait(time.monotonic()):
                return delay
            else:
                # Azure counts the input and the output limit together, and OpenAI the larger; so take the sum.
                self._pacer.send(time.monotonic(), input_tokens(ask.body_bytes) + self._task.max_tokens)
                self._budget.reserve(worst)
                self._in_flight[ask.key] = worst
                _answer(self._queue.popleft(), "send")
        return None

    def _report(self, key: str, subject: str | None, is_final: bool, outcome: Outcome) -> None:
        worst = self._in_flight.pop(key)
        cost = cost_of(outcome, self._price, worst)
        self._budget.settle(worst, cost)
        self._pacer.learn(time.monotonic(), outcome)
        self.counts.update(calls=1, throttled=int(outcome.kind == "throttled"))
        self.fatal = self.fatal or self._health.reason_to_stop(outcome, is_final)
        known_cost = None if self._endpoint.is_price_assumed else cost
        if known_cost or (is_final and outcome.kind != "fatal"):
            self._save(call_row(key, subject, outcome, known_cost))
        if is_final:
            self.counts["answered" if outcome.kind == "answered" else "failed"] += 1
            self._finished.add(key)
            self._on_finish()
            self._release(key)


def _answer(ask: _Ask, verdict: str) -> None:
    if not ask.task.is_closing():
        ask.task.write(json.dumps([ask.key, verdict]).encode() + b"\n")
