"""A warehouse that the release of format 1 wrote, with that release's own code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from deltalake import DeltaTable

from support.llm_server import LlmServer
from support.user import contents
from upturn.warehouse.definitions import FORMAT_VERSION
from upturn.warehouse.store import Warehouse

FORMAT_ONE = "ff8095a"
WRITE = """
import json, sys
from upturn import Corpus
corpus = Corpus(sys.argv[1], settings=json.loads(sys.argv[3]))
corpus.run(sys.argv[2])
secret = corpus.sql("SELECT dialogue_id FROM turns WHERE text LIKE 'secret%'").collect()
corpus.forget(dialogues=[row[0] for row in secret])
"""


@pytest.mark.faults
def test_format_one_opens_whole_and_nothing_is_paid_for_again(user, tiny_model, monkeypatch):
    archive = subprocess.run(
        ["git", "archive", FORMAT_ONE, "lib"], cwd=Path(__file__).parents[2], capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip(f"this checkout's history does not reach {FORMAT_ONE}")
    subprocess.run(["tar", "-xC", user.folder], input=archive.stdout, check=True)
    posts = (
        "1,ann,sad 😢,\n2,shop,sorry Ann,1\n3,ann,😊,2\n4,ann,secret branch,2\n7,bob,secret post,\n8,cat,lone reply,6\n"
    )
    user.write("in/posts.csv", "tweet_id,author_id,text,in_response_to_tweet_id\n" + posts)
    user.write(
        "in/turns.csv",
        "dialogue_id,turn,speaker,text\n1,0,customer,a\n1,1,agent,b\n2,0,x,secret turn\n2,1,y,c\n1,2,customer,\n",
    )
    user.write("in/plain.txt", "one\ntwo\n\nsecret line\nthree\n")

    with LlmServer() as server:
        settings = {
            "sentiment.model": tiny_model,
            "llm.model": "m",
            "llm.base_url": server.url,
            "commonsense.select": "all",
            "commonsense.rank_max_tokens": 200,
        }
        command = [sys.executable, "-c", WRITE, user.warehouse, user.folder / "in", json.dumps(settings)]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(user.folder / "lib")}, check=True)
        calls, versions, dialogues = server.counts["calls"], user.versions(), user.dialogues()
        stored = {name: user.rows(name) for name in versions if name != "runs"}
        assert all(
            stored[name] for name in ("posts", "forgotten", "sentiment_scores", "llm_calls", "rankings", "rejects")
        )

        assert "lone reply" in user.run("sql", "SELECT text, role FROM turns")
        user.run("sql", "SELECT * FROM pt_exchanges")
        assert user.versions() == versions

        def killed_after_two_tables(warehouse, table, upgrade=Warehouse.upgrade):
            if sum(user.versions()[name] != version for name, version in versions.items()) == 2:
                raise KeyboardInterrupt
            upgrade(warehouse, table)

        monkeypatch.setattr(Warehouse, "upgrade", killed_after_two_tables)
        with pytest.raises(SystemExit, match="130"):
            user.run("report")
        monkeypatch.undo()
        user.run("report")
        for name, rows in stored.items():
            assert DeltaTable(str(user.warehouse / name)).metadata().configuration["upturn.format_version"] == str(
                FORMAT_VERSION
            )
            assert sorted(str([row[column] for column in rows[0]]) for row in user.rows(name)) == sorted(
                str(list(row.values())) for row in rows
            )

        kept = ["expansions", "rankings"]
        before = contents(user.warehouse, kept, without=["label", "p_positive", "request_key", "expected_rise"])
        user.run("run", user.folder / "in", **settings)
        assert (server.counts["calls"], user.last_run("label")["counts"]["texts_scored"]) == (calls, 0)
        assert contents(user.warehouse, kept, without=["label", "p_positive", "request_key", "expected_rise"]) == before
    assert user.dialogues() == dialogues
    assert {turn["dialogue_id"] for turn in user.rows("turns")} == {turn["dialogue_id"] for turn in stored["turns"]}
    assert {turn["role"] for turn in user.rows("turns") if turn["original_id"] == "1" and not turn["post_id"]} == {
        "user",
        "assistant",
    }

    user.run("ingest", shutil.copytree(user.folder / "in", user.folder / "copy"))
    assert user.dialogues() == dialogues
