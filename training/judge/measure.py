"""The bundled judge on exchanges that it never saw, by the product's own path: `python training/judge/measure.py
DATA_FOLDER`.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import exchanges
import people
from upturn.config import Sentiment, Transitions
from upturn.exchanges.judge import RISE
from upturn.exchanges.reader import Reader
from upturn.labels import LABELS

# Precision is also given where recall reaches this, whatever the threshold.
RECALLS = {"casual": 0.35, "support": 0.55, "meld": 0.12, "dailydialog": 0.12}


def by_people(folder):
    """A rise is a step up in the annotators' labels, between a speaker's turns on each side of one reply."""
    for kind, read in people.SETS.items():
        for name, turns in read(folder):
            for before, reply, after in zip(turns, turns[1:], turns[2:], strict=False):
                if before.speaker == after.speaker != reply.speaker:
                    step = LABELS.index(after.label) - LABELS.index(before.label)
                    yield exchanges.Labelled(kind, name, before.text, reply.text, after.text, step)


def main(folder):
    reader, rows = Reader(Sentiment()), [*exchanges.load(folder)["test"], *by_people(folder)]
    for kind, recall in RECALLS.items():
        chosen = [row for row in rows if row.kind == kind]
        before, reply, after = (reader.features([row[part] for row in chosen]) for part in (2, 3, 4))
        rose, p = np.array([row.label >= 1 for row in chosen]), reader.judge.p_outcomes(before, after)[:, RISE]
        picked = p >= Transitions().min_p_rise
        found = rose[np.argsort(-p)].cumsum()
        needed = np.searchsorted(found, recall * rose.sum()) + 1
        print(
            f"{kind}: {len(p):,} exchanges, {rose.sum()} rises, {picked.sum()} picked. Precision "
            f"{rose[picked].mean():.2f}, "
            f"recall {picked[rose].mean():.2f}, average precision {average_precision_score(rose, p):.2f}, mean "
            f"p_rise {p.mean():.2f}. "
            f"At a recall of {recall}, precision {found[needed - 1] / needed:.2f}. "
            f"AUC of expected_rise {roc_auc_score(rose, reader.judge.expected_rise(before, reply)):.2f}, "
            f"and of usual_rise {roc_auc_score(rose, reader.judge.usual_rise(before)):.2f}."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
