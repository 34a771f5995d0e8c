"""The `upturn` command. Heavy libraries are imported inside commands, so that help and mistakes are quick."""

import io
import logging
import os
import sys
from collections.abc import Sequence

import typer

from upturn.cli import chatbot, commonsense, corpus, reviews, sentiment
from upturn.errors import UpturnError

_INTERRUPTED = 130

app = typer.Typer(
    help="Turn conversations into training corpora for chatbots that leave people feeling better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(corpus.app)
app.add_typer(reviews.app)
app.add_typer(commonsense.app)
app.add_typer(sentiment.app)
app.add_typer(chatbot.app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Return on success, since Databricks counts even `sys.exit(0)` as a failure. Exit with 1 or 2 otherwise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Schedulers often set no locale, and the results are full of emoji.
        sys.stdout.reconfigure(encoding="utf-8")
    # Py4J logs a whole trace for the call that Ctrl-C breaks into, and at times another as it closes that socket.
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    logging.getLogger().addFilter(_not_an_interruption)
    try:
        app(arguments, prog_name="upturn")
    except SystemExit as exit:
        if exit.code == _INTERRUPTED:
            print("upturn: Interrupted. The same command goes on from here.", file=sys.stderr)
        if exit.code:
            raise
    except UpturnError as error:
        if os.environ.get("UPTURN_DEBUG"):
            raise
        print(f"upturn: {error}", file=sys.stderr)
        raise SystemExit(1) from None


def _not_an_interruption(record: logging.LogRecord) -> bool:
    return not (record.exc_info and record.exc_info[0] is KeyboardInterrupt)
