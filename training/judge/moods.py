"""Single turns with a model-labelled code for the writer's mood. `moods/README.md` explains the codes."""

import csv
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import exchanges
from upturn.text.cleaning import clean_text

# The values of a code's three characters: how good the mood is, its kind, and how the last reply changed it.
SCALES = ("123456789", "nbatprjlswcxz", "-012")
# What `encoder.py` learned to read the codes with, and `train.py` starts from.
HEAD = exchanges.HERE / "moods/head.safetensors"
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?:;)%]|'(?:s|t|m|re|ve|ll|d)\b)")


class Mood(NamedTuple):
    text: str
    code: str
    # The code of the answer to it, where that is known.
    reaction: str | None = None


def code_of(*texts: str) -> str | None:
    return _codes().get(exchanges.key(*texts)[:10])


def tweets(data: Path) -> Iterator[Mood]:
    """MojiTalk's tweets, and their replies. Its first token of a tweet is the reply's emoji."""
    lines = ((data / f"mojitalk/dev.{part}").read_text("utf-8").split("\n") for part in ("ori", "rep"))
    for tweet, reply in dict.fromkeys(zip(*lines, strict=True)):
        if codes := code_of(tweet, reply):
            first, second = codes.split()
            yield Mood(untokenised(tweet.partition(" ")[2]), first, second)
            yield Mood(untokenised(reply), second)


def customers(data: Path) -> Iterator[Mood]:
    """Support tweets that are in no labelled exchange."""
    with (data / "twitter/support_resaved.csv").open(encoding="utf-8", newline="\n") as file:
        texts = [row["text"] for row in csv.DictReader(line.replace("\r", " ") for line in file)]
    return (Mood(clean_text(text), code) for text in dict.fromkeys(texts) if (code := code_of("tweet", text)))


def written() -> Iterator[Mood]:
    texts = (text for row in exchanges.written() for text in (row.before, row.reply, row.after))
    return (Mood(clean_text(text), code) for text in dict.fromkeys(texts) if (code := code_of(text)))


def in_exchanges(data: Path, texts: list[str]) -> list[str | None]:
    """The code of each cleaned text. The standard exchanges mask theirs, so those are also found by their gist."""
    spelled = [text for row in exchanges.standard(data) for text in (row.before, row.reply, row.after)]
    spelled += [text for dialogue in exchanges.blocks(data / "twitter/conversations.txt") for text in dialogue]
    known = [*(Mood(clean_text(text), code) for text in spelled if (code := code_of(text))), *written()]

    def gist(text: str) -> str:
        return min(exchanges.gists([text]), default=text)

    codes = {gist(mood.text): mood.code for mood in known}
    return [codes.get(gist(text)) for text in texts]


def one_hot(code: str | None) -> list[float]:
    """Zeros, if there is no code."""
    return [float(bool(code) and value == code[place]) for place, scale in enumerate(SCALES) for value in scale]


@cache
def _codes() -> dict[str, str]:
    files = sorted(exchanges.HERE.glob("moods/*.tsv"))
    return dict(line.split("\t") for file in files for line in file.read_text().splitlines())


def untokenised(text: str) -> str:
    joined = _SPACE_BEFORE_PUNCTUATION.sub("", text.replace(" ’ ", "'"))
    return clean_text(joined.replace("( ", "(").replace("# ", "#").replace("<dgt>", "2"))
