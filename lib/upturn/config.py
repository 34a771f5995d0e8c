"""Typed settings: defaults, then `--conf` files, then `--set` pairs."""

import codecs
import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError, field_validator, model_validator

from upturn.errors import UpturnError, first_line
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
]
Vote = Literal["agree", "strict", "model", "given"]
Rule = Literal["rise", "to_positive"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Columns(Section):
    """The input's name for a column, where it is not one of the usual ones."""

    dialogue_id: str | None = None
    turn_index: str | None = None
    speaker: str | None = None
    text: str | None = None
    label: str | None = None
    messages: str | None = None
    post_id: str | None = None
    parent_id: str | None = None


class Ingest(Section):
    format: Format = "auto"
    source: str | None = Field(default=None, min_length=1)
    encoding: str = "utf-8"
    columns: Columns = Columns()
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
    rule: Rule = "rise"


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
    expand_max_tokens: int = Field(default=1000, gt=0)
    rank_max_tokens: int = Field(default=120, gt=0)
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
    pt: bool = True
    sources: tuple[str, ...] = ()
    expansions: bool = False
    max_true_rank: int = Field(default=3, ge=1, le=12)
    expansion_labels: tuple[Label, ...] = ("positive",)
    emoji: Literal["keep", "drop"] = "keep"
    mask: bool = True
    validation_share: float = Field(default=0.05, ge=0, lt=0.5)
    test_share: float = Field(default=0.05, ge=0, lt=0.5)
    seed: int = 0
    versions: dict[Literal["turns", "pt_dialogues", "expansions", "rankings"], int] = Field(default_factory=dict)

    @field_validator("sources", "expansion_labels", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class Chatbot(Section):
    # None is DialoGPT-large, or DialoGPT-medium for the reverse model.
    base_model: str | None = None
    batch_dialogues: int = Field(default=32, gt=0)
    learning_rate: float = Field(default=1.5e-4, gt=0)
    warmup_steps: int = Field(default=2000, ge=0)
    max_grad_norm: float = Field(default=1.0, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    epochs: int = Field(default=5, gt=0)
    max_steps: int | None = Field(default=None, gt=0)
    max_length: int = Field(default=256, ge=8)
    loss: Literal["all", "rise"] = "all"
    eval_steps: int = Field(default=500, gt=0)
    eval_dialogues: int = Field(default=2000, gt=0)
    patience: int = Field(default=3, gt=0)
    micro_batch_tokens: int | None = Field(default=None, gt=0)
    compile: bool = True
    device: Literal["auto", "cpu", "cuda"] = "auto"
    seed: int = Field(default=0, ge=0)


class Replies(Section):
    top_k: int = Field(default=10, gt=0)
    temperature: float = Field(default=1.0, gt=0)
    candidates: int = Field(default=10, gt=0)
    max_tokens: int = Field(default=48, ge=4)
    history_tokens: int = Field(default=128, ge=8)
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
    spark: dict[str, str | bool] = Field(default_factory=dict)
    ingest: Ingest = Ingest()
    sentiment: Sentiment = Sentiment()
    train_sentiment: TrainSentiment = TrainSentiment()
    transitions: Transitions = Transitions()
    llm: Llm = Llm()
    commonsense: Commonsense = Commonsense()
    export: Export = Export()
    chatbot: Chatbot = Chatbot()
    replies: Replies = Replies()
    evaluate: Evaluate = Evaluate()


def load_settings(files: Sequence[Path] = (), pairs: Sequence[str] = ()) -> Settings:
    """Merge YAML files and `key=value` pairs, later over earlier, and check the result."""
    tree: dict[str, Any] = {}
    for file in files:
        _merge(tree, _read_file(file))
    for pair in pairs:
        _merge(tree, _read_pair(pair))
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        raise UpturnError(_explain(error)) from None
    if settings.warehouse and settings.catalog_schema:
        raise UpturnError("Give a warehouse or a schema, not both.")
    return settings


def _read_file(file: Path) -> dict[str, Any]:
    try:
        tree = yaml.safe_load(file.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise UpturnError(f"Cannot read the settings in {file}: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict):
        raise UpturnError(f"{file} must hold `key: value` settings.")
    return tree


def _read_pair(pair: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in pair.partition("="))
    if not equals:
        raise UpturnError(f"--set takes key=value, not {pair!r}.")
    # Scalars stay text for pydantic to convert: YAML would read a source named `no` as false.
    value: Any = text
    if text == "null" or text.startswith(("[", "{")) or key.startswith("llm.extra_body."):
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise UpturnError(f"Cannot read the value of {key}: {first_line(error)}") from None
    # Spark's own keys and the names of models hold dots, so they stay whole.
    path = ["spark", key] if key.startswith("spark.") else key.split(".", 2 if key.startswith("llm.prices.") else -1)
    for part in reversed(path):
        value = {part: value}
    return dict(value)


def _merge(tree: dict[str, Any], update: dict[str, Any]) -> None:
    for key, value in update.items():
        if isinstance(value, dict):
            if not isinstance(tree.get(key), dict):
                tree[key] = {}
            _merge(tree[key], value)
        else:
            tree[str(key)] = value


def setting_names(section: type[BaseModel] = Settings, prefix: str = "") -> list[str]:
    """Every dotted key that `--set` takes."""
    names = []
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            names += setting_names(type(field.default), f"{prefix}{name}.")
        else:
            names.append(prefix + (field.alias or name))
    return names


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    if problem["type"] != "extra_forbidden":
        return f"Bad value {value!r} for {key}: {problem['msg'].removeprefix('Value error, ')}."
    while isinstance(value, dict) and value:
        child, value = next(iter(value.items()))
        key += f".{child}"
    close = difflib.get_close_matches(key, setting_names(), n=1)
    hint = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them all."
    return f"Unknown setting {key}. {hint}"
