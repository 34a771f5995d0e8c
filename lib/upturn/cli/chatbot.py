"""The commands that make, use and measure the chatbot."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from upturn.cli.options import Conf, Schema, Set, WarehouseAt, corpus_with, settings_from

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
    print(corpus_with(settings_from(conf, set, warehouse, schema)).export(destination))


@app.command()
def train_chatbot(
    export_dir: Annotated[Path, Argument(help="A folder that `upturn export` wrote.")],
    output: Annotated[Path, Option(metavar="DIR", help="A folder for the model. Training resumes if it has begun.")],
    reverse: Annotated[bool, Option("--reverse", help="Train the reverse model, which reranks replies.")] = False,
    processes: Annotated[
        str | None, Option(metavar="N|gpu", help="Start torchrun with this many processes, or one for each GPU.")
    ] = None,
    publish: Annotated[Path | None, Option(metavar="DIR", help="Copy the finished model here.")] = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Fine-tune a chatbot. For several nodes, use torchrun jobs/train_chatbot.py."""
    settings = settings_from(conf, set)
    from upturn.chatbot import launch

    if processes:
        options = [*(f"--conf={file}" for file in conf or []), *(f"--set={pair}" for pair in set or [])]
        launch.torchrun(processes, [str(export_dir), f"--output={output}", *["--reverse"] * reverse, *options])
    else:
        from upturn.chatbot.training import train_chatbot

        if (state := train_chatbot(export_dir, output, settings.chatbot, reverse=reverse)) is None:
            return
        print(f"Trained for {state.step:,} steps. The model is in {output}")
        if state.best:
            (_, before), (step, after) = state.perplexities[0], state.best
            print(f"Validation perplexity: {before:.2f} before, {after:.2f} at step {step:,}")
    if publish:
        launch.publish(output, publish)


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

    chatbot = Chatbot(model, reverse_model, settings.replies, settings.chatbot.device, settings.export)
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
        print(corpus_with(settings).load_evaluation(output))


@app.command()
def load_evaluation(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `upturn evaluate` wrote.")],
    warehouse: WarehouseAt = None,
    schema: Schema = None,
    conf: Conf = None,
    set: Set = None,
) -> None:
    """Load an evaluation's results into the warehouse, for SQL and the report."""
    print(corpus_with(settings_from(conf, set, warehouse, schema)).load_evaluation(folder))
