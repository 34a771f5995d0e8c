"""The emoji table against two lexicons that people labelled."""

import argparse
import csv
from collections import Counter

from upturn.labels import LABELS
from upturn.sentiment.mapper import BUNDLED_TABLE, read_table
from upturn.text.emojis import fold


def ranking_labels(path):
    """The label that most annotators gave to an emoji's tweets, for emoji seen 50 times or more."""
    with open(path, encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if int(row["Occurrences"]) >= 50:
                yield row["Emoji"], max(LABELS, key=lambda label: int(row[label.title()])), int(row["Occurrences"])


def emotag_labels(path):
    """Joy against the strongest of anger, disgust, fear and sadness. Within 0.2 is neutral."""
    with open(path, encoding="utf-8") as file:
        for row in csv.DictReader(file):
            lead = float(row["joy"]) - max(float(row[name]) for name in ("anger", "disgust", "fear", "sadness"))
            yield row["emoji"], LABELS[1 + (lead > 0.2) - (lead < -0.2)], 1


def agreement(name, labels):
    table = read_table(BUNDLED_TABLE)
    known = [(symbol, *table[fold(symbol)], theirs, uses) for symbol, theirs, uses in labels if fold(symbol) in table]
    voting = [(symbol, ours, theirs, uses) for symbol, ours, abstains, theirs, uses in known if not abstains]
    same = [uses for _, ours, theirs, uses in voting if ours == theirs]
    opposite = [symbol for symbol, ours, theirs, _ in voting if {ours, theirs} == {"negative", "positive"}]
    by_use = sum(same) / sum(uses for *_, uses in voting)
    print(f"{name}: {len(known)} emoji, {len(voting)} that vote; the same label {len(same) / len(voting):.0%}")
    print(f"  by use {by_use:.0%}; the opposite label {len(opposite)}: {' '.join(opposite)}")
    print("  ours, theirs:", Counter((ours, theirs) for _, ours, theirs, _ in voting if ours != theirs).most_common())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranking", help="the Emoji Sentiment Ranking's CSV")
    parser.add_argument("emotag", help="EmoTag1200's CSV")
    arguments = parser.parse_args()
    agreement("Emoji Sentiment Ranking", ranking_labels(arguments.ranking))
    agreement("EmoTag1200", emotag_labels(arguments.emotag))


if __name__ == "__main__":
    main()
