"""The short summary that ends a run."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from upturn.labels import LABELS
from upturn.report.facts import ROLE_NAMES, Facts, Rows, describe_accuracy

_EXAMPLES = 3


def print_summary(facts: Facts, before: Sequence[str], after: Sequence[str]) -> None:
    console = _console()
    console.print("\n".join(before), soft_wrap=True)
    console.print(_funnel_table(facts))
    console.print(describe_accuracy(facts.accuracy), soft_wrap=True)
    for role in facts.roles:
        console.print(_matrix_table(facts, role))
    for rise in facts.rises[:_EXAMPLES]:
        console.print(_example_table(rise))
    print_ranking_metrics(facts.parts["ranking"])
    console.print("\n".join(["", *after]), soft_wrap=True)


def print_ranking_metrics(rows: Rows) -> None:
    if not rows:
        return
    names = ("top1", "top5", "top10", "mrr")
    table = _table("Ranking", "generator", "mode", "ranker", "n", "failed", *names)
    for row in sorted(rows, key=(who := itemgetter("model", "mode", "ranker"))):
        scores = ("-" if row[name] is None else f"{row[name]:.3f}" for name in names)
        table.add_row(*who(row), f"{row['n']:,}", f"{row['failures']:,}", *scores)
    table.add_row("chance", "", "", "", "", *(f"{rows[0][f'{name}_chance']:.3f}" for name in names))
    _console().print(table)


def _console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def _table(title: str, *columns: str) -> Table:
    return Table(
        *columns, title=f"\n{title}", title_justify="left", title_style="bold", box=None, show_header=bool(columns)
    )


def _funnel_table(facts: Facts) -> Table:
    table = _table("Funnel")
    for justify in ("left", "right", "left"):
        table.add_column(justify=justify)
    for name, count, share in facts.funnel:
        table.add_row(name, f"{count:,}", share)
    return table


def _matrix_table(facts: Facts, role: str | None) -> Table:
    def show(corpus: str, start: str, end: str) -> str:
        share = facts.probabilities(role, corpus, "same_speaker").get((start, end))
        return "-" if share is None else f"{share:.0%}"

    table = _table(
        f"A speaker's next turn, for {ROLE_NAMES[role]}: all dialogues (PT corpus)",
        "from",
        *(f"to {label}" for label in LABELS),
    )
    for start in LABELS:
        table.add_row(start, *(f"{show('all', start, end):>4} ({show('pt', start, end)})" for end in LABELS))
    return table


def _example_table(rise: Mapping[str, Any]) -> Table:
    table = _table(f"PT dialogue {rise['dialogue_id']}")
    table.min_width = 40
    table.add_row(rise["role"] or "A", "", Text(rise["before"]))
    table.add_row(rise["reply_role"] or "B", "↑", Text(rise["reply"], style="bold"))
    table.add_row(rise["role"] or "A", "", Text(rise["after"], style="green"))
    return table
