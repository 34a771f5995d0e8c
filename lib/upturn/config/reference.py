"""Prints docs/settings.md: `python -m upturn.config.reference > docs/settings.md`."""

import ast
import inspect
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from upturn.config.sections import Section
from upturn.config.settings import Settings

_OPENING = """\
# Settings

To change a setting, give any command `--set key=value`, or `--conf` with a YAML file:

```
upturn run chats.csv --set transitions.min_p_rise=0.6
upturn run chats.csv --conf mine.yaml     # which holds   transitions: {min_p_rise: 0.6}
```

You may give each several times. Later ones win, and `--set` wins over `--conf`. An unknown key or a bad value is
refused before Spark starts. `conf/paper.yaml` holds the papers' settings.

In `--set`, `null` clears a value, and `[...]` and `{...}` are YAML. `UPTURN_DEBUG=1` shows a failure's whole trace.

`python -m upturn.config.reference` writes this page from the definitions, and a test keeps it current."""
# Each heading goes above the section that is its key. Other pages link to the headings.
_HEADINGS = {
    "ingest": "Ingest",
    "sentiment": "Sentiment and transitions",
    "llm": "LLM calls",
    "export": "Export and the chatbot",
}
_TABLE_HEAD = ["", "| Key | Default | Meaning |", "|---|---|---|"]


class Setting(NamedTuple):
    key: str
    default: str
    meaning: str


def reference() -> str:
    lines = [_OPENING, *_TABLE_HEAD]
    for section, settings in groupby(described_settings(), lambda setting: setting.key.partition(".")[0]):
        if section in _HEADINGS:
            lines += ["", f"## {_HEADINGS[section]}", *_TABLE_HEAD]
        lines += map(_row, settings)
    return "\n".join(lines)


def described_settings(section: type[Section] = Settings, prefix: str = "") -> Iterator[Setting]:
    """Every setting, as the page shows it. One with no docstring has an empty meaning."""
    docstrings = _field_docstrings(section)
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from described_settings(type(field.default), f"{prefix}{name}.")
        else:
            meaning, _, stated_default = docstrings.get(name, "").partition("\n\nDefault:")
            default = _cell(stated_default) or _written(field.get_default(call_default_factory=True))
            yield Setting(prefix + (field.alias or name), default, _cell(meaning))


def _field_docstrings(section: type[Section]) -> dict[str, str]:
    """Python discards the string under a field. Pydantic can read it from the source, but would at every start-up."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    docstrings = {}
    for statements in pairwise(ast.iter_child_nodes(definition)):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[name] = inspect.cleandoc(text)
    return docstrings


def _row(setting: Setting) -> str:
    default = f" {setting.default} " if setting.default else " "
    return f"| `{setting.key}` |{default}| {setting.meaning} |"


def _cell(text: str) -> str:
    return " ".join(text.split()).removesuffix(".")


def _written(default: object) -> str:
    match default:
        case None:
            return ""
        case bool():
            return str(default).lower()
        case int() | float():
            return f"{default:,}".removesuffix(".0")
        case tuple() | dict():
            return ", ".join(map(_written, default))
        case _:
            return f"`{default}`"


if __name__ == "__main__":
    print(reference())
