"""The Batch API's own rules: what fits in one job, how to find a job again, and how to read its output."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import openai
from openai.types import Batch

from upturn.errors import UpturnError
from upturn.llm.endpoint import Endpoint, Task
from upturn.llm.outcomes import Outcome, read_reply

MAX_FILE_BYTES = 195 * 10**6
_ENDED = ("completed", "failed", "expired", "cancelled")
_TAG = "upturn_submission"


@dataclass
class BatchFile:
    file: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    requests: list[dict[str, str]] = field(default_factory=list)
    size: int = 0
    tokens: float = 0

    def add(self, key: str, subject: str, line: bytes, tokens: float) -> None:
        self.file.write(line)
        self.requests.append({"request_key": key, "subject": subject})
        self.size += len(line)
        self.tokens += tokens


def request_line(key: str, body: str) -> bytes:
    return f'{{"custom_id":"{key}","method":"POST","url":"/v1/chat/completions","body":{body}}}\n'.encode()


class BatchApi:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = endpoint.client()

    def upload(self, batch: BatchFile) -> str:
        with self._explained(), batch.file as file:
            file.seek(0)
            return self._client.files.create(file=("upturn.jsonl", file), purpose="batch").id

    def create(self, file_id: str, submission: str) -> str:
        # A retry after a lost reply would start a second job. The next run looks for the first instead.
        with self._explained():
            job = self._client.with_options(max_retries=0).batches.create(
                input_file_id=file_id,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={_TAG: submission},
            )
        return job.id

    def find(self, submission: str) -> str | None:
        """The job that a run which then crashed may have created."""
        with self._explained():
            jobs = self._client.batches.list(limit=100)
            return next((job.id for job in jobs if (job.metadata or {}).get(_TAG) == submission), None)

    def ended(self, batch_id: str) -> Batch | None:
        with self._explained():
            job = self._client.batches.retrieve(batch_id)
        return job if job.status in _ENDED else None

    def outcomes(self, job: Batch, keys: Iterable[str], task: Task) -> Iterator[tuple[str, Outcome]]:
        """One outcome for each key. Output comes in any order, and an expired or failed job has only some."""
        unanswered = set(keys)
        for line in self._lines(job):
            if (key := line.get("custom_id")) in unanswered:
                unanswered.remove(key)
                if response := line.get("response"):
                    outcome = read_reply(
                        response.get("status_code", 500), json.dumps(response.get("body")), {}, task.check
                    )
                else:
                    outcome = Outcome("unavailable", error=str((line.get("error") or {}).get("code") or "no response"))
                yield key, self._endpoint.redacted(outcome)
        reasons = [error.message or "" for error in (job.errors.data if job.errors else None) or ()]
        missing = self._endpoint.redacted(
            Outcome("unavailable", error=": ".join([f"batch {job.status}", *reasons[:1]]))
        )
        yield from ((key, missing) for key in unanswered)

    def _lines(self, job: Batch) -> Iterator[dict[str, Any]]:
        for file_id in filter(None, (job.output_file_id, job.error_file_id)):
            with self._explained():
                try:
                    content = self._client.files.content(file_id).content
                except openai.NotFoundError:
                    # Output is deleted after 30 days.
                    continue
            yield from (json.loads(line) for line in content.split(b"\n") if line.strip())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = f"The Batch API at {self._endpoint.base_url}"
        try:
            yield
        except openai.APIStatusError as error:
            outcome = read_reply(error.status_code, error.response.text, {}, str)
            raise UpturnError(f"{where}: {self._endpoint.redacted(outcome).error}") from None
        except openai.APIConnectionError:
            raise UpturnError(f"{where} cannot be reached.") from None
