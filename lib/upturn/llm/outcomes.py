"""What one attempt came to, and whether another could do better."""

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple

_OUT_OF_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
}
_THIS_REQUEST_ONLY = {
    "context_length_exceeded",
    "content_filter",
    "content_policy_violation",
    "string_above_max_length",
}
_EVERY_REQUEST = re.compile(
    r"response_format|schema|max_completion_tokens|max_tokens|temperature|unsupported.(param|value)"
    r"|unknown.param|unrecognized request|model.not.found|(invalid|unknown|no such) model|model\b.*does not exist",
    re.IGNORECASE,
)

_TEXT_PARTS = ("text", "output_text", None)
_TOO_LONG = re.compile(r"context.(length|window|size)|too long|too many tokens", re.IGNORECASE)
CUT_OFF, MALFORMED, REFUSED = "cut off at the token limit", "malformed reply", "refused"

Kind = Literal["answered", "throttled", "unavailable", "malformed", "refused", "fatal"]


class Outcome(NamedTuple):
    kind: Kind
    response: str | None = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The server worked on it, or may have.
    billable: bool = False
    retry_after: float | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None


def read_reply(status: int, text: str, headers: Mapping[str, str], check: Callable[[str], object]) -> Outcome:
    try:
        body = json.loads(text)
    except ValueError:
        body = None
    outcome = _completion(body, check) if status == 200 else _error(status, body, text)
    token_limits = [_positive(headers.get(f"x-ratelimit-limit-{name}")) for name in ("tokens", "project-tokens")]
    return outcome._replace(
        retry_after=_retry_after(headers),
        requests_per_minute=_positive(headers.get("x-ratelimit-limit-requests")),
        tokens_per_minute=min(filter(None, token_limits), default=None),
    )


def json_in(text: str) -> Any:
    """The first JSON object or list in a reply. A server that ignores schemas wraps it in fences or prose."""
    start = re.search(r"[{\[]", text)
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start.start() if start else 0)[0]
    except (ValueError, RecursionError):
        raise ValueError("not JSON") from None


def _completion(body: Any, check: Callable[[str], object]) -> Outcome:
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
        counts = [
            count if isinstance(count := usage.get(f"{part}_tokens"), int) else None
            for part in ("prompt", "completion")
        ]
    except (TypeError, LookupError, AttributeError):
        return Outcome("unavailable", error="the reply is not a chat completion", billable=True)
    text = _text_of(content)
    billed = Outcome("answered", text, None, counts[0], counts[1], billable=True)
    if refusal or choice.get("finish_reason") == "content_filter":
        return billed._replace(kind="refused", error=f"{REFUSED}: {refusal or 'content filter'}")
    if choice.get("finish_reason") == "length":
        return billed._replace(kind="refused", error=CUT_OFF)
    try:
        check(text or "")
    except ValueError as problem:
        return billed._replace(kind="malformed", error=f"{MALFORMED}: {problem}")
    return billed


def _text_of(content: Any) -> str | None:
    """Some servers send a list of parts, with the model's reasoning among them."""
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict) and part.get("type") in _TEXT_PARTS)
        content = "".join(part for part in parts if isinstance(part, str))
    return content.encode(errors="replace").decode() if isinstance(content, str) else None


def _error(status: int, body: Any, text: str) -> Outcome:
    detail = body.get("error", body) if isinstance(body, dict) else None
    detail = detail if isinstance(detail, dict) else {"message": detail or text}
    codes = {str(detail.get("code")), str(detail.get("type"))}
    message = str(detail.get("message") or detail.get("detail") or text)
    if status in (401, 403):
        # Servers quote part of a wrong key, so their words are not repeated.
        return Outcome("fatal", error=f"HTTP {status}: the key was refused, or may not use this model")
    error = f"HTTP {status}: {message}"
    if status in (402, 404, 405) or status < 400 or codes & _OUT_OF_CREDIT:
        return Outcome("fatal", error=error)
    if status == 429:
        return Outcome("refused" if "request too large" in message.lower() else "throttled", error=error)
    if status in (408, 409) or status >= 500:
        return Outcome("unavailable", error=error)
    too_long = codes & _THIS_REQUEST_ONLY or _TOO_LONG.search(message)
    about_settings = _EVERY_REQUEST.search(f"{detail.get('param')} {detail.get('code')} {message}")
    return Outcome("fatal" if about_settings and not too_long else "refused", error=error)


def _positive(text: str | None) -> float | None:
    """Azure sends -1 for a limit that it does not tell."""
    with suppress(TypeError, ValueError):
        return number if 0 < (number := float(text or "")) < float("inf") else None
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if milliseconds := _positive(headers.get("retry-after-ms")):
        return milliseconds / 1000
    if not (text := headers.get("retry-after")):
        return None
    with suppress(ValueError):
        return _positive(text) or max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    return None
