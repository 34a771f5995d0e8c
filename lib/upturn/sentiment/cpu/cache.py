"""Converted models on disk, so that a machine converts each model once."""

import json
import os
import tempfile
from pathlib import Path

from filelock import FileLock

from upturn.config import Sentiment
from upturn.machine import cache_folder, delete_unused
from upturn.sentiment.cpu.classifier import OnnxClassifier
from upturn.sentiment.models import ModelSpec

# Raise this when the converted files change, as they do with the probe texts.
_LAYOUT = 1
_MARGIN = "margin.json"


def cached_classifier(spec: ModelSpec, settings: Sentiment, threads: int) -> OnnxClassifier:
    try:
        return _open(cache_folder("models"), spec, settings, threads)
    except OSError:
        # Containers and YARN's executors often have no home to write to.
        with tempfile.TemporaryDirectory() as scratch:
            return _open(Path(scratch), spec, settings, threads)


def _open(cache: Path, spec: ModelSpec, settings: Sentiment, threads: int) -> OnnxClassifier:
    folder = cache / f"{spec.key}-{_LAYOUT}"
    if not folder.is_dir():
        with FileLock(cache / ".lock"):
            if not folder.is_dir():
                delete_unused(cache)
                _add(folder, spec, settings, threads)
    os.utime(folder)
    margin = json.loads((folder / _MARGIN).read_bytes()) if settings.precision == "auto" else None
    return OnnxClassifier(folder, spec.classes, settings, threads, margin)


def _add(folder: Path, spec: ModelSpec, settings: Sentiment, threads: int) -> None:
    """The folder appears whole or not at all."""
    from upturn.sentiment.cpu.conversion import convert

    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (staged := Path(scratch) / folder.name).mkdir()
        (staged / _MARGIN).write_text(json.dumps(convert(spec, settings, threads, staged)))
        staged.rename(folder)
