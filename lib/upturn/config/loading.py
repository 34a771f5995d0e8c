"""Settings from defaults, then `--conf` files, then `--set` pairs."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from upturn.config.sections import Section
from upturn.config.settings import Settings
from upturn.errors import UpturnError, first_line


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
