"""The commands that build and query the corpus."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option, Typer

from upturn.cli.options import Conf, DryRun, Schema, Set, WarehouseAt, settings_from
from upturn.errors import UpturnError

app = Typer()

_INPUTS = "Files, folders, globs, URIs, or table:NAME."
_SAMPLE_WAREHOUSE = "sample-warehouse"
Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="FORMAT",
        help="text, turns, messages, threads, dailydialog, empathetic, personachat, topicalchat, wizard or meld. "
        "Default: told from each file.",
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
    """Ingest, label and find transitions; expand and rank if llm.model is set; print a summary."""
    settings = settings_from(conf, set, warehouse, schema, {"ingest.format": format, "ingest.source": source})
    if not (inputs or settings.warehouse or settings.catalog_schema):
        settings = settings.model_copy(update={"warehouse": _SAMPLE_WAREHOUSE})
    from upturn.pipeline.main_job import run_main_job
    from upturn.report.summary import print_summary

    log, estimates = run_main_job(settings, inputs or [], restore=restore, dry_run=dry_run)
    print_summary(log.warehouse, [*map(str, log.stages), *estimates])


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
    from upturn.pipeline.ingest import ingest
    from upturn.pipeline.opening import writing

    with writing(settings, inputs) as log:
        print(ingest(log, inputs, settings.ingest, restore=restore))


@app.command()
def label(warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None) -> None:
    """Label each turn's sentiment. Only new texts reach the model."""
    settings = settings_from(conf, set, warehouse, schema)
    from upturn.pipeline.label import Voters, check_model_loads, label
    from upturn.pipeline.opening import writing

    voters = Voters.resolve(settings.sentiment)
    with writing(settings) as log:
        check_model_loads(log, voters)
        print(label(log, voters))


@app.command()
def transitions(warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None) -> None:
    """Find transitions, and select the dialogues in which a mood rises."""
    settings = settings_from(conf, set, warehouse, schema)
    from upturn.pipeline.opening import writing
    from upturn.pipeline.transitions import transitions

    with writing(settings) as log:
        print(transitions(log, settings))


@app.command()
def sql(
    query: Annotated[str, Argument(help="Spark SQL. Tables go by their bare names.")],
    output: Annotated[Output, Option(help="How to print the rows.")] = Output.table,
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Query the warehouse."""
    settings = settings_from(conf, set, warehouse, schema)
    from upturn.pipeline import sql
    from upturn.pipeline.opening import open_warehouse
    from upturn.report.results import print_result

    print_result(sql.query(open_warehouse(settings), query), output)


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
    settings = settings_from(conf, set, warehouse, schema)
    if not source and not dialogue:
        raise UpturnError("Say what to forget, with --source NAME or --dialogue ID.")
    from upturn.pipeline.forget import forget
    from upturn.pipeline.opening import writing

    with writing(settings) as log:
        print(forget(log, source or [], dialogue or [], settings.llm.journal))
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
    settings = settings_from(conf, set, warehouse, schema)
    from upturn.pipeline.opening import writing
    from upturn.pipeline.vacuum import vacuum

    with writing(settings) as log:
        print(vacuum(log, retain_hours))
