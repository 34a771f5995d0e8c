import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.exports import write_export
from support.models import DEVICES, byte_tokenizer, needs_gpu, save_language_model
from upturn.chatbot.examples import Example, Recipe, prepare, windows
from upturn.chatbot.models import encode_turns, load_model
from upturn.chatbot.packing import fill_rows, step_indices
from upturn.chatbot.ranks import Ranks
from upturn.chatbot.stepper import Stepper
from upturn.config import Chatbot


def random_examples(seed, count=12):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(4, 40, count)
    return [Example(rng.integers(0, 257, n, dtype=np.int32), np.arange(n) >= rng.integers(1, 4)) for n in lengths]


def stock_loss(model, examples):
    """transformers' own loss on each example alone, weighted by its number of targets."""
    total = 0
    for tokens, in_loss in examples:
        ids = torch.tensor(tokens[None], dtype=torch.long, device=model.device)
        labels = ids.masked_fill(~torch.tensor(in_loss[None], device=model.device), -100)
        total = total + model(ids, labels=labels).loss * in_loss.sum()
    return total


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("architecture", "packs"), [("gpt2", True), ("llama", True), ("bloom", False)])
def test_packed_and_unpacked_losses_are_equal(tmp_path, architecture, packs, device):
    device, examples = torch.device(device), random_examples(0)
    model = load_model(save_language_model(tmp_path, architecture, initializer_range=0.2), device, torch.float32)
    with torch.no_grad():
        expected = float(stock_loss(model, examples))
    stepper = Stepper(model, Chatbot(micro_batch_tokens=128, compile=False), 64, Ranks(device))
    assert stepper._loss.packs == packs
    assert stepper.summed_loss(examples) == pytest.approx(expected, rel=1e-5 if device.type == "cpu" else 3e-3)


@pytest.mark.parametrize(
    ("device", "architecture"),
    [("cpu", "gpt2"), *(pytest.param("cuda", a, marks=needs_gpu) for a in ("gpt2", "llama"))],
)
def test_steps_equal_a_plain_training_loop(tmp_path, device, architecture):
    """On a GPU this runs the compiled blocks, and replays graphs of several shapes."""
    device, folder = torch.device(device), save_language_model(tmp_path, architecture, initializer_range=0.2)
    stepper = Stepper(load_model(folder, device, torch.float32), Chatbot(micro_batch_tokens=256), 64, Ranks(device))
    plain = load_model(folder, device, torch.float32)
    optimiser = torch.optim.AdamW(plain.parameters(), 3e-3, weight_decay=0)
    losses = []
    for step in range(12):
        examples = random_examples(step % 3, count=10 + 2 * (step % 3))
        expected = stock_loss(plain, examples) / sum(example.in_loss.sum() for example in examples)
        expected.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(float(stepper.step(examples, 3e-3)))
        assert losses[-1] == pytest.approx(expected.item(), rel=1e-4 if device.type == "cpu" else 5e-3)
    assert losses[9] < losses[0] - 0.3


@given(st.lists(st.integers(1, 8), max_size=12))
def test_windows_teach_each_turn_but_the_first_exactly_once(sizes):
    turns = [[number] * size for number, size in enumerate(sizes)]
    found = list(windows(turns, [True] * len(turns), 16))
    assert all(len(example.tokens) <= 16 and not example.in_loss[0] for example in found)
    assert [token for tokens, in_loss in found for token in tokens[in_loss]] == [t for turn in turns[1:] for t in turn]


@given(st.lists(st.integers(1, 32), max_size=40))
def test_every_example_is_in_one_row_and_no_row_overflows(lengths):
    rows = fill_rows(lengths, 32)
    assert sorted(index for row in rows for index in row) == list(range(len(lengths)))
    assert all(sum(lengths[index] for index in row) <= 32 for row in rows)


def test_each_epoch_sees_every_example_once_in_a_new_order():
    first, second = (np.concatenate([step_indices(10, 4, 0, epoch * 3 + n) for n in range(3)]) for epoch in (0, 1))
    assert sorted(first) == sorted(second) == list(range(10))
    assert list(first) != list(second)


@pytest.mark.parametrize(
    ("recipe", "read", "learned"),
    [
        (Recipe(64, False, "all"), "i am sad|there there|thank you|", "there there|thank you|"),
        (Recipe(64, False, "rise"), "i am sad|there there|", "there there|"),
        (Recipe(64, True, "all"), "thank you|there there|i am sad|", "there there|i am sad|"),
        (Recipe(64, False, "assistant"), "i am sad|there there|thank you|any time|", "there there|any time|"),
        (Recipe(64, False, "assistant"), "there there|thank you|any time|", "any time|"),
        (Recipe(64, True, "assistant"), "any time|thank you|there there|i am sad|", "thank you|i am sad|"),
    ],
)
def test_eos_ends_each_turn_and_is_in_the_loss(tmp_path, recipe, read, learned):
    tokenizer = byte_tokenizer()
    examples = prepare(write_export(tmp_path) / "train.jsonl", tokenizer, recipe, tmp_path / "cache")

    def text(tokens):
        return tokenizer.decode(tokens.tolist()).replace("<|endoftext|>", "|")

    pairs = (examples[index] for index in range(len(examples)))
    assert (read, learned) in {(text(tokens), text(tokens[in_loss])) for tokens, in_loss in pairs}
    assert isinstance(examples[0].tokens, np.memmap)


def test_typed_special_tokens_stay_text():
    assert encode_turns(byte_tokenizer(), ["a<|endoftext|>b"], 99)[0].count(0) == 1
