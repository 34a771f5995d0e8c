"""Where requests go, what they look like, and what they cost."""

import ipaddress
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from upturn.config import Llm
from upturn.errors import UpturnError
from upturn.llm.outcomes import Outcome
from upturn.text.keys import content_key

if TYPE_CHECKING:
    import openai

_OPENAI = "https://api.openai.com/v1"
# What a chat template may add to the tokens of the request itself.
_TEMPLATE_TOKENS = 100
# A server on this machine may be a proxy for a paid model, so until it has a price, the cap assumes this one.
_ASSUMED_PRICE = (2.5, 10.0)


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
    # The setting behind `max_tokens`, for messages.
    limit_setting: str
    # What stands for the limit and the schema in a request's key. Changing either would pay for every reply again.
    keyed_limit: int
    keyed_schema: dict[str, Any]
    # The limit that these settings gave in format 1.
    former_limit: int


class Request(NamedTuple):
    body: str
    # A hash of the request, whatever its output limit: a reply that ended by itself holds under any.
    request_key: str
    # Format 1 hashed the limit too.
    former_key: str


REQUEST_SCHEMA = "body string, request_key string, former_key string"


def object_schema(properties: dict[str, object]) -> dict[str, object]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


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

    def __str__(self) -> str:
        return f"{self.model} at {self.base_url}"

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
        listed = self.settings.prices.get(self.model, _ASSUMED_PRICE if self.is_loopback else None)
        share = 0.5 if self.settings.mode == "batch" else 1
        return None if listed is None else Price(listed[0] * share, listed[1] * share)

    @property
    def is_price_assumed(self) -> bool:
        return self.is_loopback and self.model not in self.settings.prices

    @property
    def price_advice(self) -> str:
        return (
            f"Give its dollars for a million input and output tokens: --set 'llm.prices.{self.model}=[INPUT, OUTPUT]' "
            "([0, 0] if free)."
        )

    def required_price(self) -> Price:
        if self.price is None:
            raise UpturnError(
                f"The price of {self.model} is not known, so llm.max_cost_usd could not be kept. {self.price_advice}"
            )
        return self.price

    def api_key(self) -> str:
        """Read where the call is made, so that the key is in no plan and no closure."""
        key = os.environ.get(self.settings.api_key_env, "").strip()
        if not key and not self.is_loopback:
            raise UpturnError(
                f"{self.settings.api_key_env} is not set where the calls are made: on the executors or, with Spark "
                "Connect or batches, here."
            )
        return key or "no-key-needed"

    def client(self) -> "openai.OpenAI":
        """Imported late, since it takes a second."""
        import openai

        return openai.OpenAI(api_key=self.api_key(), base_url=self.base_url)

    def redacted(self, outcome: Outcome) -> Outcome:
        """A server may quote the key in its complaint."""
        if not outcome.error:
            return outcome
        return outcome._replace(error=" ".join(outcome.error.replace(self.api_key(), "[key]").split())[:500])

    def request(self, task: Task, system: str, user: str) -> Request:
        def spelled(limit_field: str, limit: int, schema: dict[str, Any]) -> str:
            body = shared | {limit_field: limit}
            if settings.response_format == "json_schema":
                named = {"name": task.purpose, "strict": True, "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": named}
            return json.dumps(dict(sorted(body.items())), ensure_ascii=False, separators=(",", ":"))

        settings, field = self.settings, self.settings.max_tokens_field
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        shared = settings.extra_body | {"model": self.model, "messages": messages}
        if settings.temperature is not None:
            shared["temperature"] = settings.temperature
        if settings.response_format == "json_object":
            shared["response_format"] = {"type": "json_object"}
        return Request(
            spelled(field, task.max_tokens, task.schema),
            content_key(spelled("max_completion_tokens", task.keyed_limit, task.keyed_schema)),
            content_key(spelled(field, task.former_limit, task.keyed_schema)),
        )
