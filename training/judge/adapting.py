"""What `upturn adapt` gains on a kind of talk that the judge never saw: `python training/judge/adapting.py
DATA_FOLDER`.

The annotators of MELD, and then of DailyDialog, stand in for the reviewer. The gain is measured on the exchanges of
dialogues that were not reviewed.
"""

import csv
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import average_precision_score

import people
from upturn import Corpus
from upturn.labels import LABELS

EXCHANGES = """
    SELECT exchange_key, e.dialogue_id, p_rise, p_rise_unadapted, reviewer, a.given_label, b.given_label
    FROM exchanges e
    JOIN turns a ON a.dialogue_id = e.dialogue_id AND a.turn_index = before_turn
    JOIN turns b ON b.dialogue_id = e.dialogue_id AND b.turn_index = after_turn
"""


def verdict(row):
    step = LABELS.index(row[-1]) - LABELS.index(row[-2])
    return "rise" if step > 0 else "fall" if step < 0 else "flat"


def main(dialogues, folder):
    corpus = Corpus(folder / "warehouse")
    rows = [(name, place, *turn) for name, turns in dialogues for place, turn in enumerate(turns)]
    pd.DataFrame(rows, columns=["dialogue_id", "turn", "speaker", "text", "label"]).to_csv(
        folder / "in.csv", index=False
    )
    corpus.run(folder / "in.csv")
    corpus.review(file := folder / "review.csv")
    truth = {row.exchange_key: verdict(row) for row in corpus.sql(EXCHANGES).collect()}
    ids = [row["id"] for row in csv.DictReader(file.open(encoding="utf-8-sig"))]
    file.write_text("id,verdict\n" + "".join(f"{name},{truth[name[1:]]}\n" for name in ids))
    corpus.load_review(file)
    print(corpus.adapt())
    rows = corpus.sql(EXCHANGES).collect()
    reviewed = {row.dialogue_id for row in rows if row.reviewer}
    rest = [row for row in rows if row.dialogue_id not in reviewed]
    for column in ("p_rise_unadapted", "p_rise"):
        score = average_precision_score([verdict(row) == "rise" for row in rest], [row[column] for row in rest])
        print(f"Average precision of {column}, on {len(rest):,} other exchanges: {score:.3f}")


if __name__ == "__main__":
    for read in people.SETS.values():
        with tempfile.TemporaryDirectory() as scratch:
            main(read(Path(sys.argv[1])), Path(scratch))
