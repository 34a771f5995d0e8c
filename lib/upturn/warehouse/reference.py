"""Prints docs/tables.md: `python -m upturn.warehouse.reference > docs/tables.md`."""

from upturn.warehouse.definitions import FORMAT_VERSION, Erase, Keep, Rebuild
from upturn.warehouse.tables import TABLES
from upturn.warehouse.views import VIEWS


def reference() -> str:
    lines = [
        "# Tables and views",
        "",
        "`python -m upturn.warehouse.reference` writes this page from the definitions, and a test keeps it current.",
        "",
        f"Every table is plain Delta (reader version 1), with `upturn.format_version` = {FORMAT_VERSION}.",
        "A table appears when the stage that fills it first runs. Labels are `negative`, `neutral` and `positive`.",
    ]
    for table in TABLES.values():
        lines += ["", f"## {table.name}", "", f"{table.comment}.", "", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{field.name}` | `{field.type}` | {field.comment} |" for field in table.fields]
        lines += ["", f"`forget` {'; and '.join(map(_forgetting, table.forgetting))}."]
    lines += ["", "## Views", "", "| View | Holds |", "|---|---|"]
    lines += [f"| `{view.name}` | {view.comment} |" for view in VIEWS.values()]
    return "\n".join(lines)


def _forgetting(rule: Erase | Rebuild | Keep) -> str:
    if isinstance(rule, Erase):
        action = f"empties {', '.join(f'`{name}`' for name in rule.blank)} for" if rule.blank else "deletes the rows of"
        return f"{action} each {rule.trace} that it removes"
    return "makes it again from what is left" if isinstance(rule, Rebuild) else f"leaves it. {rule.why}"


if __name__ == "__main__":
    print(reference())
