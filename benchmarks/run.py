"""Time each feature against its peer, and print the rows of docs/performance.md."""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from corpora import read_lines
from measuring import UPTURN, Row, Setup, command
from upturn import machine
from upturn.text.sample import SAMPLE

# Each is a function of that name in a module, imported when its turn comes: a GPU host may have no Spark.
BENCHMARKS = {
    "first_answer": "whole_jobs",
    "make_run": "whole_jobs",
    "emoji_speed": "emoji_speed",
    "duplicates": "cpu_labels",
    "onnx_peer": "onnx_peer",
    "classify": "cpu_labels",
    "label": "cpu_labels",
    "gpu_labels": "gpu_labels",
    "gpu_judge": "gpu_labels",
    "fine_tuning": "fine_tuning",
    "replies": "replies",
    "nightly": "whole_jobs",
    "given_labels": "scale",
    "large_night": "scale",
    "one_file": "scale",
    "export_scale": "export_scale",
    "llm_quota": "llm",
    "llm_fan_out": "llm",
}
NEED_SET_UP = {"make_run", "classify", "label", "nightly", "given_labels", "large_night", "one_file"}


def hardware():
    import torch

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    cores = f"{machine.cores()} {platform.machine()} cores ({torch.backends.cpu.get_cpu_capability()})"
    return f"{cores}, {machine.memory_gib():.0f} GiB, {gpu}; torch {version('torch')}"


def set_up(setup):
    """Do what happens once on a machine: fetch Delta, convert the model, and archive Java's classes."""
    from upturn.spark.session import delta_jars

    os.environ["DELTA_JARS"] = os.pathsep.join(map(str, delta_jars()))
    command(*UPTURN, "run", f"--set=sentiment.model={setup.model}", cwd=setup.new_folder())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--texts", nargs="*", metavar="FILE", help="one text a line; default: the bundled sample")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a factor on the sizes of the large inputs")
    parser.add_argument("--model", default="default", help="the classifier for the CPU")
    parser.add_argument("--bert-tokenizer", default="google-bert/bert-base-cased")
    parser.add_argument("--gpt2", default="distilbert/distilgpt2", help="on a GPU, only its tokenizer is used")
    parser.add_argument("--profiles", type=Path, metavar="FOLDER", help="profile the GPU rows too, into this folder")
    options = vars(parser.parse_args())
    names, files = options.pop("names") or list(BENCHMARKS), options.pop("texts") or [SAMPLE]
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark named {min(unknown)}")

    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(read_lines(files), Path(scratch), **options)
        print(f"{hardware()}; {len(setup.lines):,} lines of text; medians of {setup.repeats}\n")
        print(Row("Work", "Peer", "upturn", "Ratio", "Remark"), Row(*["---"] * 5), sep="\n", flush=True)
        if NEED_SET_UP & set(names):
            set_up(setup)
        for name in names:
            for row in getattr(import_module(BENCHMARKS[name]), name)(setup):
                print(row, flush=True)


if __name__ == "__main__":
    main()
