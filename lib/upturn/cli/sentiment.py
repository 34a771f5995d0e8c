"""The sentiment commands that need no Spark."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from upturn.cli.options import Conf, Set, settings_from
from upturn.errors import UpturnError

app = Typer()

_CHUNK_LINES = 100_000


@app.command()
def classify(
    file: Annotated[Path, Argument(help="One text a line; - for standard input.")],
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Print each line's sentiment as a JSON object, in order."""
    settings = settings_from(conf, set)
    from upturn.sentiment.classify import Labeller
    from upturn.text.delimited import with_mac_lines

    encoding = settings.ingest.encoding
    try:
        with open(sys.stdin.fileno() if str(file) == "-" else file, encoding=encoding, newline="\n") as opened:
            labeller, lines = Labeller(settings.sentiment), with_mac_lines(opened)
            while chunk := list(islice(lines, _CHUNK_LINES)):
                sys.stdout.writelines(
                    json.dumps(verdict, ensure_ascii=False) + "\n" for verdict in labeller.label(chunk)
                )
    except UnicodeError:
        raise UpturnError(
            f"{file} is not {encoding} text. Name its encoding with --set ingest.encoding=NAME."
        ) from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UpturnError(f"Cannot read {file}: {error.strerror}.") from None


@app.command()
def train_sentiment(
    files: Annotated[list[Path], Argument(help="CSV, TSV or JSONL: texts with labels, or reviews with stars.")],
    output: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    test: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The test split. Default: a share of FILES. Repeatable."),
    ] = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Fine-tune a sentiment predictor, and print how well it does."""
    settings = settings_from(conf, set)
    for file in [*files, *(test or [])]:
        if not file.is_file():
            raise UpturnError(f"There is no such file: {file}")
    from upturn.sentiment.training import train_sentiment

    print(train_sentiment(files, test or [], output, settings))
