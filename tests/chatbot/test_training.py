import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

from support.exports import write_conversations, write_export
from support.models import needs_gpu, save_language_model
from upturn.chatbot.training import learning_rate, train_chatbot
from upturn.config import Chatbot
from upturn.errors import UpturnError

JOB = Path(__file__).parents[2] / "jobs" / "train_chatbot.py"
QUICK = {
    "batch_dialogues": 8,
    "learning_rate": 3e-3,
    "max_length": 48,
    "eval_steps": 5,
    "max_steps": 10,
    "device": "cpu",
}


def command(export, output, settings):
    pairs = [part for key, value in settings.items() for part in ("--set", f"chatbot.{key}={value}")]
    return [JOB, export, "--output", output, *pairs]


def torchrun(processes, *arguments):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", str(processes), "--rdzv-backend", "c10d"]
    loopback = ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    subprocess.run([sys.executable, *launch, *loopback, *arguments], check=True, timeout=240)


def assert_same_weights(first, second, tolerance):
    first, second = (load_file(folder / "model.safetensors") for folder in (first, second))
    torch.testing.assert_close(first, second, atol=tolerance, rtol=0)


def test_two_ranks_match_one_and_the_output_is_a_plain_model(tmp_path):
    export, settings = write_export(tmp_path / "data"), QUICK | {"base_model": save_language_model(tmp_path / "base")}
    state = train_chatbot(export, tmp_path / "one", Chatbot(**settings))
    torchrun(2, *command(export, tmp_path / "two", settings))

    assert_same_weights(tmp_path / "one", tmp_path / "two", 2e-4)
    assert state.best[1] < 0.7 * state.perplexities[0][1]
    assert f"| 10 | {int(state.best[1])}." in (tmp_path / "two" / "README.md").read_text()
    assert list((tmp_path / "two" / "training" / "logs").glob("events.*"))
    transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "two")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "two")
    assert tokenizer.apply_chat_template([{"role": "user", "content": "hi"}], tokenize=False) == "hi<|endoftext|>"


@needs_gpu
def test_torchrun_on_nccl_trains_and_resumes(tmp_path):
    settings = QUICK | {"base_model": save_language_model(tmp_path / "base", resid_pdrop=0.1), "device": "cuda"}
    torchrun(1, *command(write_export(tmp_path / "data"), tmp_path / "out", settings))
    state = train_chatbot(tmp_path / "data", tmp_path / "out", Chatbot(**settings | {"max_steps": 20}))
    assert [step for step, _ in state.perplexities] == [0, 5, 10, 15, 20]
    assert state.perplexities[4][1] < state.perplexities[2][1] < state.perplexities[0][1]


def test_a_killed_and_resumed_run_matches_an_unbroken_one(tmp_path, capsys):
    base = save_language_model(tmp_path / "base", resid_pdrop=0.1, attn_pdrop=0.1)
    export, settings = write_export(tmp_path / "data"), QUICK | {"base_model": base, "max_steps": 40, "patience": 99}
    victim = subprocess.Popen([sys.executable, *command(export, tmp_path / "killed", settings)])
    while not (tmp_path / "killed" / "training" / "checkpoint.pt").exists():
        assert victim.poll() is None
        time.sleep(0.005)
    os.kill(victim.pid, signal.SIGKILL)
    assert victim.wait() == -signal.SIGKILL

    resumed = train_chatbot(export, tmp_path / "killed", Chatbot(**settings))
    assert "Resuming after step" in (log := capsys.readouterr().err)
    assert "Step 40" in log
    assert resumed == train_chatbot(export, tmp_path / "unbroken", Chatbot(**settings))
    assert_same_weights(tmp_path / "killed", tmp_path / "unbroken", 0)


def test_faults_get_a_clear_error_and_leave_the_checkpoint_whole(tmp_path, monkeypatch):
    export, output = write_export(tmp_path / "data"), tmp_path / "out"
    settings = QUICK | {"base_model": save_language_model(tmp_path / "base")}
    train_chatbot(export, output, Chatbot(**settings))
    saved = {path: path.read_bytes() for path in (output / "training/checkpoint.pt", output / "model.safetensors")}

    def fails(message, export=export, output=output, **changes):
        with pytest.raises(UpturnError, match=message):
            train_chatbot(export, output, Chatbot(**settings | changes))
        assert all(path.read_bytes() == content for path, content in saved.items())

    fails("learning_rate was 0.003, and is now 0.1", learning_rate=0.1)
    fails("train_data was", export=write_export(tmp_path / "other", train=41))
    fails("nothing to train on", export=write_export(tmp_path / "empty", train=0))
    fails("upturn export", export=tmp_path / "missing")
    fails("no such folder", base_model=str(tmp_path / "missing"))
    fails("not from training", output=tmp_path / "base")
    monkeypatch.setattr("upturn.chatbot.training.learning_rate", lambda *_: 1e30)
    fails("no longer finite", max_steps=20)


