import os
import subprocess
import sys
import time

import numpy as np
import pytest

from support.models import TEXTS, one_at_a_time, save_classifier
from upturn.config import Sentiment
from upturn.machine import Share
from upturn.sentiment.cpu import close_calls
from upturn.sentiment.cpu.classifier import OnnxClassifier
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import resolve_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/upturn/models"


def load(model, **settings):
    settings = Sentiment(model=model, device="cpu", **settings)
    return load_classifier(resolve_model(settings), settings, Share())


def voted(scores):
    return np.where(scores.max(1) >= Sentiment().min_confidence, scores.argmax(1), -1)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "distilbert"])
def test_full_precision_equals_the_stock_forward_pass(tmp_path, cache, architecture):
    folder = save_classifier(tmp_path / "model", architecture)
    classifier = load(folder, precision="full", batch_tokens=100)
    assert isinstance(classifier, OnnxClassifier) == (architecture != "distilbert")
    np.testing.assert_allclose(classifier.predict(TEXTS), one_at_a_time(folder, TEXTS), atol=1e-4)
    assert classifier.predict([]).shape == (0, 3)
    assert classifier.predict(["word " * 50_000]).sum() == pytest.approx(1)


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_8_bits_are_near_and_close_calls_are_exact(tmp_path, cache, architecture):
    folder = save_classifier(tmp_path / "model", architecture, spread=0.2)
    classifier, exact = load(folder), one_at_a_time(folder, TEXTS)
    scores = classifier.predict(TEXTS)
    assert 1e-4 < abs(scores - exact).max(1).mean() < 0.02
    assert (scores.argmax(1) == exact.argmax(1)).mean() >= 0.99

    # At a threshold on a text's own score, that text is a close call.
    worst = abs(scores - exact).max(1).argmax()
    again = load(folder, min_confidence=float(scores[worst].max())).predict(TEXTS)
    np.testing.assert_allclose(again[worst], exact[worst], atol=1e-5)


def test_a_score_does_not_depend_on_the_other_texts():
    classifier = load("default")
    alone = np.concatenate([classifier.predict([text]) for text in TEXTS[:40]])
    np.testing.assert_allclose(classifier.predict(TEXTS)[:40], alone, atol=1e-5)


def test_a_model_that_8_bits_do_not_suit_runs_in_full(tmp_path, cache, monkeypatch):
    folder = save_classifier(tmp_path / "model", spread=1.0)
    monkeypatch.setattr(close_calls, "_MAX_MEAN_ERROR", 0.001)
    np.testing.assert_allclose(load(folder).predict(TEXTS), one_at_a_time(folder, TEXTS), atol=1e-3)


def test_the_default_model_keeps_its_labels_on_real_turns(data):
    lines = (data / "twitter/conversations.txt").read_text().split("\n")[:1200]
    texts = [words for line in lines if (words := split_turn(line)[1])]
    rough, exact = (load("default", precision=precision).predict(texts) for precision in ("auto", "full"))
    assert (rough.argmax(1) == exact.argmax(1)).mean() >= 0.99
    assert (voted(rough) == voted(exact)).mean() >= 0.99


def test_a_converted_model_starts_without_torch_and_without_telemetry(tmp_path, cache):
    folder = save_classifier(tmp_path / "model")
    load(folder)
    script = f"""
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(3)

sys.addaudithook(watch)
from upturn import Labeller
from upturn.config import Sentiment

assert Labeller(Sentiment(model={folder!r}, device="cpu")).label(["good"])[0]["model_label"]
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", script], env=environment, check=False).returncode == 0


def test_models_unused_for_a_month_leave_the_cache(tmp_path, cache):
    used, unused, new = (save_classifier(tmp_path / str(seed), seed=seed) for seed in range(3))
    load(used), load(unused)
    for folder in cache.iterdir():
        os.utime(folder, (0, time.time() - 31 * 86400))
    load(used), load(new)
    kept = {folder.name.partition("-")[0] for folder in cache.iterdir() if folder.is_dir()}
    assert kept == {resolve_model(Sentiment(model=model)).key for model in (used, new)}


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, cache):
    folder = save_classifier(tmp_path / "model")
    (tmp_path / "cache").touch()
    np.testing.assert_allclose(load(folder, precision="full").predict(TEXTS), one_at_a_time(folder, TEXTS), atol=1e-4)
