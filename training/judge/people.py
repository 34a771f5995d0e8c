"""Dialogues whose turns people labelled. Only the odd-numbered ones: the others were used in choosing the design."""

import csv
from itertools import groupby
from typing import NamedTuple

import moods
from upturn.text.cleaning import clean_text

# DailyDialog's other emotions are anger, disgust, fear and sadness.
_EMOTIONS = {"0": "neutral", "4": "positive", "6": "neutral"}


class Turn(NamedTuple):
    speaker: str
    text: str
    label: str


def meld(folder):
    with (folder / "meld/train_sent_emo.csv").open(encoding="utf-8") as file:
        for name, rows in groupby(csv.DictReader(file), lambda row: row["Dialogue_ID"]):
            if int(name) % 2:
                yield name, [Turn(row["Speaker"], clean_text(row["Utterance"]), row["Sentiment"]) for row in rows]


def dailydialog(folder):
    files = (folder / f"dailydialog/dialogues_{name}.txt" for name in ("validation", "emotion_validation"))
    lines = list(zip(*(file.read_text("utf-8").splitlines() for file in files), strict=True))
    for number in range(1, len(lines), 2):
        texts, emotions = lines[number]
        turns = enumerate(zip(texts.split("__eou__"), emotions.split(), strict=False))
        yield (
            str(number),
            [
                Turn("AB"[place % 2], moods.untokenised(text), _EMOTIONS.get(emotion, "negative"))
                for place, (text, emotion) in turns
            ],
        )


SETS = {"meld": meld, "dailydialog": dailydialog}
