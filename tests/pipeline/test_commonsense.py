import json
import os
import signal
import subprocess
import sys
import time

import datasets
import pytest

from support.llm_server import LlmServer, default_answer
from support.models import save_language_model

MOODS = ["😢", "", "😊", "", "😊", "", "😢", "", "😊", "", "", ""]


def chats(names, turns=5):
    return "\n\n".join("\n".join(f"@kim {name} says {n} {MOODS[n]}" for n in range(turns)) for name in names)


@pytest.fixture
def server():
    with LlmServer() as server:
        yield server


@pytest.fixture
def llm(server, tiny_model):
    return {"llm__model": "writer", "llm__base_url": server.url, "sentiment__model": tiny_model}


@pytest.mark.slow
def test_expand_rank_export_and_forget(user, server, llm, monkeypatch):
    llm |= {"commonsense__dialogues_per_source": 2, "llm__prices__writer": "[1, 2]"}
    user.write("in/a.txt", chats("abc", turns=12) + "\n\ntoo\nshort")
    user.run("ingest", user.folder / "in")
    assert "Run `upturn expand` first" in user.fails("rank", **llm)
    before = user.versions()
    assert "expand: 20 requests to writer" in user.run("expand", "--dry-run", **llm)
    assert (server.counts["calls"], user.versions()) == (0, before)

    summary = user.run("run", **llm)
    assert "chance" in summary
    assert server.counts["calls"] == 20 + 240
    assert "kim" not in json.dumps(server.bodies)
    assert (len(user.rows("expansions")), len(user.rows("rankings"))) == (240, 240)
    assert all(row["ranking"][row["true_rank"] - 1] == row["relation"] for row in user.rows("rankings"))
    assert [(row["n"], row["failures"]) for row in user.rows("ranking_metrics")] == [(240, 0)]
    bill = (server.usage["prompt_tokens"] + 2 * server.usage["completion_tokens"]) / 1e6
    assert sum(row["cost_usd"] for row in user.rows("llm_calls")) == pytest.approx(bill)

    # New data displaces nothing, and another ranker crosses with the same expansions, refusing some.
    user.write("in/b.txt", chats("defghij"))
    user.run("ingest", user.folder / "in")
    user.run("expand", **llm)
    assert server.counts["calls"] == 260
    server.answer = lambda body: "No, not these 12." if "Reply 0 " in str(body) else default_answer(body)
    user.run("rank", **llm | {"llm__model": "judge"})
    found = {row["ranker"]: (row["n"], row["failures"]) for row in user.rows("ranking_metrics")}
    assert found == {"writer": (240, 0), "judge": (220, 20)}

    mix = {"export__pt": False, "export__sources": "in", "export__expansions": True, "export__max_true_rank": 12}
    mix |= {"export__max_offence": 1, "export__max_similarity": 1, "export__max_same_reply": 0}
    shares = {"export__validation_share": 0.3, "export__test_share": 0.3}
    user.run("export", user.folder / "out", export__expansion_labels="positive,negative", **mix, **shares)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    loaded = datasets.load_dataset(str(user.folder / "out"), cache_dir=str(user.folder / "cache"))
    splits = {(row["dialogue_id"], split) for split, rows in loaded.items() for row in rows}
    assert len(splits) == len(dict(splits)) == 11
    lines = [json.loads(line) for line in (user.folder / "out/train.jsonl").read_text().splitlines()]
    assert lines == loaded["train"].to_list()
    written = [row for rows in loaded.values() for row in rows if row["origin"] == "expansion"]
    assert len(written) == sum(row["label"] in ("positive", "negative") for row in user.rows("expansions")) > 0
    assert {row["messages"][-1]["role"] for row in written} == {"assistant"}

    doomed = user.rows("expansions")[0]["dialogue_id"]
    words = next(turn["text"] for turn in user.rows("turns") if turn["dialogue_id"] == doomed).split(" ", 1)[1]
    assert words in str(user.rows("expansions"))
    user.run("forget", "--dialogue", doomed)
    assert not [name for name in user.versions() if words in str(user.rows(name))]
    assert not [name for name in user.versions() if name != "forgotten" and doomed in str(user.rows(name))]
    assert {row["n"] for row in user.rows("ranking_metrics")} == {120, 110}


@pytest.mark.slow
def test_a_shared_reply_is_forgotten_with_the_last_dialogue_that_needs_it(user, server, llm):
    user.run("ingest", user.write("a.txt", "same words\n\nsame words"))
    user.run("expand", commonsense__select="all", **llm)
    (call,) = user.rows("llm_calls")
    (other,) = {turn["dialogue_id"] for turn in user.rows("turns")} - {call["subject"]}
    user.run("forget", "--dialogue", call["subject"])
    assert user.rows("llm_calls") == [call]
    user.run("forget", "--dialogue", other)
    assert [row["response"] for row in user.rows("llm_calls")] == [None]


