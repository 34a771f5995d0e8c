import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.models import ARCHITECTURES, DEVICES, TEXTS, needs_gpu, one_at_a_time, save_classifier
from upturn.config import Sentiment
from upturn.models.devices import choose_device
from upturn.sentiment import torch_classifier as module
from upturn.sentiment.classify import Labeller
from upturn.sentiment.encoder import fuse_attention
from upturn.sentiment.models import resolve_model
from upturn.sentiment.pretrained import load_pretrained
from upturn.sentiment.tokens import batch_spans


def load(folder, device="cpu", **settings):
    settings = Sentiment(model=folder, **settings)
    return load_pretrained(resolve_model(settings), settings, torch.device(device))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_scores_equal_the_stock_forward_pass_in_input_order(tmp_path, monkeypatch, architecture, device):
    monkeypatch.setattr("upturn.sentiment.classifier._CHUNK_TEXTS", 64)
    folder = save_classifier(tmp_path, architecture)
    classifier = load(folder, device, batch_tokens=300)
    assert classifier.model.dtype == (torch.float16 if device == "cuda" else torch.float32)
    tolerance = 3e-2 if device == "cuda" else 1e-4
    np.testing.assert_allclose(classifier.predict(TEXTS), one_at_a_time(folder, TEXTS), atol=tolerance)


def test_stars_are_summed_into_three_classes_whatever_their_order(tmp_path):
    folder = save_classifier(tmp_path, classes=["5 stars", "1 star", "3 stars", "2 stars", "4 stars"])
    stars = one_at_a_time(folder, TEXTS[:9])
    expected = np.stack([stars[:, 1] + stars[:, 3], stars[:, 2], stars[:, 0] + stars[:, 4]], axis=1)
    np.testing.assert_allclose(load(folder).predict(TEXTS[:9]), expected, atol=1e-4)


def test_no_texts_and_very_long_texts(tmp_path):
    classifier = load(save_classifier(tmp_path), max_tokens=10_000)
    assert classifier.predict([]).shape == (0, 3)
    assert classifier.predict(["word " * 50_000]).sum() == pytest.approx(1)


def test_out_of_memory_halves_the_batch(tmp_path, monkeypatch):
    classifier = load(save_classifier(tmp_path))
    expected, real = classifier.predict(TEXTS), module.logits

    def small_memory(model, tokens):
        if tokens.lengths.sum() > 400:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(model, tokens)

    monkeypatch.setattr(module, "logits", small_memory)
    np.testing.assert_allclose(classifier.predict(TEXTS), expected, atol=1e-4)
    assert classifier.batch_tokens == 256


@needs_gpu
def test_a_real_gpu_out_of_memory_is_survived(tmp_path):
    classifier = load(save_classifier(tmp_path), "cuda", batch_tokens=2**22)
    texts = ["good day " * 30] * 16_000
    expected = classifier.predict(texts[:1])
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2**28
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        scores = classifier.predict(texts)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert classifier.batch_tokens < 2**22
    np.testing.assert_allclose(scores, np.repeat(expected, len(texts), 0), atol=3e-2)


def test_a_model_that_overflows_half_precision_runs_in_full(tmp_path):
    classifier = load(save_classifier(tmp_path))
    with torch.no_grad():
        classifier.model.classifier.weight.fill_(60_000)
        classifier.model.bert.pooler.dense.bias.fill_(100)
    classifier.model.half()
    assert np.isfinite(classifier.predict(TEXTS[:3])).all()


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 600))
def test_batches_cover_every_text_once_within_the_budget(lengths, budget):
    lengths = np.array(sorted(lengths))
    spans = list(batch_spans(lengths, budget))
    assert [row for start, stop in spans for row in range(start, stop)] == list(range(len(lengths)))
    assert all(stop - start == 1 or (stop - start) * lengths[stop - 1] <= budget for start, stop in spans)


@pytest.mark.parametrize(
    ("visible", "count", "address", "slot", "index"),
    [
        ("", 4, "2", 0, 2),
        ("3", 1, "3", 0, 0),
        ("4,6", 2, "6", 0, 1),
        ("", 2, None, 5, 1),
        ("GPU-a", 1, "0", 0, 0),
    ],
)
def test_the_device_is_the_one_spark_assigned(monkeypatch, visible, count, address, slot, index):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
    assert choose_device("auto", address, slot) == torch.device("cuda", index)
    assert choose_device("cpu", address, slot) == torch.device("cpu")


@needs_gpu
@pytest.mark.parametrize(("precision", "dtype"), [("auto", torch.float16), ("full", torch.float32)])
def test_a_gpu_is_used_where_there_is_one(tmp_path, precision, dtype):
    model = Labeller(Sentiment(model=save_classifier(tmp_path), precision=precision)).classifier.model
    assert (model.device.type, model.dtype) == ("cuda", dtype)


def test_a_batch_runs_the_same_operations_however_many_lengths_it_holds(tiny_model):
    classifier = load(tiny_model)

    def operations(texts):
        with torch.profiler.profile() as profile:
            classifier.predict(texts)
        return [event.name for event in profile.events() if event.cpu_parent is None]

    assert operations(["a " * words for words in range(1, 20)]) == operations(["a", "a a"] * 9) != []


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_fused_attention_gives_the_same_scores(tmp_path, architecture):
    folder = save_classifier(tmp_path, architecture)
    fuse_attention((classifier := load(folder)).model)
    np.testing.assert_allclose(classifier.predict(TEXTS), one_at_a_time(folder, TEXTS), atol=1e-4)
