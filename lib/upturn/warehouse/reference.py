"""Prints docs/tables.md: `python -m upturn.warehouse.reference > docs/tables.md`."""

from itertools import groupby

from upturn.warehouse.definitions import FORMAT_VERSION, Erase, Keep, Rebuild, Table, Trace
from upturn.warehouse.tables import TABLES
from upturn.warehouse.views import VIEWS

_TERMS = """\
- **PT** means positively transitioned: someone's mood rises after a reply. **The PT paper** (arXiv 2208.04565) is the
  source of [the method](method.md) and [the chatbot](chatbot.md).
- **The judge** is the bundled model that [decides whether a mood rose](rises.md). **The reply scorer** predicts that
  from the reply, without seeing what the person said next.
- An **expansion** is [a reply that an LLM wrote](commonsense.md) to express one of 12 **relations**. They come from
  **ATOMIC**, a knowledge graph of everyday causes and effects. **The commonsense paper** (arXiv 2506.19483) is the
  source of that method.

Under each table is what `upturn forget` does to it."""
_FORGOTTEN: dict[Trace, str] = {
    "turn": "forgotten turns",
    "dialogue": "forgotten dialogues",
    "source": "forgotten sources",
    "post": "forgotten posts",
    "text": "texts that no remaining turn or expansion has",
    "call": "calls that quote a forgotten dialogue, unless a remaining expansion came from them",
    "broken row": "rows that name no dialogue and could belong to a forgotten one",
}


def reference() -> str:
    lines = [
        "# Tables and views",
        "",
        "`python -m upturn.warehouse.reference` writes this page from the definitions, and a test keeps it current.",
        "",
        f"Every table is plain Delta (reader version 1), with `upturn.format_version` = {FORMAT_VERSION}.",
        "A table appears when the stage that fills it first runs. Labels are `negative`, `neutral` and `positive`.",
        "",
        _TERMS,
    ]
    for table in TABLES.values():
        lines += ["", f"## {table.name}", "", f"{table.comment}.", "", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{field.name}` | `{field.type}` | {field.comment} |" for field in table.fields]
        lines += ["", f"`forget` {_forgetting(table)}."]
    lines += ["", "## Views", "", "| View | Holds |", "|---|---|"]
    lines += [f"| `{view.name}` | {view.comment} |" for view in VIEWS.values()]
    return "\n".join(lines)


def _forgetting(table: Table) -> str:
    """Rules that do the same thing share a clause."""
    clauses = []
    for action, rules in groupby(table.forgetting, _action):
        erased = [_FORGOTTEN[rule.trace] for rule in rules if isinstance(rule, Erase)]
        clauses.append(f"{action} for {_listed(erased)}" if erased else action)
    return ". It also ".join(clauses)


def _action(rule: Erase | Rebuild | Keep) -> str:
    if isinstance(rule, Erase):
        return f"sets {_listed([f'`{name}`' for name in rule.blank])} to null" if rule.blank else "deletes the rows"
    return "rebuilds this table from what is left" if isinstance(rule, Rebuild) else f"leaves it as it is. {rule.why}"


def _listed(items: list[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


if __name__ == "__main__":
    print(reference())