@pytest.mark.faults
def test_a_killed_run_loses_only_its_last_seconds_and_a_capped_one_goes_on(user, server, llm):
    user.run("ingest", user.write("a.txt", chats(range(60))))
    llm |= {"commonsense__select": "all", "llm__concurrency": 4, "llm__prices__writer": "[0, 0]"}
    server.latency = 0.15
    settings = [f"--set={key.replace('__', '.')}={value}" for key, value in llm.items()]
    command = [sys.executable, "-m", "upturn", "expand", "--warehouse", user.warehouse, *settings]
    victim = subprocess.Popen(command, start_new_session=True)
    try:
        while len(server.answered) < 170:
            assert victim.poll() is None
            time.sleep(0.05)
    finally:
        os.killpg(victim.pid, signal.SIGKILL)
        killed_at = victim.wait() and time.monotonic()
    time.sleep(1)
    may_be_lost = sum(at > killed_at - 5 for at, _ in server.replies)
    assert may_be_lost < len(server.answered)

    server.latency, before = 0, server.usage["completion_tokens"]
    capped = {"llm__prices__writer": "[0, 100]", "llm__max_cost_usd": 0.3, "commonsense__expand_max_tokens": 1000}
    assert "stopped at the cap" in user.run("expand", **llm | capped)
    assert 0.15 < (server.usage["completion_tokens"] - before) * 100 / 1e6 <= 0.3
    user.run("expand", **llm)
    assert len(server.answered) == 300
    assert server.answered.total() - 300 <= may_be_lost
    assert len(user.rows("expansions")) == 3600


@pytest.mark.faults
def test_batches_are_submitted_once_and_collected_later(user, server, llm):
    user.run("ingest", user.write("a.txt", chats("ab")))
    llm |= {"llm__mode": "batch", "llm__batch_max_requests": 4, "llm__prices__writer": "[2, 2]"}

    server.lose_batch_reply = True
    with pytest.raises(SystemExit):
        user.run("expand", **llm)
    server.lose_batch_reply = False
    assert "in batches 10" in user.run("expand", **llm)
    assert [len(server.batch_lines(name)) for name in server.batches] == [4, 4, 2]

    with LlmServer() as elsewhere:
        user.run("expand", **llm | {"llm__base_url": elsewhere.url})
    assert f"10 requests are in open batches at {server.url}" in user.notes
    assert not elsewhere.batches

    server.end_batch("batch_0")
    server.end_batch("batch_1", "expired", answers=2)
    server.end_batch("batch_2", "failed")
    user.run("expand", **llm)
    failures = sorted(row["error"] for row in user.rows("llm_calls") if row["status"] == "failed")
    assert failures == ["batch expired", *["batch failed: Queue is full."] * 2, "batch_expired"]
    assert sum(row["cost_usd"] for row in user.rows("llm_calls")) == pytest.approx(server.usage.total() / 1e6)

    user.run("expand", **llm | {"llm__mode": "live"})
    assert (server.counts["calls"], server.answered.total(), len(user.rows("expansions"))) == (4, 10, 120)


@pytest.mark.slow
def test_one_shot_and_accent_run_local_models_in_spark(user, server, llm, tiny_model):
    seq2seq = save_language_model(user.folder / "t5", "t5")
    local = {"commonsense__comet_model": seq2seq, "commonsense__accent_extractor": seq2seq, "commonsense__beams": 1}
    llm |= local | {"commonsense__accent_embedder": tiny_model, "commonsense__select": "all"}
    user.run("ingest", user.write("a.txt", "just one turn"))
    user.run("expand", commonsense__mode="one_shot", **llm)
    (stored,) = user.rows("model_outputs")
    assert json.loads(server.bodies[0]["messages"][1]["content"])["examples"] == json.loads(stored["output"])

    user.run("rank", commonsense__ranker="accent", **llm)
    assert [(row["mode"], row["ranker"], row["n"]) for row in user.rows("ranking_metrics")] == [
        ("one_shot", "accent", 12)
    ]
    assert server.counts["calls"] == 1


def test_failures_are_bought_once_and_no_file_of_the_users_is_deleted(user, server, llm):
    files = [user.write(f"chats/{name}.jsonl", json.dumps({"messages": list("abcdefgh")})) for name in ("a", "0" * 32)]
    user.warehouse = user.folder / "chats#2 ?100%"
    user.run("ingest", files[0])
    llm |= {"commonsense__select": "all", "llm__journal": user.folder / "chats"}
    server.reasoning_tokens = 5000
    for _ in range(2):
        assert "commonsense.expand_max_tokens" in user.stops("expand", **llm)
        assert server.counts["calls"] == 5
    del llm["llm__journal"]
    assert "expansions 96" in user.run("expand", commonsense__expand_max_tokens=6000, **llm)
    assert set((user.folder / "chats").iterdir()) == set(files)


@pytest.mark.faults
def test_ctrl_c_gets_one_line_and_keeps_the_replies(user, server, llm):
    user.run("ingest", user.write("a.txt", chats(range(40))))
    server.latency = 0.5
    settings = [f"--set={key.replace('__', '.')}={value}" for key, value in llm.items()]
    command = [sys.executable, "-m", "upturn", "expand", "--warehouse", user.warehouse, *settings]
    victim = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True)
    while len(server.answered) < 20:
        assert victim.poll() is None
        time.sleep(0.05)
    os.killpg(victim.pid, signal.SIGINT)
    said = victim.communicate(timeout=60)[1]
    assert (victim.returncode, "Traceback" in said) == (130, False), said
    assert said.splitlines()[-1].startswith("upturn: Interrupted")
    assert len(user.rows("llm_calls")) >= 10
