"""The commands that make, use and measure the chatbot."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from upturn.cli.options import Conf, Schema, Set, WarehouseAt, settings_from

if TYPE_CHECKING:
    from upturn.config import Settings

app = Typer()


@app.command()
def export(
    destination: Annotated[str, Argument(metavar="DIR", help="A folder or URI for the files.")],
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Write train, validation and test files, and a dataset card."""
    settings = settings_from(conf, set, warehouse, schema)
    from upturn.pipeline.export import export
    from upturn.pipeline.opening import writing

    with writing(settings) as log:
        print(export(log, destination, settings.export))


@app.command()
def train_chatbot(
    export_dir: Annotated[Path, Argument(help="A folder that `upturn export` wrote.")],
    output: Annotated[Path, Option(metavar="DIR", help="A folder for the model. Training resumes if it has begun.")],
    reverse: Annotated[bool, Option("--reverse", help="Train the reverse model, which reranks replies.")] = False,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Fine-tune a chatbot. For several GPUs or nodes, use torchrun jobs/train_chatbot.py."""
    settings = settings_from(conf, set)
    from upturn.chatbot.training import train_chatbot

    if state := train_chatbot(export_dir, output, settings.chatbot, reverse=reverse):
        print(f"Trained for {state.step:,} steps. The model is in {output}")
        if state.best:
            (_, before), (step, after) = state.perplexities[0], state.best
            print(f"Validation perplexity: {before:.2f} before, {after:.2f} at step {step:,}")


@app.command()
def chat(
    model: Annotated[str, Argument(metavar="MODEL_DIR", help="A folder or a hub id.")],
    reverse_model: Annotated[
        str | None, Option("--reverse-model", "--reverse", metavar="DIR", help="Rerank by MMI.")
    ] = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Talk to a chatbot: a turn a line. /reset starts again, and /quit or Ctrl-D ends."""
    settings = settings_from(conf, set)
    from upturn.chatbot.replies import Chatbot

    chatbot = Chatbot(model, reverse_model, settings.replies, settings.chatbot.device)
    you, bot = ("you> ", "bot> ") if sys.stdin.isatty() else ("", "")
    history: list[str] = []
    with suppress(EOFError):
        while (line := input(you).strip()) != "/quit":
            if line == "/reset":
                history.clear()
            elif line:
                history += [line, chatbot.reply([*history, line])]
                print(bot + history[-1], flush=True)


@app.command()
def evaluate(
    data: Annotated[Path, Argument(metavar="EXPORT_DIR", help="An export, or one JSON lines file of `messages`.")],
    system: Annotated[
        list[str] | None,
        Option(metavar="NAME=SOURCE", help="MODEL, or MODEL,REVERSE_MODEL, or a file of replies. Repeatable."),
    ] = None,
    output: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("evaluation"),
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Score systems beside the human replies. With --warehouse or --schema, also load the results."""
    settings = settings_from(conf, set, warehouse, schema)
    from upturn.chatbot.evaluation import evaluate

    evaluation = evaluate(data, system or [], settings)
    evaluation.save(output)
    print(evaluation.table())
    if warehouse or schema:
        _load(output, settings)


@app.command()
def load_evaluation(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `upturn evaluate` wrote.")],
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Load an evaluation's results into the warehouse, for SQL and the report."""
    _load(folder, settings_from(conf, set, warehouse, schema))


def _load(folder: Path, settings: "Settings") -> None:
    from upturn.pipeline.evaluations import load_evaluation
    from upturn.pipeline.opening import writing

    with writing(settings, create=True) as log:
        print(load_evaluation(log, folder))
