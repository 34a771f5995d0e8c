import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from kill_at_random import kill_at_random
from support.llm_server import LlmServer
from support.user import contents, read_table

ROOT = Path(__file__).parents[2]


@pytest.mark.faults
def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(user, tiny_model):
    texts = 12_000
    chats = user.write("a.txt", "".join(f"turn {n} {'😢😊'[n % 5 % 2]}\n" + "\n" * (n % 4 == 3) for n in range(texts)))
    settings = ["--set", f"sentiment.model={tiny_model}"]
    command = [
        sys.executable,
        ROOT / "jobs/run.py",
        chats,
        *settings,
        "--set",
        "sentiment.commit_seconds=0.01",
    ]
    victim = subprocess.Popen([*command, "--warehouse", user.warehouse], start_new_session=True)
    try:
        deadline = time.monotonic() + 240
        while not any(user.warehouse.glob("sentiment_scores/_delta_log/*.json")):
            assert victim.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
        os.killpg(victim.pid, signal.SIGSTOP)
        assert "Another run is writing" in user.fails("ingest", chats)
    finally:
        os.killpg(victim.pid, signal.SIGKILL)
        victim.wait()

    assert all(read_table(user.warehouse, name) is not None for name in user.versions())
    kept = len(user.rows("sentiment_scores"))
    assert 0 < kept < texts
    user.run("run", chats, *settings)
    assert user.last_run("label")["counts"]["texts_scored"] == texts - kept
    assert [row["stage"] for row in user.rows("runs") if row["status"] == "interrupted"] == ["label"]

    def results():
        labels = sorted(
            (row["dialogue_id"], row["turn_index"], row["label_source"]) for row in user.rows("turn_sentiment")
        )
        return labels, contents(user.warehouse, ["turns", "transitions", "transition_matrix", "pt_dialogues"])

    resumed = results()
    user.warehouse = user.folder / "unbroken"
    user.run("run", chats, *settings)
    assert resumed == results()


@pytest.mark.faults
def test_runs_killed_at_random_moments_are_finished_by_the_same_command(tmp_path):
    assert kill_at_random(tmp_path, kills=1, seed=1) == 1


@pytest.mark.slow
def test_the_notebooks_run_in_a_real_kernel(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/1_corpus_tour.ipynb", as_version=4)
    parameters, *rest = (
        cell
        for cell in nbformat.read(ROOT / "notebooks/2_commonsense_expansion.ipynb", 4).cells
        if cell.cell_type == "code"
    )
    with LlmServer() as server:
        parameters.source += f"\nLLM['llm.base_url'] = '{server.url}'"
        notebook.cells += [parameters, *rest]
        NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": tmp_path}}).execute()
    assert len(read_table(tmp_path / "sample-warehouse", "rankings")) > 50
