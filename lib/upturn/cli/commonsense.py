"""The commands that call an LLM."""

from typer import Typer

from upturn.cli.options import Conf, DryRun, Schema, Set, WarehouseAt, corpus_with, settings_from

app = Typer()


@app.command()
def expand(
    dry_run: DryRun = False, warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None
) -> None:
    """Have an LLM write a next turn for each of 12 commonsense relations."""
    corpus = corpus_with(settings_from(conf, set, warehouse, schema))
    print(corpus.estimate(rank=False) if dry_run else corpus.expand())


@app.command()
def rank(
    dry_run: DryRun = False, warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None
) -> None:
    """Have an LLM, or ACCENT, rank the relations by how well they fit each expansion."""
    corpus = corpus_with(settings_from(conf, set, warehouse, schema))
    print(corpus.estimate(expand=False) if dry_run else corpus.rank())
    if not dry_run:
        from upturn.report.summary import print_ranking_metrics

        print_ranking_metrics([row.asDict() for row in corpus.sql("SELECT * FROM ranking_metrics").collect()])
