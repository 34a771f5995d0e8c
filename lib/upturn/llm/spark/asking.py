"""Getting requests answered: only those that `llm_calls` lacks, live or in batches."""

import math
from collections import Counter
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.config import Llm
from upturn.errors import UpturnError
from upturn.llm.budget import Budget
from upturn.llm.coordinator import Coordinator
from upturn.llm.endpoint import Endpoint, Task, input_tokens
from upturn.llm.health import FAILURES_BEFORE_ANY_ANSWER, unusable
from upturn.llm.outcomes import CUT_OFF, MALFORMED, REFUSED
from upturn.llm.pacing import Pacer
from upturn.llm.spark.batching import Batches, in_open_batches
from upturn.llm.spark.journal import Journal
from upturn.llm.spark.privacy import without_names
from upturn.llm.spark.udf import send_from_executors, send_from_here
from upturn.progress import note, progress
from upturn.spark.ranges import KeyRanges
from upturn.spark.rows import materialised
from upturn.spark.session import driver_address
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import LLM_CALLS, TURNS

# Bounds the keys that the driver holds, and the journal that one commit folds.
_REQUESTS_IN_A_STEP = 100_000
_LOOPBACK = "127.0.0.1"
_HOSTED_CONCURRENCY, _LOCAL_CONCURRENCY = 256, 8
_ASSUMED_SECONDS_FOR_A_CALL = 5


def answers(warehouse: Warehouse) -> DataFrame:
    """One reply for each answered request."""
    answered = warehouse.read(LLM_CALLS).where(F.col("status") == "answered")
    return answered.groupBy("request_key").agg(F.min_by("response", "call_id").alias("reply"))


@dataclass(frozen=True)
class Estimate:
    purpose: str
    requests: int
    input_tokens: float
    task: Task

    def describe(self, endpoint: Endpoint, concurrency: int) -> str:
        typical, most = (self.requests * each for each in (self.task.typical_tokens, self.task.max_tokens))
        settings, price = endpoint.settings, endpoint.price
        cost = f"cost unknown until llm.prices.{endpoint.model} is set"
        if price:
            cost = (
                f"cost about ${price.of(self.input_tokens, typical):.4f} (${price.of(self.input_tokens, most):.4f} "
                f"if every reply fills its limit; the cap is ${settings.max_cost_usd:g})"
            ) + " at an assumed price" * endpoint.is_price_assumed
        minutes = max(
            self.requests / (settings.requests_per_minute or math.inf),
            (self.input_tokens + most) / (settings.tokens_per_minute or math.inf),
            self.requests * _ASSUMED_SECONDS_FOR_A_CALL / concurrency / 60,
        )
        time = "up to 24 hours" if settings.mode == "batch" else f"about {minutes:,.1f} minutes"
        return (
            f"{self.purpose}: {self.requests:,} requests to {endpoint.model}, about {self.input_tokens:,.0f} input and "
            f"{typical:,} output tokens, {cost}, time {time}"
        )


