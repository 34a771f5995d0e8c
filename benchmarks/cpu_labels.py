"""`upturn classify` and `upturn label` on a CPU, each as a whole command, against `transformers.pipeline`."""

import json
import shutil
import sys
import warnings
from dataclasses import replace
from functools import cache

import torch
import transformers
from deltalake import DeltaTable

from corpora import distinct_texts, words_of, write_turns
from measuring import HERE, UPTURN, Row, command, rates, seconds
from upturn.config import Sentiment
from upturn.sentiment.models import resolve_model
from upturn.sentiment.pretrained import load_pretrained

BATCH_SIZES = (1, 2, 4, 8, 16, 32)


def classify(setup):
    model, classes = stock_model(setup.model, setup.scratch)
    size = best_batch_size(setup, torch.get_num_threads())
    for count in (100, setup.size(6000)):
        texts, folder = distinct_texts(setup.lines, count), setup.new_folder()
        (folder / "texts").write_text("\n".join(texts), "utf-8")
        # The peer is handed the words that upturn has to extract for itself.
        (folder / "words").write_text("\n".join(map(words_of, texts)), "utf-8")
        peer = Command(sys.executable, HERE / "peers/classify.py", model, folder / "words", size)
        ours = Command(*UPTURN, "classify", folder / "texts", *cpu_settings(setup))
        peer_seconds, our_seconds = setup.medians(peer, ours)
        expected = [classes[json.loads(line)["label"]] for line in peer.output.splitlines()]
        got = [json.loads(line)["model_label"] for line in ours.output.splitlines()]
        remark = f"batch {size}; {agreement(expected, got)}"
        yield rates(f"`classify`, {count:,} texts", count, "texts/s", peer_seconds, our_seconds, remark)

    by_length = Command(*peer.arguments[:-1], 32, "sorted")()
    yield rates("The same, if the peer's texts are sorted by length", count, "texts/s", by_length, our_seconds, "once")


def label(setup):
    model, classes = stock_model(setup.model, setup.scratch)
    size = best_batch_size(setup, threads=1)
    for count in (300, setup.size(20_000)):
        yield from _label_rows(setup, count, model, classes, size)


def _label_rows(setup, count, model, classes, size):
    folder = setup.new_folder()
    turns = write_turns(folder / "turns.csv", distinct_texts(setup.lines, count))
    command(*UPTURN, "ingest", turns, f"--warehouse={folder}/ingested")

    def peer(model=model):
        shutil.rmtree(folder / "peer", ignore_errors=True)
        script = HERE / "peers/label.py"
        return command(sys.executable, script, model, folder / "ingested/turns", folder / "peer", size).seconds

    def ours():
        shutil.rmtree(folder / "ours", ignore_errors=True)
        shutil.copytree(folder / "ingested", folder / "ours")
        return command(*UPTURN, "label", f"--warehouse={folder}/ours", *cpu_settings(setup)).seconds

    times = setup.medians(peer, ours)
    expected = [classes[name] for name in column(folder / "peer", "label")]
    remark = f"batch {size}; {agreement(expected, column(folder / 'ours/turn_sentiment', 'model_label'))}"
    yield rates(f"`label`, {count:,} turns", count, "turns/s", *times, remark)
    whole = peer(stock_model(setup.model, setup.scratch, all_layers=True)[0])
    yield rates("The same, if the peer has all the base model's layers", count, "turns/s", whole, times[1], "once")


def duplicates(setup):
    """What scoring each text once gains on the lines as they are. No other row has this gain."""
    words = [words_of(line) for line in setup.lines]
    distinct = len(set(filter(None, words)))
    remark = f"{distinct:,} of {len(words):,} lines reach the model"
    yield Row("Skipping repeated and wordless texts", ratio=f"{len(words) / distinct:.2f}x", remark=remark)


class Command:
    """Returns its seconds, and keeps its last output."""

    def __init__(self, *arguments):
        self.arguments = arguments

    def __call__(self):
        elapsed, self.output, _ = command(*self.arguments)
        return elapsed


def cpu_settings(setup):
    return [f"--set=sentiment.model={setup.model}", "--set=sentiment.device=cpu"]


@cache
def stock_model(name, scratch, all_layers=False):
    """The model with its adapter merged in, so that the peer need not load peft; and its classes' labels.

    With `all_layers`, those of the base model that an adapter leaves out are put back. That is good for timing only.
    """
    settings = Sentiment(model=name)
    spec = resolve_model(settings)
    with warnings.catch_warnings(action="ignore"):
        model = load_pretrained(replace(spec, layers=None) if all_layers else spec, settings, torch.device("cpu")).model
    model.save_pretrained(folder := scratch / f"stock-{all_layers}")
    transformers.AutoTokenizer.from_pretrained(spec.folders[0]).save_pretrained(folder)
    return folder, {name: spec.classes[index] for index, name in model.config.id2label.items()}


def best_batch_size(setup, threads):
    pipeline = transformers.pipeline(
        "text-classification", str(stock_model(setup.model, setup.scratch)[0]), device="cpu"
    )
    words, before = list(map(words_of, distinct_texts(setup.lines, 160))), torch.get_num_threads()
    torch.set_num_threads(threads)
    pipeline(words[:8])
    best = min(BATCH_SIZES, key=lambda size: seconds(lambda: pipeline(words, batch_size=size, truncation=True)))
    torch.set_num_threads(before)
    return best


def column(table, name):
    rows = DeltaTable(str(table)).to_pyarrow_table(engine="datafusion").select(["dialogue_id", "turn_index", name])
    return [value for *_, value in sorted(tuple(row.values()) for row in rows.to_pylist())]


def agreement(expected, got):
    return f"{sum(a == b for a, b in zip(expected, got, strict=True)) / len(got):.1%} equal labels"
