"""Ingest and transitions at the paper's size and at ten times that, through the command line, with a 4 GB driver."""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpora import distinct_lines
from upturn.labels import LABELS

PAPER_TURNS = 651_156


def write_turns(path, lines, count):
    """One CSV file of distinct texts, in dialogues of the paper's mean length, with labels of their own."""
    rng, dialogue, left = random.Random(0), 0, 0
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["dialogue_id", "turn_index", "speaker", "text", "label"])
        for number in range(count):
            if not left:
                dialogue, turn, left = dialogue + 1, 0, rng.choice([3, 3, 3, 4, 5])
            writer.writerow([dialogue, turn, "ab"[turn % 2], f"{rng.choice(lines)} {number}", rng.choice(LABELS)])
            turn, left = turn + 1, left - 1


def upturn(warehouse, *arguments):
    settings = ["--set=spark.driver.memory=4g", "--set=sentiment.vote=given", f"--warehouse={warehouse}"]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "upturn", *arguments, *settings], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds = time.perf_counter() - start
    print(f"  {seconds:6.0f} s  {done.stdout.strip()}", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="one text a line")
    parser.add_argument("--factors", type=float, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    lines, totals = distinct_lines(arguments.files), []
    for factor in arguments.factors:
        with tempfile.TemporaryDirectory() as scratch:
            file, warehouse, turns = Path(scratch) / "turns.csv", Path(scratch) / "warehouse", int(factor * PAPER_TURNS)
            write_turns(file, lines, turns)
            print(f"{turns:,} turns in one file of {file.stat().st_size / 1e6:,.0f} MB", flush=True)
            totals.append(
                sum(upturn(warehouse, *command) for command in (["ingest", file], ["label"], ["transitions"]))
            )
            print(f"  {totals[-1]:6.0f} s  in all; {totals[-1] / totals[0]:.1f}x the first size")


if __name__ == "__main__":
    main()
