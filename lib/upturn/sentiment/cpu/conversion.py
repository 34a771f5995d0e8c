"""Turn a Hugging Face model into the files that `OnnxClassifier` runs, and measure how far 8 bits can be trusted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from upturn.config import Sentiment
from upturn.machine import Share
from upturn.models.devices import claim_device
from upturn.sentiment.classifier import Probabilities
from upturn.sentiment.cpu import classifier as files
from upturn.sentiment.cpu.classifier import OnnxClassifier
from upturn.sentiment.cpu.close_calls import choose_margin
from upturn.sentiment.cpu.graph import array, build_graph, quantisable
from upturn.sentiment.cpu.int8 import Inputs
from upturn.sentiment.encoder import first_position
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import ModelSpec
from upturn.sentiment.pretrained import load_pretrained
from upturn.sentiment.torch_classifier import TorchClassifier
from upturn.text.sample import SAMPLE


def convert(spec: ModelSpec, settings: Sentiment, threads: int, folder: Path) -> float | None:
    """Fill the folder, and return the margin for close calls."""
    # The result is shared, so it may depend on no setting that is not part of the model's key.
    settings = Sentiment(max_tokens=settings.max_tokens)
    original = load_pretrained(spec, settings, claim_device("cpu", Share(threads)))
    probe = [words for line in SAMPLE.read_text("utf-8").split("\n") if (words := split_turn(line)[1])]
    exact, inputs = _watch(original, probe)

    model, embeddings = original.model, original.model.base_model.embeddings
    positions = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
    original.tokenizer.save(str(folder / files.TOKENIZER), pretty=False)
    np.save(folder / files.WORDS, array(embeddings.word_embeddings.weight))
    np.save(folder / files.POSITIONS, array(positions)[first_position(model.config) :])
    (folder / files.FULL_GRAPH).write_bytes(build_graph(model, {}))
    (folder / files.INT8_GRAPH).write_bytes(build_graph(model, inputs))
    return choose_margin(exact, OnnxClassifier(folder, spec.classes, settings, threads, margin=0).predict(probe))


def _watch(classifier: TorchClassifier, texts: Sequence[str]) -> tuple[Probabilities, dict[Any, Inputs]]:
    """The texts' scores, and what went into each dense layer meanwhile."""
    seen: dict[Any, list[torch.Tensor]] = {layer: [] for layer in quantisable(classifier.model)}

    def record(layer: Any, arguments: tuple[torch.Tensor]) -> None:
        (tokens,) = arguments
        seen[layer].append(torch.stack([tokens.sum(0), tokens.amin(0), tokens.amax(0)]))

    for layer in seen:
        layer.register_forward_pre_hook(record)
    scores, count = classifier.predict(texts), len(classifier.tokenize(texts).ids)
    inputs = {}
    for layer, batches in seen.items():
        sums, lows, highs = torch.stack(batches, 1).numpy()
        mean = sums.sum(0) / count
        inputs[layer] = Inputs(mean, np.maximum(highs.max(0) - mean, mean - lows.min(0)))
    return scores, inputs
