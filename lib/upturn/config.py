"""Typed settings: defaults, then `--conf` files, then `--set` pairs."""

import codecs
import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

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
    source: str | None = Field(None, min_length=1)
    encoding: str = "utf-8"
    columns: Columns = Columns()
    max_reject_share: float = Field(0.2, ge=0, le=1)
    max_turn_chars: int = Field(100_000, gt=0)
    max_dialogue_turns: int = Field(10_000, gt=0)
    max_record_mb: int = Field(256, gt=0)

    @field_validator("encoding")
    @classmethod
    def _known_codec(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError as error:
            raise ValueError("not an encoding that Python knows") from error


class Sentiment(Section):
    model: str = Field("default", min_length=1)
    labels: dict[str, Label] = Field(default_factory=dict)
    vote: Vote = "agree"
    min_confidence: float = Field(0.6, ge=0, le=1)
    emoji_table: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    max_tokens: int = Field(256, ge=8)
    batch_tokens: int | None = Field(None, gt=0)
    commit_seconds: float = Field(30, gt=0)


class TrainSentiment(Section):
    base_model: str = "intfloat/e5-small-v2"
    lora_rank: int = Field(8, ge=0)
    lora_alpha: int = Field(16, gt=0)
    lora_modules: tuple[str, ...] | None = None
    learning_rate: float | None = Field(None, gt=0)
    warmup_share: float = Field(0.05, ge=0, lt=1)
    batch_size: int = Field(128, gt=0)
    epochs: int = Field(2, gt=0)
    balance_classes: bool = True
    validation_share: float = Field(0.05, gt=0, lt=0.5)
    test_share: float = Field(0.05, gt=0, lt=0.5)
    text_column: str | None = None
    label_column: str | None = None
    seed: int = 0


class Transitions(Section):
    rule: Rule = "rise"


class Settings(Section):
    warehouse: str | None = Field(None, min_length=1)
    catalog_schema: str | None = Field(None, alias="schema", pattern=r"^[\w-]+(\.[\w-]+)?$")
    spark: dict[str, str | bool] = Field(default_factory=dict)
    ingest: Ingest = Ingest()
    sentiment: Sentiment = Sentiment()
    train_sentiment: TrainSentiment = TrainSentiment()
    transitions: Transitions = Transitions()


def load_settings(files: Sequence[Path] = (), pairs: Sequence[str] = ()) -> Settings:
    """Merge YAML files and `key=value` pairs, later over earlier, and check the result."""
    tree: dict[str, Any] = {}
    for file in files:
        _merge(tree, _read_file(file))
    for pair in pairs:
        _merge(tree, _read_pair(pair))
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise UpturnError(_explain(error)) from None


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
    if text == "null" or text.startswith(("[", "{")):
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise UpturnError(f"Cannot read the value of {key}: {first_line(error)}") from None
    # Spark's own keys hold dots, so they stay whole.
    for part in reversed(["spark", key] if key.startswith("spark.") else key.split(".")):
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
