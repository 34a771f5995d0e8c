"""The short summary that ends a run."""

from collections.abc import Sequence
from operator import itemgetter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from upturn.labels import LABELS
from upturn.report.facts import Facts, Rows, around_first_rise

_COLOURS = {"negative": "red", "neutral": "yellow", "positive": "green"}
_EXAMPLES = 3


def print_summary(facts: Facts, before: Sequence[str], after: Sequence[str]) -> None:
    console = _console()
    console.print("\n".join(before), soft_wrap=True)
    console.print(_funnel_table(facts))
    console.print(_matrix_table(facts))
    for dialogue in facts.parts["examples"][:_EXAMPLES]:
        console.print(_example_table(dialogue["dialogue_id"], dialogue["turns"]))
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
        whole = "dialogues" if name == "PT dialogues" else "turns"
        table.add_row(name, f"{count:,}", "" if share is None else f"{share:.0%} of {whole}")
    return table


def _matrix_table(facts: Facts) -> Table:
    def show(corpus: str, start: str, end: str) -> str:
        share = facts.probabilities(corpus, "same_speaker").get((start, end))
        return "-" if share is None else f"{share:.0%}"

    table = _table("A speaker's next turn: all dialogues (PT corpus)", "from", *(f"to {label}" for label in LABELS))
    for start in LABELS:
        table.add_row(start, *(f"{show('all', start, end):>4} ({show('pt', start, end)})" for end in LABELS))
    return table


def _example_table(dialogue_id: str, turns: Rows) -> Table:
    table = _table(f"PT dialogue {dialogue_id}")
    table.min_width = 40
    for turn in around_first_rise(turns):
        text = Text(turn["text"], style="bold" if turn["brought_rise"] else "")
        label = Text(turn["label"] or "-", style=_COLOURS.get(turn["label"], ""))
        table.add_row(turn["speaker"], label, "↑" if turn["brought_rise"] else "", text)
    return table
