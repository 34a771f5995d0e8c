"""The short summary that ends a run."""

import shlex
from collections.abc import Sequence

from pyspark.sql import Row
from pyspark.sql import functions as F
from rich.console import Console
from rich.table import Table
from rich.text import Text

from upturn.labels import LABELS
from upturn.privacy import mask
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import PT_DIALOGUES, RANKING_METRICS, TRANSITION_MATRIX, TURN_SENTIMENT

_COLOURS = {"negative": "red", "neutral": "yellow", "positive": "green"}
_EXAMPLES = 3


def funnel(warehouse: Warehouse) -> dict[str, int]:
    counted = warehouse.read(TURN_SENTIMENT).agg(
        F.count_distinct("dialogue_id").alias("dialogues"),
        F.count("*").alias("turns"),
        F.count("label").alias("labelled"),
        F.count_if(F.col("label_source") == "disagreed").alias("disagreed"),
        F.count_if(F.col("label_source") == "unsure").alias("unsure"),
    )
    return counted.collect()[0].asDict() | {"PT dialogues": warehouse.read(PT_DIALOGUES).count()}


def print_summary(warehouse: Warehouse, lines: Sequence[str]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print("\n".join(lines), soft_wrap=True)
    console.print()
    console.print(_funnel_table(funnel(warehouse)), end="\n")
    console.print()
    console.print(_matrix_table(warehouse.read(TRANSITION_MATRIX).where("kind = 'same_speaker'").collect()))

    shortest_first = warehouse.read(PT_DIALOGUES).orderBy(F.size("turns"), "dialogue_id")
    for dialogue in shortest_first.limit(_EXAMPLES).collect():
        console.print()
        console.print(_example_table(dialogue))

    print_ranking_metrics(warehouse)
    where = f"--schema {warehouse.schema}" if warehouse.schema else f"--warehouse {shlex.quote(warehouse.name)}"
    statement = "SELECT dialogue_id, turns.text FROM pt_dialogues LIMIT 5"
    console.print(f'\nTry next:\n  upturn sql "{statement}" {where}', soft_wrap=True)


def print_ranking_metrics(warehouse: Warehouse) -> None:
    rows = sorted(warehouse.read(RANKING_METRICS).collect()) if warehouse.exists(RANKING_METRICS) else []
    if not rows:
        return
    names = ("top1", "top5", "top10", "mrr")
    table = _table("\nRanking", "generator", "mode", "ranker", "n", "failed", *names)
    for row in rows:
        scores = ("-" if row[name] is None else f"{row[name]:.3f}" for name in names)
        table.add_row(row.model, row.mode, row.ranker, f"{row.n:,}", f"{row.failures:,}", *scores)
    table.add_row("chance", "", "", "", "", *(f"{rows[0][f'{name}_chance']:.3f}" for name in names))
    Console(highlight=False, markup=False, emoji=False).print(table)


def _table(title: str, *columns: str) -> Table:
    return Table(*columns, title=title, title_justify="left", title_style="bold", box=None, show_header=bool(columns))


def _funnel_table(counts: dict[str, int]) -> Table:
    table = _table("Funnel")
    for justify in ("left", "right", "left"):
        table.add_column(justify=justify)
    for name, count in counts.items():
        whole = "dialogues" if name == "PT dialogues" else "turns"
        share = "" if name in ("dialogues", "turns") else f"{count / max(counts[whole], 1):.0%} of {whole}"
        table.add_row(name, f"{count:,}", share)
    return table


def _matrix_table(cells: list[Row]) -> Table:
    shares = {(cell.corpus, cell.from_label, cell.to_label): cell.probability for cell in cells}

    def show(corpus: str, start: str, end: str) -> str:
        return "   -" if (share := shares.get((corpus, start, end))) is None else f"{share:4.0%}"

    table = _table("A speaker's next turn: all dialogues (PT corpus)", "from", *(f"to {label}" for label in LABELS))
    for start in LABELS:
        table.add_row(start, *(f"{show('all', start, end)} ({show('pt', start, end).strip()})" for end in LABELS))
    return table


def _example_table(dialogue: Row) -> Table:
    table = _table(f"PT dialogue {dialogue.dialogue_id}")
    table.min_width = 40
    # Speakers' names are often handles, so they are shown as letters.
    order = list(dict.fromkeys(turn.speaker for turn in dialogue.turns))
    rise = next(place for place, turn in enumerate(dialogue.turns) if turn.brought_rise)
    for turn in dialogue.turns[max(rise - 2, 0) : rise + 2]:
        text = Text(mask(turn.text)[:200], style="bold" if turn.brought_rise else "")
        label = Text(turn.label or "-", style=_COLOURS.get(turn.label, ""))
        table.add_row(chr(ord("A") + order.index(turn.speaker) % 26), label, "↑" if turn.brought_rise else "", text)
    return table
