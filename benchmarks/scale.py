"""Spark's own work, on turns that have labels of their own, with a 4 GB driver."""

import csv
import json
import random
import shutil
from functools import partial

import pyarrow.csv
import pyarrow.parquet

from corpora import PAPER_TURNS, dialogues
from measuring import UPTURN, Row, command, format_one
from upturn.labels import LABELS

SETTINGS = ["--set=spark.driver.memory=4g", "--set=sentiment.vote=given"]
# So many of these turns make a gigabyte of CSV.
_TURNS_IN_A_GIGABYTE = 9_000_000
_MANY_FILES = 16


def write_labelled_turns(path, lines, count):
    """A number makes each text distinct."""
    rng = random.Random(path.name)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["dialogue_id", "turn_index", "speaker", "text", "label"])
        for dialogue, numbers in enumerate(dialogues(range(count))):
            for turn, number in enumerate(numbers):
                text = f"{rng.choice(lines)} {number}"
                writer.writerow([f"{path.stem}-{dialogue}", turn, "ab"[turn % 2], text, rng.choice(LABELS)])
    return path


def given_labels(setup):
    """Each stage as a command, at the paper's size."""
    count, stages = setup.size(PAPER_TURNS), {}
    file = write_labelled_turns(setup.new_folder() / "turns.csv", setup.lines, count)

    def total(name, upturn):
        where = f"--warehouse={setup.new_folder()}"
        times = [
            command(*upturn, *stage, *SETTINGS, where).seconds
            for stage in (["ingest", file], ["label"], ["transitions"])
        ]
        stages[name] = " + ".join(f"{seconds:.0f}" for seconds in times)
        return sum(times)

    peer, ours = setup.medians(partial(total, "peer", format_one(setup.scratch)), partial(total, "ours", UPTURN))
    work = f"`ingest`, `label` and `transitions`, {count:,} turns"
    yield Row(
        work, f"{peer:.0f} s", f"{ours:.0f} s", f"{peer / ours:.2f}x", f"{stages['peer']} against {stages['ours']}"
    )


def large_night(setup):
    """The full run is timed once. Each night adds a file of 1% to the folder."""
    count, inputs, warehouse = setup.size(10 * PAPER_TURNS), setup.new_folder(), setup.new_folder()

    def run(name, turns):
        write_labelled_turns(inputs / f"{name}.csv", setup.lines, turns)
        done = command(*UPTURN, "run", inputs, *SETTINGS, f"--warehouse={warehouse}")
        return done.seconds, ", ".join(line.partition(":")[0] for line in done.output.splitlines()[:4])

    full, full_stages = run("first", count)
    night, stages = sorted(run(f"night{number}", count // 100) for number in range(setup.repeats))[setup.repeats // 2]
    work, share = f"A night that adds 1% to {count:,} turns", f"{night / full:.1%} of it"
    yield Row(work, f"{full:.0f} s", f"{night:.0f} s", share, f"{full_stages} against {stages}")


def one_file(setup):
    source = write_labelled_turns(setup.new_folder() / "turns.csv", setup.lines, setup.size(_TURNS_IN_A_GIGABYTE))
    rows = pyarrow.csv.read_csv(source, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))

    def ingest(folder):
        seconds = command(
            *UPTURN, "ingest", folder, *SETTINGS, f"--warehouse={(warehouse := setup.new_folder())}"
        ).seconds
        shutil.rmtree(warehouse)
        return seconds

    for suffix, write in (
        ("csv", pyarrow.csv.write_csv),
        ("jsonl", _write_json_lines),
        ("parquet", pyarrow.parquet.write_table),
    ):
        many, one, share = setup.new_folder(), setup.new_folder(), -(-len(rows) // _MANY_FILES)
        for part in range(_MANY_FILES):
            write(rows.slice(part * share, share), many / f"part-{part}.{suffix}")
        write(rows, file := one / f"turns.{suffix}")
        apart, together = setup.medians(partial(ingest, many), partial(ingest, one))
        work = f"{len(rows):,} turns in one .{suffix} file of {file.stat().st_size / 1e6:,.0f} MB"
        yield Row(
            work, f"{apart:.0f} s in {_MANY_FILES} files", f"{together:.0f} s", f"{together / apart:.2f}x its time"
        )


def _write_json_lines(rows, path):
    with path.open("w", encoding="utf-8") as file:
        for batch in rows.to_batches():
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in batch.to_pylist())
