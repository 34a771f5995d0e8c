"""Settings for calling an LLM, and for the replies that it writes and ranks."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from upturn.config.sections import Section


class Llm(Section):
    model: str | None = Field(default=None, min_length=1)
    """The model's name at the endpoint. No call is made until this is set."""

    base_url: str | None = None
    """Any OpenAI-compatible endpoint.

    Default: `OPENAI_BASE_URL`, or OpenAI.
    """

    api_key_env: str = "OPENAI_API_KEY"
    """The name of the environment variable that holds the API key."""

    mode: Literal["live", "batch"] = "live"
    """`live` calls now. `batch` uses [the Batch API](llm.md#the-batch-api), at half the price, and a later run collects
    the replies.
    """

    requests_per_minute: float | None = Field(default=None, gt=0)
    """The most requests a minute, for the whole job. The server's own limit applies if it is lower."""

    tokens_per_minute: float | None = Field(default=None, gt=0)
    """The most tokens a minute, likewise. A request counts as its input plus its output limit."""

    max_cost_usd: float = Field(default=1.0, ge=0)
    """The most US dollars that one command may spend."""

    prices: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(default_factory=dict)
    """Dollars for a million input and output tokens: `--set 'llm.prices.MODEL=[0.75, 4.5]'`."""

    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"
    """How the server is asked for JSON. For one that takes no schema, use `json_object` or `none`."""

    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    """The request field that carries the output limit. Some servers, such as Ollama, need `max_tokens`."""

    temperature: float | None = Field(default=None, ge=0)
    """The sampling temperature. It is not sent unless set, since some models refuse it."""

    extra_body: dict[str, Any] = Field(default_factory=dict)
    """More fields for each request, as in `llm.extra_body.reasoning_effort=none`."""

    concurrency: int | None = Field(default=None, gt=0)
    """The most calls in flight at once, for the whole job.

    Default: 256; on localhost 8.
    """

    timeout_seconds: float = Field(default=120, gt=0)
    """How long to wait for one call's reply."""

    max_attempts: int = Field(default=6, gt=0)
    """How often a request is tried after server errors and time-outs. One that is throttled (429) gets three times as
    many tries, and one with a malformed reply two tries.
    """

    retry_failures: bool = False
    """Pay again for requests that were refused, malformed or cut off."""

    batch_wait_seconds: float = Field(default=0, ge=0)
    """How long to wait for batches before leaving them to a later run."""

    batch_max_requests: int = Field(default=50_000, gt=0, le=50_000)
    """The most requests in one batch."""

    batch_queued_tokens: int | None = Field(default=None, gt=0)
    """Your account's limit on input tokens in open batches. What does not fit is left to a later run."""

    journal: str | None = None
    """The folder where replies are saved as they arrive, until they go into `llm_calls`. Unity Catalog needs one in a
    Volume.

    Default: `_llm_journal` beside the tables.
    """

    @field_validator("extra_body")
    @classmethod
    def _within_the_cap(cls, body: dict[str, Any]) -> dict[str, Any]:
        if taken := body.keys() & {"model", "messages", "n", "stream", "max_tokens", "max_completion_tokens"}:
            raise ValueError(f"upturn sets `{min(taken)}` itself, to keep to the cost cap")
        return body


class Commonsense(Section):
    select: Literal["sample", "all", "pt"] = "sample"
    """Which dialogues [`expand`](commonsense.md) writes replies for: a `sample`, `all`, or with `pt` those in which a
    mood rises.
    """

    dialogues_per_source: int = Field(default=40, gt=0)
    """How many dialogues the sample takes from each source."""

    min_turns: int = Field(default=5, gt=0)
    """The sample takes only dialogues with at least this many turns."""

    max_turns: int = Field(default=10, gt=0)
    """The most turns of one dialogue that are expanded."""

    context_turns: int = Field(default=3, gt=0)
    """How many turns the LLM sees, including the one that it answers."""

    seed: int = 0
    """The random seed for the sample, and for the order in which a ranker sees the relations."""

    mode: Literal["zero_shot", "one_shot"] = "zero_shot"
    """`one_shot` adds to the prompt an example for each relation, from the local model COMET. `zero_shot` adds none."""

    ranker: Literal["llm", "accent"] = "llm"
    """What `rank` uses: the `llm`, or with `accent` [local models](commonsense.md#ranking)."""

    prompts: Path | None = None
    """A folder of prompt templates that replace the bundled ones."""

    expand_max_tokens: int = Field(default=4000, gt=0)
    """The most tokens that the LLM may write in one `expand` call, reasoning included. All of them count against
    `llm.tokens_per_minute`.
    """

    rank_max_tokens: int = Field(default=3000, gt=0)
    """The same, for one `rank` call. 120 is enough for a model that does not reason."""

    comet_model: str = "mismayil/comet-bart-ai2"
    """The commonsense model for `one_shot` and `accent`: any seq2seq checkpoint."""

    accent_extractor: str = "EchoShao8899/t5_event_relation_extractor"
    """For `accent`, the model that finds pairs of events in a reply."""

    accent_embedder: str = "sentence-transformers/paraphrase-MiniLM-L6-v2"
    """For `accent`, the model that compares an event with COMET's guesses."""

    beams: int = Field(default=10, gt=0)
    """The width of the beam search in COMET and the event extractor."""

    @model_validator(mode="after")
    def _window_can_be_filled(self) -> Self:
        if self.select == "sample" and self.min_turns > self.max_turns:
            raise ValueError("min_turns is more than max_turns")
        return self
