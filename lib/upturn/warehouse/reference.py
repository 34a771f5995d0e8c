"""Prints docs/tables.md: `python -m upturn.warehouse.reference > docs/tables.md`."""

from upturn.warehouse.tables import FORMAT_VERSION, TABLES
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
    lines += ["", "## Views", "", "| View | Holds |", "|---|---|"]
    lines += [f"| `{view.name}` | {view.comment} |" for view in VIEWS.values()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())
