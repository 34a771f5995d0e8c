import io
import json

import numpy as np
import pytest
import torch

from support.exports import write_export
from support.models import DEVICES, save_language_model
from upturn import config
from upturn.chatbot import metrics
from upturn.chatbot.models import load_model, load_tokenizer
from upturn.chatbot.replies import Chatbot
from upturn.chatbot.sampling import FixedShapeSampler
from upturn.chatbot.training import train_chatbot
from upturn.cli import main
from upturn.config import Replies
from upturn.errors import UpturnError

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with an export, and forward and reverse models that have learned it by heart."""
    folder = tmp_path_factory.mktemp("trained")
    base, export = save_language_model(folder / "base"), write_export(folder / "data")
    settings = config.Chatbot(
        base_model=base, learning_rate=1e-2, max_steps=200, max_length=48, batch_dialogues=8, device="cpu", patience=99
    )
    train_chatbot(export, folder / "forward", settings)
    train_chatbot(export, folder / "reverse", settings, reverse=True)
    return folder


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_the_fast_sampler_at_top_1_is_greedy_decoding_with_no_repeated_run(tmp_path, architecture, device):
    model = load_model(
        save_language_model(tmp_path, architecture, initializer_range=0.1), torch.device(device), torch.float32
    )
    sampler = FixedShapeSampler(model, 0, Replies(top_k=1, candidates=3, max_tokens=25), 16)
    for prompt in ([5, 6, 7, 8, 9, 10, 11, 0], [40, 0]):
        expected = []
        with torch.no_grad():
            while len(expected) < 25 and 0 not in expected:
                logits = model(torch.tensor([prompt + expected], device=device)).logits[0, -1]
                repeats = [expected[n + 2] for n in range(len(expected) - 2) if expected[n : n + 2] == expected[-2:]]
                logits[repeats if expected else [0]] = -torch.inf
                expected.append(int(logits.argmax()))
            assert sampler.sample(prompt) == [expected] * 3


@pytest.mark.parametrize("device", DEVICES)
def test_mmi_prefers_the_reply_that_predicts_the_turn(trained, device):
    chatbot = Chatbot(trained / "forward", trained / "reverse", Replies(seed=0), device)
    fitting, other = chatbot.mmi_scores("thank you", ["any time", "there there"])
    assert fitting > other
    assert chatbot.reply(["there there", "thank you"]) == "any time"


def test_a_long_history_loses_whole_turns(trained):
    chatbot = Chatbot(trained / "forward", settings=Replies(history_tokens=12))
    assert chatbot.tokenizer.decode(chatbot.prompt(["aaaa", "bbbb", "cccc"])) == "bbbb<|endoftext|>cccc<|endoftext|>"
    assert len(chatbot.prompt(["a", "b" * 500])) == 12


def test_models_in_the_wrong_place_are_refused(trained):
    with pytest.raises(UpturnError, match="is a reverse model"):
        Chatbot(trained / "reverse")
    with pytest.raises(UpturnError, match="not trained with --reverse"):
        Chatbot(trained / "forward", trained / "forward")


@pytest.mark.parametrize("architecture", ["bloom", "t5"])
def test_other_architectures_reply_too(tmp_path, architecture):
    assert Chatbot(save_language_model(tmp_path, architecture), settings=Replies(max_tokens=8, seed=0)).reply(
        ["hi", "ho"]
    )


def test_chat(trained, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("thank you\n\n/reset\nthank you\n"))
    main(["chat", str(trained / "forward"), "--reverse-model", str(trained / "reverse"), "--set", "replies.seed=0"])
    assert capsys.readouterr().out == "any time\nany time\n"


def test_context_and_fluency_follow_their_definitions(trained):
    model, tokenizer = load_model(str(trained / "base"), CPU, torch.float32), load_tokenizer(str(trained / "base"))

    def summed(text):
        ids = tokenizer(text, return_tensors="pt").input_ids
        return -model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    context, fluency = metrics.raw_scores(model, tokenizer, ["how so", "a b", "c"], ["like this", "x", ""], False)
    assert context[0] == pytest.approx(summed("how so like this") - summed("how so"), rel=1e-4)
    assert fluency[0] == pytest.approx(summed("like this") / 8, rel=1e-4)
    assert np.isnan(fluency[1])
    assert context[2] == fluency[2] == -np.inf


def test_normalising_and_distinct():
    scaled = metrics.normalised(np.array([-np.inf, np.nan, *range(-101, 0)]))
    np.testing.assert_allclose(scaled[[0, 1, 2, 7, 55]], [0, np.nan, 0, 0, 0.5])
    assert (metrics.distinct(["a b a", "A b"], 1), metrics.distinct(["a b a", "A b"], 2)) == (2 / 5, 2 / 3)


def test_evaluate_compares_models_and_files(trained, tiny_model, tmp_path, capsys):
    (tmp_path / "outside.txt").write_text("zq xj\n" * 5 + "\n")
    systems = [f"tuned={trained / 'forward'},{trained / 'reverse'}", str(tmp_path / "outside.txt")]
    settings = [f"evaluate.scorer={trained / 'forward'}", "evaluate.dialogues=6", f"sentiment.model={tiny_model}"]
    options = [*(f"--system={system}" for system in systems), *(f"--set={pair}" for pair in settings)]
    main(["evaluate", str(trained / "data"), "--output", str(tmp_path / "out"), *options])

    assert "| Metric | human | tuned | outside |" in capsys.readouterr().out
    rows = map(json.loads, (tmp_path / "out/scores.jsonl").read_text().splitlines())
    scores = {(row["system"], row["metric"]): row for row in rows}
    assert scores["human", "bleu"]["mean"] == pytest.approx(1)
    assert scores["outside", "bleu"]["mean"] == 0
    tuned = scores["tuned", "fluency"]
    assert scores["outside", "fluency"]["mean"] < tuned["low"] <= tuned["mean"] <= tuned["high"]
    assert (tmp_path / "out/histograms.png").read_bytes().startswith(b"\x89PNG")
