"""Load a resolved model into PyTorch, with its adapter merged in."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from upturn.config import Sentiment
from upturn.errors import UpturnError
from upturn.models.hub import loading
from upturn.sentiment.encoder import fuse_attention
from upturn.sentiment.models import ModelSpec
from upturn.sentiment.readout import Readout
from upturn.sentiment.torch_classifier import TorchClassifier, no_fast_tokenizer


def load_pretrained(spec: ModelSpec, settings: Sentiment, device: torch.device) -> TorchClassifier:
    base, *adapters = spec.folders
    fewer_layers: dict[str, Any] = {"num_hidden_layers": spec.layers} if spec.layers else {}
    with loading(spec.name):
        tokenizer = load_tokenizer(base, spec.name)
        model, report = AutoModelForSequenceClassification.from_pretrained(
            base,
            num_labels=len(spec.classes if spec.only_class is None else spec.config["id2label"]),
            ignore_mismatched_sizes=bool(adapters),
            dtype=torch.float32,
            output_loading_info=True,
            **fewer_layers,
        )
        untrained = set(report["missing_keys"])
        for adapter in adapters:
            model = _merged(model, adapter)
            saved = json.loads((adapter / "adapter_config.json").read_bytes()).get("modules_to_save") or ()
            untrained = {key for key in untrained if not set(key.split(".")) & set(saved)}
        if untrained:
            raise UpturnError(
                f"Cannot load the model {spec.name}: it has no trained weights for {min(untrained)}. "
                "Train it with `upturn train-sentiment`."
            )
        if spec.only_class is not None:
            _keep_one_class(model, spec.only_class)
        if spec.readout:
            model.readout = Readout.load(spec.readout)
        if device.type == "cuda":
            fuse_attention(model)
        half = device.type == "cuda" and settings.precision == "auto"
        model.to(device, torch.float16 if half else torch.float32).eval()
        return TorchClassifier(model, tokenizer, spec.classes, settings)


def load_tokenizer(folder: Path, name: str) -> Any:
    """A fast tokenizer. Where there is only a SentencePiece file, transformers converts it."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder)
    except Exception:
        # Those in Python fail obscurely without files of their own, such as BERTweet's `bpe.codes`.
        if slow := _slow_tokenizer_class(folder):
            raise no_fast_tokenizer(name, slow) from None
        raise
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise no_fast_tokenizer(name, type(tokenizer).__name__)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UpturnError(f"Cannot load the model {name}: its tokenizer's files are missing.")
    return tokenizer


def _slow_tokenizer_class(folder: Path) -> str | None:
    for file in (folder / "tokenizer_config.json", folder / "config.json"):
        if file.exists() and (named := json.loads(file.read_bytes()).get("tokenizer_class")):
            kind = getattr(transformers, named, None)
            return None if kind is None or hasattr(kind, "backend_tokenizer") else str(named)
    return None


def _keep_one_class(model: Any, index: int) -> None:
    """A sigmoid is a softmax against zero."""
    head = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]
    for name in ("weight", "bias"):
        row = getattr(head, name).detach()[index]
        setattr(head, name, torch.nn.Parameter(torch.stack([row, torch.zeros_like(row)])))


def _merged(model: Any, adapter: Path) -> Any:
    from peft import PeftModel

    with warnings.catch_warnings():
        # An adapter from a newer peft names options that an older one warns about.
        warnings.simplefilter("ignore")
        return PeftModel.from_pretrained(model, str(adapter), torch_device="cpu").merge_and_unload()
