"""What `upturn adapt` gains on a kind of talk that the judge never saw: `python training/judge/adapting.py
DATA_FOLDER`.

The annotators of MELD, and then of DailyDialog, stand in for the reviewer. One sample of reviews says little, so there
are several. Each gain is measured on the exchanges of the dialogues that were not reviewed.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import people
from upturn import Corpus
from upturn.config import Review, Sentiment
from upturn.exchanges.adaptation import adapt
from upturn.exchanges.judge import RISE
from upturn.exchanges.reader import Reader
from upturn.exchanges.sampling import draw
from upturn.labels import LABELS

DRAWS = 20
EXCHANGES = """
    SELECT exchange_key, e.dialogue_id, before_text, after_text, b.given_label AS before, a.given_label AS after
    FROM exchanges e
    JOIN turns b ON b.dialogue_id = e.dialogue_id AND b.turn_index = e.before_turn
    JOIN turns a ON a.dialogue_id = e.dialogue_id AND a.turn_index = e.after_turn
"""


def judged_corpus(dialogues, folder):
    rows = [(name, place, *turn) for name, turns in dialogues for place, turn in enumerate(turns)]
    file, corpus = folder / "turns.csv", Corpus(folder / "warehouse")
    pd.DataFrame(rows, columns=["dialogue_id", "turn", "speaker", "text", "label"]).to_csv(file, index=False)
    corpus.run(file)
    return corpus


def precisions(corpus):
    """For each sample, the average precision without and with what `upturn adapt` would keep."""
    rows, reader = corpus.sql(EXCHANGES).toPandas().drop_duplicates("exchange_key"), Reader(Sentiment())
    before, after = (reader.features(rows[f"{part}_text"].tolist()) for part in ("before", "after"))
    outcomes = np.sign(rows["after"].map(LABELS.index) - rows["before"].map(LABELS.index)) + 1
    targets, dialogues = np.eye(3, dtype=np.float32)[outcomes], rows["dialogue_id"].to_numpy(str)
    for seed in range(DRAWS):
        keys = draw(corpus.sql("SELECT * FROM exchanges"), Review().exchanges, seed).toPandas()["exchange_key"]
        seen = rows["exchange_key"].isin(keys).to_numpy()
        fit = adapt(reader.judge.change(before[seen], after[seen]), targets[seen], dialogues[seen], np.ones(len(keys)))
        others = ~np.isin(dialogues, dialogues[seen])
        evidence = reader.judge.change(before[others], after[others])
        yield [
            average_precision_score(targets[others, RISE], evidence.probabilities(correction)[:, RISE])
            for correction in (None, fit.correction if fit.is_better else None)
        ]


def main(data):
    for name, read in people.SETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            before, after = np.array(list(precisions(judged_corpus(read(data), Path(scratch))))).T
        print(
            f"{name}: average precision {before.mean():.3f} before, and {after.mean():.3f} after. Of {DRAWS} samples, "
            f"{sum(after > before)} raised it, and {sum(after < before)} lowered it."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
