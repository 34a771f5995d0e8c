from types import SimpleNamespace

import pytest
import torch

from upturn.config import Sentiment
from upturn.machine import Share
from upturn.models import devices
from upturn.sentiment import loading, pretrained


@pytest.mark.parametrize(("device", "expected"), [("cuda", "torch"), ("cpu", "converted")])
def test_the_device_is_claimed_once(monkeypatch, device, expected):
    claims = []
    monkeypatch.setattr(loading, "may_have_gpu", lambda: True)
    monkeypatch.setattr(devices, "claim_device", lambda *asked: claims.append(asked) or torch.device(device))
    monkeypatch.setattr(pretrained, "load_pretrained", lambda *_: "torch")
    monkeypatch.setattr(loading, "_converted", lambda *_: "converted")
    assert loading.load_classifier(SimpleNamespace(config={"model_type": "bert"}), Sentiment(), Share()) == expected
    assert len(claims) == 1
