"""Batch API jobs across runs: `llm_batches` remembers what one run submitted, for any later run to collect."""

import time
import uuid
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from upturn.llm.budget import Budget, call_row, cost_of
from upturn.llm.endpoint import Endpoint, Price, Task, input_tokens, most_input_tokens
from upturn.llm.spark.journal import Journal
from upturn.progress import note, working
from upturn.spark.rows import materialised
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import LLM_BATCHES, LLM_CALLS

if TYPE_CHECKING:
    from upturn.llm.batches import BatchApi, BatchFile

_POLL_SECONDS = 30


def in_open_batches(warehouse: Warehouse) -> DataFrame:
    """The keys of requests that are being paid for already."""
    return _open(warehouse).select(F.explode("requests.request_key").alias("request_key"))


def _open(warehouse: Warehouse) -> DataFrame:
    steps = warehouse.read(LLM_BATCHES)
    ids = steps.where("state = 'submitted'").select("submission", "batch_id")
    begun = steps.where("state = 'submitting'").drop("batch_id").join(ids, "submission", "left")
    return begun.join(steps.where("state = 'closed'"), "submission", "left_anti")


class Batches:
    def __init__(self, log: RunLog, endpoint: Endpoint, task: Task, journal: Journal, counts: Counter[str]) -> None:
        self._warehouse, self._run_id = log.warehouse, log.run_id
        self._endpoint, self._task, self._journal, self._counts = endpoint, task, journal, counts

    @cached_property
    def _api(self) -> "BatchApi":
        from upturn.llm.batches import BatchApi

        return BatchApi(self._endpoint)

    def collect(self) -> None:
        """Store the output of this stage's jobs that have ended."""
        for job in self._jobs():
            batch_id = job.batch_id or self._api.find(job.submission)
            if batch_id is None:
                self._record(job.submission, "closed")
            elif ended := self._api.ended(batch_id):
                own = _open(self._warehouse).where(F.col("submission") == job.submission)
                subjects = {row.request_key: row.subject for row in own.select(F.inline("requests")).collect()}
                shared = {
                    "model": job.model,
                    "purpose": self._task.purpose,
                    "run_id": self._run_id,
                    "max_tokens": job.max_tokens,
                }
                for key, outcome in self._api.outcomes(ended, subjects, self._task):
                    row = call_row(key, subjects[key], outcome, job.price and cost_of(outcome, Price(*job.price), 0))
                    self._journal.add(row | shared | {"call_id": f"{batch_id}:{key}"})
                    self._counts[str(row["status"])] += 1
                self._journal.fold()
                self._record(job.submission, "closed")

    def submit(self, missing: DataFrame, budget: Budget) -> bool:
        """Submit as much as the cap and the server's queue allow. Returns whether the cap was reached."""
        from upturn.llm.batches import MAX_FILE_BYTES, BatchFile, request_line

        settings, price = self._endpoint.settings, self._endpoint.required_price()
        queued = (
            _open(self._warehouse).where(F.col("model") == self._endpoint.model).agg(F.sum("tokens")).collect()[0][0]
        )
        room = (settings.batch_queued_tokens or float("inf")) - (queued or 0)
        # What this run has just seen fail is left for the next.
        failed_now = self._warehouse.read(LLM_CALLS).where(F.col("run_id") == self._run_id)
        wanted = missing.join(failed_now, "request_key", "left_anti").transform(materialised)

        batch, capped = BatchFile(), False
        for key, body, subject in wanted.toLocalIterator():
            line, size = request_line(key, body), len(body.encode())
            worst, room = price.of(most_input_tokens(size), self._task.max_tokens), room - input_tokens(size)
            if (capped := not budget.fits(worst)) or room < 0:
                break
            if len(batch.requests) == settings.batch_max_requests or batch.size + len(line) > MAX_FILE_BYTES:
                self._submit(batch, price)
                batch = BatchFile()
            batch.add(key, subject, line, input_tokens(size))
            budget.settle(0, worst)
        if batch.requests:
            self._submit(batch, price)
        if room < 0:
            note("llm.batch_queued_tokens is reached. A later run submits the rest.")
        return capped

    def wait(self) -> None:
        deadline = time.monotonic() + self._endpoint.settings.batch_wait_seconds
        pause = 1.0
        while time.monotonic() < deadline and self._jobs():
            with working("Waiting for the batches"):
                time.sleep(min(pause, max(deadline - time.monotonic(), 0)))
                self.collect()
            pause = min(2 * pause, _POLL_SECONDS)

    def report_pending(self, run: StageRun) -> None:
        if pending := sum(job.size for job in self._jobs()):
            run.counts["in_batches"] = pending
            note(f"{self._task.purpose}: {pending:,} requests are in batches. A later run collects them.")
        if not self._warehouse.exists(LLM_BATCHES):
            return
        elsewhere = (F.col("purpose") == self._task.purpose) & (F.col("base_url") != self._endpoint.base_url)
        for url, count in (
            _open(self._warehouse).where(elsewhere).groupBy("base_url").agg(F.sum(F.size("requests"))).collect()
        ):
            run.counts["in_batches_elsewhere"] = run.counts.get("in_batches_elsewhere", 0) + count
            note(
                f"{self._task.purpose}: {count:,} requests are in open batches at {url}, and are not sent again. "
                f"To collect them, run once with --set llm.base_url={url}"
            )

    def _jobs(self) -> list[Row]:
        if not self._warehouse.exists(LLM_BATCHES):
            return []
        ours = (F.col("purpose") == self._task.purpose) & (F.col("base_url") == self._endpoint.base_url)
        jobs = _open(self._warehouse).where(ours)
        return jobs.select(
            "submission", "batch_id", "model", "price", "max_tokens", F.size("requests").alias("size")
        ).collect()

    def _submit(self, batch: "BatchFile", price: Price) -> None:
        """The intent is stored first, so that a job is never paid for without a trace of it here."""
        submission, file_id = uuid.uuid4().hex, self._api.upload(batch)
        self._record(
            submission,
            "submitting",
            purpose=self._task.purpose,
            model=self._endpoint.model,
            base_url=self._endpoint.base_url,
            tokens=round(batch.tokens),
            price=None if self._endpoint.is_price_assumed else price,
            requests=batch.requests,
            max_tokens=self._task.max_tokens,
        )
        self._record(submission, "submitted", batch_id=self._api.create(file_id, submission))
        self._counts["submitted"] += len(batch.requests)

    def _record(self, submission: str, state: str, **details: Any) -> None:
        row = {"submission": submission, "state": state, **details}
        self._warehouse.append(LLM_BATCHES, self._warehouse.frame(LLM_BATCHES, [row]))
