"""Spark's own work at the paper's size and at ten times that: each stage as a command, with a 4 GB driver."""

import csv
import random

from corpora import PAPER_TURNS, dialogues
from measuring import UPTURN, Row, command
from upturn.labels import LABELS

SETTINGS = ["--set=spark.driver.memory=4g", "--set=sentiment.vote=given"]


def write_labelled_turns(path, lines, count):
    """The turns have labels of their own, so no model runs. A number makes each text distinct."""
    rng = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["dialogue_id", "turn_index", "speaker", "text", "label"])
        for dialogue, numbers in enumerate(dialogues(range(count))):
            for turn, number in enumerate(numbers):
                writer.writerow([dialogue, turn, "ab"[turn % 2], f"{rng.choice(lines)} {number}", rng.choice(LABELS)])


def scale(setup):
    for count in (setup.size(PAPER_TURNS), setup.size(10 * PAPER_TURNS)):
        folder = setup.new_folder()
        write_labelled_turns(file := folder / "turns.csv", setup.lines, count)
        times = {
            stage: command(*UPTURN, stage, *inputs, *SETTINGS, f"--warehouse={folder}/warehouse").seconds
            for stage, *inputs in (["ingest", file], ["label"], ["transitions"])
        }
        remark = ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in times.items())
        yield Row(f"{count:,} turns with no model", upturn=f"{sum(times.values()):.0f} s", remark=remark)
