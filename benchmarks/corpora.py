"""Texts and dialogues for the benchmarks."""

import csv
import random
from pathlib import Path

from upturn.sentiment.model_input import split_turn
from upturn.text.cleaning import clean_text

PAPER_TURNS = 651_156


def read_lines(files):
    """Every line that is not empty, repeats included."""
    return [line for file in files for line in Path(file).read_text("utf-8").split("\n") if line.strip()]


def words_of(line):
    return split_turn(clean_text(line))[1]


def distinct_texts(lines, count):
    """Texts that are distinct as the classifier reads them, so that removing duplicates flatters nobody.

    When the lines run out, the first half of one is joined to the second half of another, which keeps their length.
    """
    rng, lines, found = random.Random(1), sorted(set(lines)), {}
    rng.shuffle(lines)
    for attempt in range(len(lines) + 20 * count):
        if attempt < len(lines):
            text = lines[attempt]
        else:
            first, second = (line.split() for line in rng.sample(lines, 2))
            text = " ".join(first[: len(first) // 2] + second[len(second) // 2 :])
        if words := words_of(text):
            found.setdefault(words, text)
        if len(found) == count:
            return list(found.values())
    raise SystemExit(f"{len(lines):,} lines are too few to make {count:,} distinct texts. Give more, with TEXTS=FILE.")


def dialogues(texts, lengths=(3, 3, 3, 4, 5)):
    """By default, dialogues are as long as the paper's."""
    rng, start = random.Random(0), 0
    while start < len(texts):
        yield texts[start : (start := start + rng.choice(lengths))]


def write_turns(path, texts):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["dialogue_id", "turn_index", "speaker", "text"])
        for number, turns in enumerate(dialogues(texts)):
            writer.writerows([f"{path.stem}-{number}", index, "ab"[index % 2], t] for index, t in enumerate(turns))
    return path
