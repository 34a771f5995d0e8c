"""The commands that check the judge on your own data, and fit it to that."""

from typing import Annotated

from typer import Argument, Option, Typer

from upturn.cli.options import Conf, Schema, Set, WarehouseAt, corpus_with, settings_from

app = Typer()


@app.command()
def review(
    file: Annotated[str, Argument(help="A new CSV file.")],
    llm: Annotated[bool, Option("--llm", help="Have llm.model fill in the verdicts.")] = False,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Draw a sample of exchanges, for someone to say which are rises."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).review(file, llm=llm))


@app.command()
def load_review(
    file: Annotated[str, Argument(help="A file from `upturn review`, with verdicts.")],
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="For rows that name no reviewer. Default: your login name.")
    ] = None,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Store the verdicts, which go over the judge's, and print its precision and recall."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).load_review(file, reviewer=reviewer))


@app.command()
def adapt(warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None) -> None:
    """Fit the judge to your reviews, and the reply scorer to your exchanges. Each is used only if it is better."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).adapt())