class Asker:
    """One command's calls. Its stages share the quota and the cap."""

    def __init__(self, log: RunLog, endpoint: Endpoint) -> None:
        settings: Llm = endpoint.settings
        self.endpoint = endpoint
        self.budget = Budget(settings.max_cost_usd)
        self._log, self._warehouse = log, log.warehouse
        self._pacer = Pacer(settings.requests_per_minute, settings.tokens_per_minute)
        self._journal = Journal(log.warehouse, settings.journal)
        # A server on this machine has a few slots, and a long queue for them would time out.
        self.concurrency = settings.concurrency or (_LOCAL_CONCURRENCY if endpoint.is_loopback else _HOSTED_CONCURRENCY)

    def estimate(self, requests: DataFrame, task: Task) -> Estimate:
        count, size = self._missing(requests, task).agg(F.count("*"), F.sum(F.octet_length("body"))).collect()[0]
        return Estimate(task.purpose, count, input_tokens(size or 0), task)

    def ask(self, requests: DataFrame, task: Task, run: StageRun) -> None:
        """Store a reply or a failure for each (request_key, body, subject), as far as the cap allows."""
        self._journal.check_writable()
        self._journal.fold()
        is_first = not self._warehouse.exists(LLM_CALLS)
        self._warehouse.ensure(LLM_CALLS)
        spent, counts = self.budget.spent, Counter[str]()
        batches = Batches(self._log, self.endpoint, task, self._journal, counts)
        try:
            batches.collect()
            if not is_first:
                self._adopt_former_keys(requests)
                self._check_failures(requests, task, FAILURES_BEFORE_ANY_ANSWER, self.endpoint.settings.retry_failures)
            missing = without_names(self._missing(requests, task), self._warehouse.read(TURNS))
            if self.endpoint.settings.mode == "batch":
                capped = batches.submit(missing, self.budget)
                batches.wait()
            else:
                capped = self._ask_live(missing, task, counts)
        finally:
            run.counts |= counts
        batches.report_pending(run)
        if failures := self._check_failures(requests, task, 1, False):
            note(failures)
        if (cost := self.budget.spent - spent) and not self.endpoint.is_price_assumed:
            note(f"{task.purpose}: ${cost:.4f} {'reserved' if self.endpoint.settings.mode == 'batch' else 'spent'}")
        if capped:
            run.status = "capped"
            note(
                f"{task.purpose}: stopped at llm.max_cost_usd (${self.budget.cap:g}). Run again, or raise it, to go on."
            )
            if self.endpoint.is_price_assumed:
                note(f"{self.endpoint.model} has no price, so the cap assumed one. {self.endpoint.price_advice}")

    def _missing(self, requests: DataFrame, task: Task) -> DataFrame:
        distinct = requests.groupBy("request_key", "former_key", "body").agg(F.min("subject").alias("subject"))
        paid_for = answers(self._warehouse).select("request_key").union(in_open_batches(self._warehouse))
        if not self.endpoint.settings.retry_failures:
            paid_for = paid_for.union(self._lasting_failures(task).select("request_key"))
        unpaid = distinct.join(paid_for, "request_key", "left_anti").join(
            paid_for.toDF("former_key"), "former_key", "left_anti"
        )
        return unpaid.select("request_key", "body", "subject")

    def _lasting_failures(self, task: Task) -> DataFrame:
        """Calls that were paid for, and that would fail in the same way again."""
        error = F.col("error")
        limit_is_no_higher = F.coalesce("max_tokens", F.lit(task.former_limit)) >= task.max_tokens
        lasts = error.startswith(REFUSED) | error.startswith(MALFORMED) | ((error == CUT_OFF) & limit_is_no_higher)
        return self._warehouse.read(LLM_CALLS).where(lasts).select("request_key", "error")

    def _check_failures(self, requests: DataFrame, task: Task, too_many: int, may_retry: bool) -> str | None:
        """Describe the requests that have failed for good. It is an error if there are so many, and no answer at
        all.
        """
        if (lasting := self._lasting_failures(task)).isEmpty():
            return None
        keys, answered = requests.select("request_key"), answers(self._warehouse)
        failed = lasting.join(keys, "request_key", "left_semi").join(answered, "request_key", "left_anti")
        count, error = failed.agg(F.count_distinct("request_key"), F.mode("error")).collect()[0]
        if not count:
            return None
        message = unusable(self.endpoint, task, count, error)
        if count >= too_many and not may_retry and keys.join(answered, "request_key", "left_semi").isEmpty():
            raise UpturnError(message)
        return message

    def _adopt_former_keys(self, requests: DataFrame) -> None:
        names = requests.select(F.col("former_key").alias("old"), F.col("request_key").alias("new")).where("old != new")
        stored = self._warehouse.read(LLM_CALLS).select(F.col("request_key").alias("old"))
        if not (found := names.distinct().join(stored, "old", "left_semi")).isEmpty():
            self._warehouse.rename(LLM_CALLS, "request_key", materialised(found))

    def _ask_live(self, missing: DataFrame, task: Task, counts: Counter[str]) -> bool:
        ranges = KeyRanges(missing, "request_key")
        if not ranges.total:
            return False
        spark, journal = self._warehouse.spark, self._journal
        route = driver_address(spark)
        host, bind_address = route or (_LOOPBACK, _LOOPBACK)
        send, most = (
            (send_from_executors, _REQUESTS_IN_A_STEP) if route else (send_from_here, _REQUESTS_IN_A_STEP // 10)
        )
        shared = {
            "model": self.endpoint.model,
            "purpose": task.purpose,
            "run_id": self._log.run_id,
            "max_tokens": task.max_tokens,
        }
        self._log.save_before_spending()

        with progress(f"Asking {self.endpoint.model} to {task.purpose}", ranges.total) as advance:

            def save(row: dict[str, object]) -> None:
                journal.add(row | shared)
                coordinator.fatal = coordinator.fatal or journal.broken

            coordinator = Coordinator(self.endpoint, task, self._pacer, self.budget, save, lambda: advance(1))
            while not (coordinator.fatal or coordinator.capped) and (step := ranges.take(most)) is not None:
                try:
                    with journal.flushing(self._log.check_lock), coordinator.serving(bind_address) as address:
                        send(step, address._replace(host=host), self.endpoint, task, self.concurrency)
                finally:
                    journal.fold()
        counts.update(coordinator.counts)
        if coordinator.fatal:
            raise UpturnError(coordinator.fatal)
        return coordinator.capped
