"""Converted models on disk, so that a machine converts each model once."""

import json
import os
import tempfile
from pathlib import Path

from upturn.config import Sentiment
from upturn.machine import build_once, cache_folder, delete_unused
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
    def fill(staged: Path) -> None:
        from upturn.sentiment.cpu.conversion import convert

        delete_unused(cache)
        (staged / _MARGIN).write_text(json.dumps(convert(spec, settings, threads, staged)))

    folder = cache / f"{spec.readout_key or spec.key}-{_LAYOUT}"
    build_once(folder, fill)
    os.utime(folder)
    margin = json.loads((folder / _MARGIN).read_bytes()) if settings.precision == "auto" else None
    return OnnxClassifier(folder, spec.classes, settings, threads, margin)