def test_training_stops_early_and_keeps_the_best_step(tmp_path):
    export = write_export(tmp_path / "data")
    (export / "validation.jsonl").write_text(
        '{"messages": [{"content": "QQ"}, {"role": "assistant", "content": "ZXZXZXZXZXZXZXZXZX"}]}'
    )
    settings = QUICK | {"base_model": save_language_model(tmp_path / "base"), "max_steps": 100, "patience": 2}
    state = train_chatbot(export, tmp_path / "out", Chatbot(**settings))
    assert state.step == state.best[0] + 10 < 100
    assert f"weights are those of step {state.best[0]}" in (tmp_path / "out" / "README.md").read_text()


def test_a_file_with_no_assistant_names_the_setting_that_learns_it(tmp_path):
    write_conversations(tmp_path / "train.jsonl", [("user", "hi"), (None, "ho")])
    settings = QUICK | {"base_model": save_language_model(tmp_path / "base"), "max_steps": 1}
    for reverse in (False, True):
        with pytest.raises(UpturnError, match=r"role `assistant`.*chatbot\.loss=all"):
            train_chatbot(tmp_path, tmp_path / "out", Chatbot(**settings), reverse=reverse)
    assert train_chatbot(tmp_path, tmp_path / "out", Chatbot(**settings, loss="all")).step == 1


@pytest.mark.parametrize(
    ("device", "architecture"), [("cpu", "gpt2"), ("cpu", "llama"), pytest.param("cuda", "llama", marks=needs_gpu)]
)
def test_lora_resumes_from_its_adapters_and_saves_a_merged_model(tmp_path, monkeypatch, device, architecture):
    export, base = write_export(tmp_path / "data"), save_language_model(tmp_path / "base", architecture)
    settings = Chatbot(**QUICK | {"base_model": base, "lora_rank": 2, "device": device})
    whole = train_chatbot(export, tmp_path / "whole", settings)
    assert whole.best[1] < whole.perplexities[0][1]

    def interrupted_at_7(settings, step, total):
        if step == 7:
            raise KeyboardInterrupt
        return learning_rate(settings, step, total)

    with monkeypatch.context() as patch:
        patch.setattr("upturn.chatbot.training.learning_rate", interrupted_at_7)
        with pytest.raises(KeyboardInterrupt):
            train_chatbot(export, tmp_path / "broken", settings)
    assert all(".lora_" in name for name in torch.load(tmp_path / "broken/training/checkpoint.pt")["model"])
    train_chatbot(export, tmp_path / "broken", settings)
    assert_same_weights(tmp_path / "whole", tmp_path / "broken", 0 if device == "cpu" else 1e-2)

    merged = tmp_path / "whole"
    assert load_file(merged / "model.safetensors").keys() == load_file(Path(base) / "model.safetensors").keys()
    assert not list(merged.glob("adapter*"))
    again = train_chatbot(export, tmp_path / "again", Chatbot(**QUICK | {"base_model": str(merged), "max_steps": 1}))
    assert again.perplexities[0][1] == pytest.approx(whole.best[1], rel=1e-4 if device == "cpu" else 2e-2)

    save_language_model(base, architecture, initializer_range=0.1)
    with pytest.raises(UpturnError, match="base_weights was"):
        train_chatbot(export, tmp_path / "broken", settings)


def test_lora_has_its_own_default_learning_rate():
    assert Chatbot(lora_rank=8).learning_rate == 5e-4
    assert Chatbot(lora_rank=8, learning_rate=1.5e-4).learning_rate == Chatbot(lora_rank="0").learning_rate == 1.5e-4


def test_warm_up_is_capped_for_a_short_run():
    assert learning_rate(Chatbot(), 1999, 100_000) == learning_rate(Chatbot(), 9, 100) == 1.5e-4
    assert learning_rate(Chatbot(), 0, 1) == 1.5e-4
