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
    def opened(folder: Path) -> OnnxClassifier:
        margin = json.loads((folder / _MARGIN).read_bytes()) if settings.precision == "auto" else None
        return OnnxClassifier(folder, spec.classes, settings, threads, margin)

    try:
        return opened(spec.converted or converted_folder(spec, settings, threads))
    except OSError:
        # Containers and YARN's executors often have no home to write to.
        with tempfile.TemporaryDirectory() as scratch:
            return opened(converted_folder(spec, settings, threads, Path(scratch)))


def converted_folder(spec: ModelSpec, settings: Sentiment, threads: int, cache: Path | None = None) -> Path:
    def fill(staged: Path) -> None:
        from upturn.sentiment.cpu.conversion import convert

        delete_unused(folder.parent)
        (staged / _MARGIN).write_text(json.dumps(convert(spec, settings, threads, staged)))

    folder = (cache or cache_folder("models")) / f"{spec.readout_key or spec.key}-{_LAYOUT}"
    build_once(folder, fill)
    os.utime(folder)
    return folder
