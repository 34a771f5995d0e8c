"""The commands that build and query the corpus."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from upturn.cli.options import Conf, DryRun, Schema, Set, WarehouseAt, corpus_with, settings_from
from upturn.cli.shell import shell

app = Typer()

_INPUTS = "Files, folders, globs, URIs, or table:NAME."
_SAMPLE_WAREHOUSE = "sample-warehouse"
Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="FORMAT",
        help="text, turns, messages, threads, slack, discord, telegram, whatsapp, dailydialog, empathetic, "
        "personachat, topicalchat, wizard or meld. Default: told from each file.",
    ),
]
SourceName = Annotated[
    str | None, Option("--source", metavar="NAME", help="The name to store. Default: the file's or folder's.")
]
Restore = Annotated[bool, Option("--restore", help="Ingest again what `upturn forget` removed.")]


class Output(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


@app.command()
def run(
    inputs: Annotated[list[str] | None, Argument(help=f"{_INPUTS} Default: the bundled sample.")] = None,
    format: Format = None,
    source: SourceName = None,
    restore: Restore = False,
    dry_run: DryRun = False,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Ingest, label and find transitions; expand and rank if llm.model is set; report."""
    settings = settings_from(conf, set, warehouse, schema, {"ingest.format": format, "ingest.source": source})
    if not (inputs or settings.warehouse or settings.catalog_schema):
        settings = settings.model_copy(update={"warehouse": _SAMPLE_WAREHOUSE})
    corpus_with(settings).run(*inputs or [], restore=restore, dry_run=dry_run)


@app.command()
def ingest(
    inputs: Annotated[list[str], Argument(help=_INPUTS)],
    format: Format = None,
    source: SourceName = None,
    restore: Restore = False,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Add dialogues to `turns`, and bad rows to `rejects`."""
    settings = settings_from(conf, set, warehouse, schema, {"ingest.format": format, "ingest.source": source})
    print(corpus_with(settings).ingest(*inputs, restore=restore))


@app.command()
def inspect(
    input: Annotated[str, Argument(help="A file, folder or glob on this machine.")],
    format: Format = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Show how an input would be read: its format, columns, roles and first dialogues. Needs no Spark."""
    settings = settings_from(conf, set, shorthands={"ingest.format": format})
    from upturn.ingest.inspection import inspect

    for line in inspect(input, settings.ingest):
        print(line)


@app.command()
def label(warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None) -> None:
    """Label each turn's sentiment. Only new texts reach the model."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).label())


@app.command()
def transitions(warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None) -> None:
    """Judge each exchange, and select the dialogues in which a mood rises."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).transitions())


@app.command()
def report(
    output: Annotated[str | None, Option(metavar="FILE", help="Default: report.html in the warehouse.")] = None,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Write one HTML page about the corpus."""
    print(corpus_with(settings_from(conf, set, warehouse, schema, {"report": output})).report())


@app.command()
def sql(
    query: Annotated[str | None, Argument(help="Spark SQL. Tables go by their bare names. Default: a shell.")] = None,
    output: Annotated[Output, Option(help="How to print the rows.")] = Output.table,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Query the warehouse."""
    corpus = corpus_with(settings_from(conf, set, warehouse, schema))
    from upturn.report.results import print_result

    if query is None:
        shell(lambda statement: print_result(corpus.sql(statement), output))
    else:
        print_result(corpus.sql(query), output)


@app.command()
def status(warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None) -> None:
    """Say what is stored, what is stale, what was spent, and what to run next."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).status())


@app.command()
def forget(
    source: Annotated[list[str] | None, Option(metavar="NAME", help="A source to remove. Repeatable.")] = None,
    dialogue: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A dialogue_id or, with --source, the input's own id. Repeatable."),
    ] = None,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Remove sources or dialogues from every table, and keep them out."""
    corpus = corpus_with(settings_from(conf, set, warehouse, schema))
    print(corpus.forget(sources=source or [], dialogues=dialogue or []))
    print("Older versions of the tables still hold the text. `upturn vacuum --retain-hours 0` purges them.")


@app.command()
def vacuum(
    retain_hours: Annotated[float, Option(min=0, help="Keep what versions this recent need.")] = 168,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Delete the files that only old versions of the tables need."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).vacuum(retain_hours))
