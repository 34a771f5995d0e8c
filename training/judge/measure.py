"""The bundled judge on exchanges that it never saw, by the product's own path: `python training/judge/measure.py
DATA_FOLDER`.
"""

import csv
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import exchanges
import moods
from upturn.config import Sentiment, Transitions
from upturn.exchanges.judge import RISE
from upturn.exchanges.reader import Reader
from upturn.labels import LABELS
from upturn.text.cleaning import clean_text


def meld(folder):
    """A rise is a step up in the annotators' labels, between a speaker's turns on each side of one reply."""
    rows = csv.DictReader((folder / "meld/train_sent_emo.csv").open(encoding="utf-8"))
    for name, group in groupby(rows, lambda row: row["Dialogue_ID"]):
        turns = list(group)
        for before, reply, after in zip(turns, turns[1:], turns[2:], strict=False):
            # The even-numbered dialogues were used in choosing the design.
            if int(name) % 2 and before["Speaker"] == after["Speaker"] != reply["Speaker"]:
                step = LABELS.index(after["Sentiment"]) - LABELS.index(before["Sentiment"])
                yield exchanges.Labelled(
                    "meld", name, *(clean_text(turn["Utterance"]) for turn in (before, reply, after)), step
                )


def dailydialog(folder):
    """The same, with happiness as positive, surprise and no emotion as neutral, and the other emotions as negative."""
    files = (folder / f"dailydialog/dialogues_{name}.txt" for name in ("validation", "emotion_validation"))
    for number, (line, emotions) in enumerate(zip(*(f.read_text("utf-8").splitlines() for f in files), strict=True)):
        turns = [moods.untokenised(turn) for turn in line.split("__eou__")[:-1]]
        values = [{"4": 1, "0": 0, "6": 0}.get(emotion, -1) for emotion in emotions.split()]
        for start in range(len(turns) - 2) if number % 2 and len(turns) == len(values) else ():
            step = values[start + 2] - values[start]
            yield exchanges.Labelled("dailydialog", str(number), *turns[start : start + 3], step)


def main(folder):
    reader, rows = Reader(Sentiment()), [*exchanges.load(folder)["test"], *meld(folder), *dailydialog(folder)]
    for kind in ("casual", "support", "meld", "dailydialog"):
        chosen = [row for row in rows if row.kind == kind]
        before, reply, after = (reader.features([row[part] for row in chosen]) for part in (2, 3, 4))
        rose, p = np.array([row.label >= 1 for row in chosen]), reader.judge.p_outcomes(before, after)[:, RISE]
        picked = p >= Transitions().min_p_rise
        print(
            f"{kind}: {len(p):,} exchanges, {rose.sum()} rises, {picked.sum()} picked. Precision "
            f"{rose[picked].mean():.2f}, "
            f"recall {picked[rose].mean():.2f}, average precision {average_precision_score(rose, p):.2f}, mean "
            f"p_rise {p.mean():.2f}. "
            f"AUC of expected_rise {roc_auc_score(rose, reader.judge.expected_rise(before, reply)):.2f}, "
            f"and of usual_rise {roc_auc_score(rose, reader.judge.usual_rise(before)):.2f}."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
