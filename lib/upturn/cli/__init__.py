"""The `upturn` command. Heavy libraries are imported inside commands, so that help and mistakes are quick."""

import io
import os
import sys
from collections.abc import Sequence

import typer

from upturn.cli import chatbot, commonsense, corpus, sentiment
from upturn.errors import UpturnError

app = typer.Typer(
    help="Turn conversations into training corpora for chatbots that leave people feeling better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(corpus.app)
app.add_typer(commonsense.app)
app.add_typer(sentiment.app)
app.add_typer(chatbot.app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Return on success, since Databricks counts even `sys.exit(0)` as a failure. Exit with 1 or 2 otherwise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Schedulers often set no locale, and the results are full of emoji.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(arguments, prog_name="upturn")
    except SystemExit as exit:
        if exit.code:
            raise
    except Exception as error:
        from_spark = type(error).__module__.startswith(("pyspark", "py4j", "delta"))
        if os.environ.get("UPTURN_DEBUG") or not (from_spark or isinstance(error, UpturnError)):
            raise
        from upturn.spark.failures import describe_failure

        print(f"upturn: {describe_failure(error)}", file=sys.stderr)
        raise SystemExit(1) from None
