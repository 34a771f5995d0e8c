"""Every setting, with its type and default. docs/settings.md says what each means."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeFloat, field_validator, model_validator

from upturn.labels import Label

Format = Literal[
    "auto",
    "text",
    "turns",
    "messages",
    "threads",
    "dailydialog",
    "empathetic",
    "personachat",
    "topicalchat",
    "wizard",
    "meld",
    "slack",
    "discord",
    "telegram",
    "whatsapp",
]
Vote = Literal["agree", "strict", "model", "given"]
Rule = Literal["judged", "rise", "to_positive"]


Item = TypeVar("Item")
# A list, or its items separated by commas.
Several = Annotated[
    tuple[Item, ...],
    BeforeValidator(lambda value: [part.strip() for part in value.split(",")] if isinstance(value, str) else value),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Columns(Section):
    """The input's name for a column, where it is not one of the usual ones."""

    dialogue_id: str | None = None
    turn_index: str | None = None
    speaker: str | None = None
    text: str | None = None
    label: str | None = None
    role: str | None = None
    sent_at: str | None = None
    messages: str | None = None
    post_id: str | None = None
    parent_id: str | None = None


class Ingest(Section):
    format: Format = "auto"
    source: str | None = Field(default=None, min_length=1)
    encoding: str = "utf-8"
    columns: Columns = Columns()
    assistants: Several[str] = ()
    keep: Several[str] = ()
    day_first: bool | None = None
    dialogue_from: Literal["column", "file", "folder"] = "column"
    max_silence_hours: float | None = Field(default=None, gt=0)
    max_reject_share: float = Field(default=0.2, ge=0, le=1)
    max_turn_chars: int = Field(default=100_000, gt=0)
    max_dialogue_turns: int = Field(default=10_000, gt=0)
    max_record_mb: int = Field(default=256, gt=0)

    @field_validator("encoding")
    @classmethod
    def _known_codec(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError as error:
            raise ValueError("not an encoding that Python knows") from error


class Sentiment(Section):
    model: str = Field(default="default", min_length=1)
    labels: dict[str, Label] = Field(default_factory=dict)
    vote: Vote = "agree"
    min_confidence: float = Field(default=0.7, ge=0, le=1)
    emoji_table: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "full"] = "auto"
    max_tokens: int = Field(default=256, ge=8)
    batch_tokens: int | None = Field(default=None, gt=0)
    commit_seconds: float = Field(default=30, gt=0)


class TrainSentiment(Section):
    base_model: str = "intfloat/e5-small-v2"
    lora_rank: int = Field(default=8, ge=0)
    lora_alpha: int = Field(default=16, gt=0)
    lora_modules: tuple[str, ...] | None = None
    learning_rate: float | None = Field(default=None, gt=0)
    warmup_share: float = Field(default=0.05, ge=0, lt=1)
    batch_size: int = Field(default=128, gt=0)
    epochs: int = Field(default=2, gt=0)
    balance_classes: bool = True
    validation_share: float = Field(default=0.05, gt=0, lt=0.5)
    test_share: float = Field(default=0.05, gt=0, lt=0.5)
    text_column: str | None = None
    label_column: str | None = None
    seed: int = 0


class Transitions(Section):
    rule: Rule = "judged"
    min_p_rise: float = Field(default=0.5, gt=0, le=1)


class Review(Section):
    exchanges: int = Field(default=300, gt=0, le=20_000)
    max_tokens: int = Field(default=3000, gt=0)
    seed: int = 0


class Llm(Section):
    model: str | None = Field(default=None, min_length=1)
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    mode: Literal["live", "batch"] = "live"
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    max_cost_usd: float = Field(default=1.0, ge=0)
    # US dollars for a million input tokens and for a million output tokens, by model.
    prices: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(default_factory=dict)
    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    temperature: float | None = Field(default=None, ge=0)
    extra_body: dict[str, Any] = Field(default_factory=dict)
    concurrency: int | None = Field(default=None, gt=0)
    timeout_seconds: float = Field(default=120, gt=0)
    max_attempts: int = Field(default=6, gt=0)
    retry_failures: bool = False
    batch_wait_seconds: float = Field(default=0, ge=0)
    batch_max_requests: int = Field(default=50_000, gt=0, le=50_000)
    batch_queued_tokens: int | None = Field(default=None, gt=0)
    journal: str | None = None

    @field_validator("extra_body")
    @classmethod
    def _within_the_cap(cls, body: dict[str, Any]) -> dict[str, Any]:
        if taken := body.keys() & {"model", "messages", "n", "stream", "max_tokens", "max_completion_tokens"}:
            raise ValueError(f"upturn sets `{min(taken)}` itself, to keep to the cost cap")
        return body


