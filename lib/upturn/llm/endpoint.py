"""Where requests go, what they look like, and what they cost."""

import ipaddress
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from upturn.config import Llm
from upturn.errors import UpturnError

_OPENAI = "https://api.openai.com/v1"
# What a chat template may add to the tokens of the request itself.
_TEMPLATE_TOKENS = 100


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Task:
    """A kind of request. `check` raises ValueError for a reply that cannot be used."""

    purpose: str
    schema: dict[str, Any]
    max_tokens: int
    typical_tokens: int
    check: Callable[[str], object]


def input_tokens(body_bytes: float) -> float:
    """The estimate that rate limiters use too."""
    return body_bytes / 4


def most_input_tokens(body_bytes: int) -> int:
    """No tokenizer makes more than one token of a byte."""
    return body_bytes + _TEMPLATE_TOKENS


@dataclass(frozen=True)
class Endpoint:
    settings: Llm
    model: str
    base_url: str

    @classmethod
    def resolve(cls, settings: Llm) -> "Endpoint":
        if settings.model is None:
            raise UpturnError("No LLM is named, and there is no default. Name one with --set llm.model=NAME.")
        base_url = (settings.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        # The URL is stored and logged, so it must not hold a secret; nor is it quoted here.
        if not base_url.startswith(("http://", "https://")) or set(base_url) & set("@? "):
            raise UpturnError(
                "llm.base_url must be a plain http(s) URL, with no user, password or query. "
                f"The key belongs in the environment variable {settings.api_key_env}."
            )
        return cls(settings, settings.model, base_url)

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def price(self) -> Price | None:
        """With the Batch API's discount, in that mode. None if it is not known."""
        listed = self.settings.prices.get(self.model, (0, 0) if self.is_loopback else None)
        share = 0.5 if self.settings.mode == "batch" else 1
        return None if listed is None else Price(listed[0] * share, listed[1] * share)

    def required_price(self) -> Price:
        if self.price is None:
            raise UpturnError(
                f"The price of {self.model} is not known, so llm.max_cost_usd could not be kept. Give its dollars for "
                f"a million input and output tokens: --set 'llm.prices.{self.model}=[INPUT, OUTPUT]' ([0, 0] if free)."
            )
        return self.price

    def api_key(self) -> str:
        """Read where the call is made, so that the key is in no plan and no closure."""
        key = os.environ.get(self.settings.api_key_env, "").strip()
        if not key and not self.is_loopback:
            raise UpturnError(f"{self.settings.api_key_env} is not set where the calls are made (the executors).")
        return key or "no-key-needed"

    def redact(self, message: str) -> str:
        """A server may quote the key in its complaint."""
        return " ".join(message.replace(self.api_key(), "[key]").split())[:500]

    def body(self, task: Task, system: str, user: str) -> str:
        """The request, in the one spelling that its key is a hash of."""
        settings = self.settings
        body = settings.extra_body | {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            settings.max_tokens_field: task.max_tokens,
        }
        if settings.temperature is not None:
            body["temperature"] = settings.temperature
        if settings.response_format == "json_schema":
            schema = {"name": task.purpose, "strict": True, "schema": task.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif settings.response_format == "json_object":
            body["response_format"] = {"type": "json_object"}
        return json.dumps(dict(sorted(body.items())), ensure_ascii=False, separators=(",", ":"))
