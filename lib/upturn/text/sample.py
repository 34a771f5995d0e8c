"""The bundled dialogues, which a model wrote."""

from pathlib import Path

SAMPLE = Path(__file__).with_name("model_written_sample.txt")
