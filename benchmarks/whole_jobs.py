"""Whole commands: `--help`, `make run`, and the main job at the paper's size with the nights that follow it."""

import sys
from statistics import median

from corpora import PAPER_TURNS, distinct_texts, write_turns
from measuring import HERE, UPTURN, Row, command, format_one


def first_answer(setup):
    for work, arguments, status in (
        ("`upturn --help`", ["--help"], 0),
        ("A mistake in the settings", ["run", "--set=sentiment.vote=maybe"], 1),
    ):
        times = [command(*UPTURN, *arguments, status=status).seconds for _ in range(3 * setup.repeats)]
        yield Row(work, upturn=f"{median(times):.2f} s")


def make_run(setup):
    """What `make run` runs, into a new warehouse each time."""
    earlier = format_one(setup.scratch)
    bare, peer, ours = setup.medians(
        lambda: command(sys.executable, HERE / "peers/session.py", setup.new_folder()).seconds,
        lambda: command(*earlier, "run", cwd=setup.new_folder()).seconds,
        lambda: command(*UPTURN, "run", cwd=setup.new_folder()).seconds,
    )
    remark = f"starting Spark and writing one table takes {bare:.1f} s"
    yield Row("`make run`", f"{peer:.1f} s", f"{ours:.1f} s", f"{ours / peer:.2f}x its time", remark)


def nightly(setup):
    """The full run is timed once. Each night adds a file of 1% to the folder."""
    count, inputs, warehouse = setup.size(PAPER_TURNS), setup.new_folder(), setup.new_folder()
    added = round(count / 100)
    texts = distinct_texts(setup.lines, count + setup.repeats * added)

    def run(name, turns):
        write_turns(inputs / f"{name}.csv", turns)
        settings = [f"--warehouse={warehouse}", f"--set=sentiment.model={setup.model}"]
        done = command(*UPTURN, "run", inputs, *settings, watch_memory=True)
        stages = ", ".join(line.partition(":")[0] for line in done.output.splitlines()[:4])
        return done.seconds, f"peak {done.peak_gb:.1f} GB; {stages}"

    full, remark = run("first", texts[:count])
    yield Row(f"`run`, {count:,} turns", upturn=f"{full:,.0f} s", remark=remark)
    nights = sorted(run(f"night{n}", texts[count + n * added :][:added]) for n in range(setup.repeats))
    night, remark = nights[len(nights) // 2]
    yield Row(f"A night that adds {added:,}", f"{full:,.0f} s", f"{night:.0f} s", f"{night / full:.1%} of it", remark)
