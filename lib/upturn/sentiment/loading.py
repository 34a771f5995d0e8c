"""The quickest classifier for a model on this machine. Imports are late, since torch's takes seconds."""

from upturn.config import Sentiment
from upturn.machine import Share, cores, may_have_gpu
from upturn.sentiment.classifier import Classifier
from upturn.sentiment.models import ModelSpec, has_bert_layers


def load_classifier(spec: ModelSpec, settings: Sentiment, share: Share) -> Classifier:
    if not _on_gpu(settings.device, share) and _converts(spec):
        from upturn.sentiment.cpu.cache import cached_classifier

        return cached_classifier(spec, settings, share.cores or cores())

    from upturn.models.devices import claim_device
    from upturn.sentiment.pretrained import load_pretrained

    return load_pretrained(spec, settings, claim_device(settings.device, share))


def _on_gpu(wanted: str, share: Share) -> bool:
    if wanted == "cpu" or (wanted == "auto" and not may_have_gpu()):
        return False
    from upturn.models.devices import claim_device

    return claim_device(wanted, share).type == "cuda"


def _converts(spec: ModelSpec) -> bool:
    # The layers of anything larger than BERT-large pass the 2 GiB that an ONNX file may hold.
    config = spec.config
    fits = config.get("num_hidden_layers", 12) * config.get("hidden_size", 768) ** 2 <= 24 * 1024**2
    return has_bert_layers(config) and config.get("hidden_act", "gelu") == "gelu" and fits
