"""The judge's labelled exchanges: public texts under this folder's labels, and the model-written dialogues."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from upturn.text.cleaning import clean_text

HERE = Path(__file__).parent
# Every fifth dialogue of conversations.txt is kept for checking, and is never labelled or trained on.
_KEPT_EVERY = 5
_SHARES = {"test": 0.2, "validation": 0.2}


class Labelled(NamedTuple):
    kind: str
    # Exchanges of one conversation have one group, and so one split.
    group: str
    before: str
    reply: str
    after: str
    # -1 is a fall, 0 no change, 1 and 2 a rise; 0.5 is a toss-up between 0 and 1.
    label: float
    # Whether it is from `rises/train.jsonl`, whose labels set the standard.
    is_standard: bool = False


def load(data: Path) -> dict[str, list[Labelled]]:
    """Train, validation and test. Only `rises/train.jsonl` is held out from, since its labels set the standard."""
    casual = blocks(data / "twitter/conversations.txt")
    kept = {gist for dialogue in casual[_KEPT_EVERY - 1 :: _KEPT_EVERY] for gist in gists(dialogue)}
    splits: dict[str, list[Labelled]] = {"train": [], "validation": [], "test": []}
    taken = set(kept)
    setting = list(standard(data))
    for split in ("test", "validation"):
        splits[split] = [e for e in setting if _split(e) == split and not taken & gists(e[2:5])]
        taken |= {gist for exchange in splits[split] for gist in gists(exchange[2:5])}
    for exchange in (*setting, *_further(data, casual), *written()):
        may_be_held_out = exchange.kind in ("casual", "support") and _split(exchange) != "train"
        if not may_be_held_out and not taken & gists(exchange[2:5]):
            splits["train"].append(exchange)
    return {
        split: [
            e._replace(before=clean_text(e.before), reply=clean_text(e.reply), after=clean_text(e.after)) for e in rows
        ]
        for split, rows in splits.items()
    }


def key(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


def standard(data: Path) -> Iterator[Labelled]:
    for row in map(json.loads, (data / "rises/train.jsonl").read_bytes().splitlines()):
        yield Labelled(
            row["domain"], str(row["dialogue"]), row["before"], row["reply"], row["after"], row["label"], True
        )


def _further(data: Path, casual: list[list[str]]) -> Iterator[Labelled]:
    """`labels/` has each label under a hash of its three turns, as the public files spell them."""
    labels = dict(line.split("\t") for file in HERE.glob("labels/*.tsv") for line in file.read_text().splitlines())
    chains = map(json.loads, (data / "twitter/figlang_train.jsonl").read_bytes().splitlines())
    topical = json.loads((data / "topical_chat/valid_freq.json").read_bytes()).values()
    dialogues = {
        "casual": casual,
        "chains": [[*row["context"], row["response"]] for row in chains],
        "topical": [[turn["message"] for turn in row["content"]] for row in topical],
    }
    for kind, all_turns in dialogues.items():
        for number, turns in enumerate(all_turns):
            for start in range(len(turns) - 2):
                before, reply, after = (turn.strip() for turn in turns[start : start + 3])
                if label := labels.pop(key(before, reply, after), None):
                    yield Labelled(kind, str(number), before, reply, after, float(label))


def written() -> Iterator[Labelled]:
    """Each line of `written/` is `label|text`, with a dot for a turn that ends no exchange."""
    for file in sorted(HERE.glob("written/*.txt")):
        for number, lines in enumerate(blocks(file)):
            labels, texts = zip(*(line.split("|", 1) for line in lines), strict=True)
            for end, label in enumerate(labels):
                if label != ".":
                    yield Labelled(f"written {file.stem}", str(number), *texts[end - 2 : end + 1], float(label))


def blocks(file: Path) -> list[list[str]]:
    blocks = re.split(r"\n\s*\n", file.read_text("utf-8").strip())
    return [[line.strip() for line in block.split("\n")] for block in blocks]


def gists(texts: list[str] | tuple[str, ...]) -> set[str]:
    """The casual file repeats some conversations, so splits are kept apart by their longer texts too."""
    bare = (re.sub(r"@\w+|https?://\S+|<url>|[\W_]", "", clean_text(text).casefold()) for text in texts)
    return {gist for gist in bare if len(gist) > 20}


def _split(exchange: Labelled) -> str:
    place = hashlib.sha256(f"{exchange.kind} {exchange.group}".encode()).digest()[0] / 256
    return "test" if place < _SHARES["test"] else "validation" if place < sum(_SHARES.values()) else "train"
