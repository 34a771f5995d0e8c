"""Texts and models for the benchmarks."""

import os
import platform
import random
from pathlib import Path

from upturn.ingest.cleaning import clean_text
from upturn.sentiment.model_input import split_turn


def distinct_lines(files):
    """The files' distinct lines, shuffled by a fixed seed."""
    lines = sorted({line for file in files for line in Path(file).read_text("utf-8").split("\n") if line.strip()})
    random.Random(0).shuffle(lines)
    return lines


def distinct_words(files):
    """Distinct as the classifier reads them, so that removing duplicates flatters nobody."""
    return list(dict.fromkeys(words for line in distinct_lines(files) if (words := split_turn(clean_text(line))[1])))


def hardware():
    import torch

    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, torch {torch.__version__}"
    level = torch.backends.cpu.get_cpu_capability()
    return f"{os.cpu_count()} {platform.machine()} cores ({level}), torch {torch.__version__}"
