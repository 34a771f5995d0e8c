"""Timing, and the rows of the table that `make bench` prints."""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
UPTURN = (sys.executable, "-m", "upturn")


@dataclass(frozen=True)
class Setup:
    lines: list[str]
    scratch: Path
    repeats: int
    # A factor on the sizes of the large inputs.
    scale: float
    model: str
    bert_tokenizer: str
    gpt2: str
    # Where the GPU rows write their profiles.
    profiles: Path | None

    def size(self, full):
        return max(round(full * self.scale), 1)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def profile(self, name, function, *arguments):
        """Write where one more call's time goes, on the host and on the GPU."""
        if self.profiles:
            import torch

            with torch.profiler.profile() as profile:
                function(*arguments)
            orders = ("self_device_time_total", "self_cpu_time_total")
            self.profiles.mkdir(parents=True, exist_ok=True)
            tables = (profile.key_averages().table(sort_by=order, row_limit=25) for order in orders)
            (self.profiles / f"{name}.txt").write_text("\n".join(tables))

    def medians(self, *contenders):
        """Each function's median result. They take turns, so that a slow minute of the machine hits all alike."""
        rounds = [[contender() for contender in contenders] for _ in range(self.repeats)]
        return [median(results) for results in zip(*rounds, strict=True)]


class Row(NamedTuple):
    work: str
    peer: str = ""
    upturn: str = ""
    ratio: str = ""
    remark: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


def rates(work, count, unit, peer_seconds, our_seconds, remark=""):
    peer, ours = (f"{count / seconds:,.0f} {unit}" for seconds in (peer_seconds, our_seconds))
    return Row(work, peer, ours, f"{peer_seconds / our_seconds:.2f}x", remark)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


class Finished(NamedTuple):
    seconds: float
    output: str
    # Of the whole process tree, with shared pages counted once.
    peak_gb: float


def command(*arguments, status=0, watch_memory=False, cwd=None):
    """Run a whole command, as a user would. Its JVM is gone before the next one is timed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, arguments)), stdout=output, stderr=errors, cwd=cwd, process_group=0)
        while watch_memory and process.poll() is None:
            peak = max(peak, _tree_bytes(process.pid))
            time.sleep(1)
        process.wait()
        elapsed = time.perf_counter() - start
        while subprocess.run(["pgrep", "-g", str(process.pid), "-r", "D,R,S"], capture_output=True).stdout:
            time.sleep(0.2)
        output.seek(0), errors.seek(0)
        if process.returncode != status:
            sys.exit(f"{arguments} failed:\n{errors.read()}")
        return Finished(elapsed, output.read(), peak / 1e9)


@cache
def format_one(scratch):
    """The command of the release that wrote format 1, from this repository's history. It has run once."""
    archive = subprocess.run(["git", "archive", "ff8095a", "lib"], cwd=HERE.parent, capture_output=True, check=True)
    (folder := scratch / "format one").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    upturn = ("env", f"PYTHONPATH={folder}/lib", *UPTURN)
    command(*upturn, "run", cwd=folder)
    return upturn


def _tree_bytes(pid):
    try:
        root = psutil.Process(pid)
        usages = [each.memory_full_info() for each in (root, *root.children(recursive=True))]
    except psutil.Error:
        return 0
    return sum(getattr(usage, "pss", usage.uss) for usage in usages)
