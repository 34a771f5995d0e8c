"""The report: one HTML page that needs nothing else."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from upturn.commonsense.prompting import RELATIONS
from upturn.exchanges.rates import FEWEST_TO_RANK, wilson
from upturn.labels import LABELS
from upturn.report import diagrams
from upturn.report.facts import ROLE_NAMES, Facts, Rows, describe_accuracy


def render(facts: Facts, name: str) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"number": _number, "by": _by}
    return pages.get_template("page.html").render(
        facts.parts,
        facts=facts,
        name=name,
        made=datetime.now(UTC),
        accuracy=describe_accuracy(facts.accuracy),
        role_names=ROLE_NAMES,
        labels=LABELS,
        relations=RELATIONS,
        diagrams=diagrams,
        wilson=wilson,
        fewest=FEWEST_TO_RANK,
    )


def _number(value: float | None, form: str = ",") -> str:
    return "–" if value is None else format(value, form)


def _by(rows: Rows, *columns: str) -> dict[tuple[object, ...], Rows]:
    groups: dict[tuple[object, ...], Rows] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return dict(sorted(groups.items()))
