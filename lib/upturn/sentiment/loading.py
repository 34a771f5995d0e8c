"""The quickest classifier for a model on this machine. Imports are late, since torch's takes seconds."""

from upturn.config import Sentiment
from upturn.machine import Share, cores, may_have_gpu
from upturn.sentiment.classifier import Classifier
from upturn.sentiment.models import ModelSpec, has_bert_layers


def load_classifier(spec: ModelSpec, settings: Sentiment, share: Share) -> Classifier:
    needs_no_torch = settings.device == "cpu" or (settings.device == "auto" and not may_have_gpu())
    if needs_no_torch and converts(spec):
        return _converted(spec, settings, share)

    from upturn.models.devices import claim_device

    device = claim_device(settings.device, share)
    if device.type == "cpu" and converts(spec):
        return _converted(spec, settings, share)

    from upturn.sentiment.pretrained import load_pretrained

    return load_pretrained(spec, settings, device)


def _converted(spec: ModelSpec, settings: Sentiment, share: Share) -> Classifier:
    from upturn.sentiment.cpu.cache import cached_classifier

    return cached_classifier(spec, settings, share.cores or cores())


def converts(spec: ModelSpec) -> bool:
    # The layers of anything larger than BERT-large pass the 2 GiB that an ONNX file may hold.
    config = spec.config
    fits = config.get("num_hidden_layers", 12) * config.get("hidden_size", 768) ** 2 <= 24 * 1024**2
    return has_bert_layers(config) and config.get("hidden_act", "gelu") == "gelu" and fits
