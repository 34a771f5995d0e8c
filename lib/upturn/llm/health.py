"""When a run of calls should stop, because going on would only buy more failures."""

from upturn.llm.endpoint import Endpoint, Task
from upturn.llm.outcomes import CUT_OFF, MALFORMED, Outcome

FAILURES_BEFORE_ANY_ANSWER = 5
_ATTEMPTS_BEFORE_ANY_REPLY, _FAILURES_IN_A_ROW = 3, 30
_LONGEST_PAUSE_SECONDS = 600
# Some servers count the end-of-text token beyond the limit.
_SPARE_TOKENS = 8


class Health:
    def __init__(self, endpoint: Endpoint, task: Task) -> None:
        self._endpoint, self._task = endpoint, task
        self.has_answered = False
        self._has_replied = False
        self._unavailable_in_a_row = self._unusable_in_a_row = 0

    def reason_to_stop(self, outcome: Outcome, is_final: bool) -> str | None:
        if outcome.kind in ("unavailable", "throttled"):
            self._unavailable_in_a_row += is_final or (not self._has_replied and outcome.kind == "unavailable")
        else:
            self._has_replied, self._unavailable_in_a_row = True, 0
            self.has_answered |= outcome.kind == "answered"
            self._unusable_in_a_row = 0 if outcome.kind == "answered" else self._unusable_in_a_row + is_final

        never_reached = not self._has_replied and not (outcome.billable or "HTTP" in (outcome.error or ""))
        is_down = self._unavailable_in_a_row >= (_ATTEMPTS_BEFORE_ANY_REPLY if never_reached else _FAILURES_IN_A_ROW)
        if outcome.kind == "fatal" or is_down or (outcome.retry_after or 0) > _LONGEST_PAUSE_SECONDS:
            return f"{self._endpoint}: {outcome.error}"
        allowed = FAILURES_BEFORE_ANY_ANSWER if outcome.billable and not self.has_answered else _FAILURES_IN_A_ROW
        if self._unusable_in_a_row >= allowed:
            return unusable(self._endpoint, self._task, self._unusable_in_a_row, outcome.error or "")
        if (outcome.output_tokens or 0) > self._task.max_tokens + _SPARE_TOKENS:
            field = self._endpoint.settings.max_tokens_field
            other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
            return (
                f"{self._endpoint} wrote {outcome.output_tokens:,} tokens where the limit was "
                f"{self._task.max_tokens:,}, "
                f"so the cost cap cannot be kept. It ignores `{field}`: use --set llm.max_tokens_field={other}"
            )
        return None


def unusable(endpoint: Endpoint, task: Task, count: int, error: str) -> str:
    """What to tell someone whose requests got replies, but no answers."""
    if error.startswith(CUT_OFF):
        advice = f"Raise {task.limit_setting} (now {task.max_tokens:,}): a model that reasons spends it on thinking."
    elif error.startswith(MALFORMED):
        advice = "Try another llm.model or llm.response_format, or ask again with llm.retry_failures=true."
    else:
        advice = "llm.retry_failures=true asks again."
    return f"{endpoint}: {count:,} {task.purpose} request(s) failed ({error}). {advice}"