class Commonsense(Section):
    select: Literal["sample", "all", "pt"] = "sample"
    dialogues_per_source: int = Field(default=40, gt=0)
    min_turns: int = Field(default=5, gt=0)
    max_turns: int = Field(default=10, gt=0)
    context_turns: int = Field(default=3, gt=0)
    seed: int = 0
    mode: Literal["zero_shot", "one_shot"] = "zero_shot"
    ranker: Literal["llm", "accent"] = "llm"
    prompts: Path | None = None
    expand_max_tokens: int = Field(default=4000, gt=0)
    rank_max_tokens: int = Field(default=3000, gt=0)
    comet_model: str = "mismayil/comet-bart-ai2"
    accent_extractor: str = "EchoShao8899/t5_event_relation_extractor"
    accent_embedder: str = "sentence-transformers/paraphrase-MiniLM-L6-v2"
    beams: int = Field(default=10, gt=0)

    @model_validator(mode="after")
    def _window_can_be_filled(self) -> Self:
        if self.select == "sample" and self.min_turns > self.max_turns:
            raise ValueError("min_turns is more than max_turns")
        return self


class Export(Section):
    kind: Literal["conversations", "preferences"] = "conversations"
    where: str | None = Field(default=None, min_length=1)
    top: int | None = Field(default=None, gt=0)
    whole_dialogues: bool = False
    pt: bool = True
    sources: Several[str] = ()
    expansions: bool = False
    max_true_rank: int = Field(default=3, ge=1, le=12)
    expansion_labels: Several[Label] = ("positive",)
    emoji: Literal["keep", "drop"] = "keep"
    keep: Several[str] = ()
    mask: bool = True
    tidy: bool = True
    max_offence: float = Field(default=0.12, gt=0, le=1)
    offence_model: str = Field(default="unitary/toxic-bert", min_length=1)
    max_similarity: float = Field(default=0.7, ge=0.3, le=1)
    max_same_reply: int = Field(default=3, ge=0)
    validation_share: float = Field(default=0.05, ge=0, lt=0.5)
    test_share: float = Field(default=0.05, ge=0, lt=0.5)
    seed: int = 0
    versions: dict[Literal["turns", "exchanges", "pt_dialogues", "expansions", "rankings"], int] = Field(
        default_factory=dict
    )


class Chatbot(Section):
    # None is DialoGPT-large, or DialoGPT-medium for the reverse model.
    base_model: str | None = None
    lora_rank: int = Field(default=0, ge=0)
    lora_alpha: int = Field(default=16, gt=0)
    batch_dialogues: int = Field(default=32, gt=0)
    learning_rate: float = Field(default=1.5e-4, gt=0)
    warmup_steps: int = Field(default=2000, ge=0)
    max_grad_norm: float = Field(default=1.0, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    epochs: int = Field(default=5, gt=0)
    max_steps: int | None = Field(default=None, gt=0)
    max_length: int = Field(default=256, ge=8)
    loss: Literal["assistant", "all", "rise"] = "assistant"
    eval_steps: int = Field(default=500, gt=0)
    eval_dialogues: int = Field(default=2000, gt=0)
    patience: int = Field(default=3, gt=0)
    micro_batch_tokens: int | None = Field(default=None, gt=0)
    compile: bool = True
    device: Literal["auto", "cpu", "cuda"] = "auto"
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _higher_rate_for_lora(cls, given: Any) -> Any:
        uses_lora = isinstance(given, dict) and given.get("lora_rank", 0) not in (0, "0")
        return {"learning_rate": 5e-4} | given if uses_lora else given


class Replies(Section):
    top_k: int = Field(default=10, gt=0)
    temperature: float = Field(default=1.0, gt=0)
    candidates: int = Field(default=10, gt=0)
    max_tokens: int = Field(default=48, ge=4)
    rise_weight: float = Field(default=0, ge=0, le=1)
    history_tokens: int = Field(default=128, ge=8)
    cuda_graph: bool = True
    seed: int | None = None


class Evaluate(Section):
    dialogues: int = Field(default=100, gt=0)
    context_turns: int = Field(default=1, gt=0)
    scorer: str = "openai-community/gpt2"
    context_per_token: bool = False
    seed: int = Field(default=0, ge=0)


class Settings(Section):
    warehouse: str | None = Field(default=None, min_length=1)
    catalog_schema: str | None = Field(default=None, alias="schema", pattern=r"^[\w-]+(\.[\w-]+)?$")
    report: str | None = Field(default=None, min_length=1)
    scratch: str | None = Field(default=None, min_length=1)
    spark: dict[str, str | bool] = Field(default_factory=dict)
    ingest: Ingest = Ingest()
    sentiment: Sentiment = Sentiment()
    train_sentiment: TrainSentiment = TrainSentiment()
    transitions: Transitions = Transitions()
    review: Review = Review()
    llm: Llm = Llm()
    commonsense: Commonsense = Commonsense()
    export: Export = Export()
    chatbot: Chatbot = Chatbot()
    replies: Replies = Replies()
    evaluate: Evaluate = Evaluate()
