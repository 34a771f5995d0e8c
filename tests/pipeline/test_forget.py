import json
import shutil

import pytest

from support.llm_server import LlmServer, default_answer
from support.user import files_holding
from upturn.warehouse.tables import TABLES

MARK = "Zyzzy"
TURNS = "dialogue_id,turn,speaker,text\n"
POSTS = "tweet_id,author_id,text,in_response_to_tweet_id\n"


@pytest.mark.faults
def test_a_marker_in_every_kind_of_row_is_in_no_file_after_forget_and_vacuum(user, tiny_model):
    others = "".join(f"{n},0,x,kept words {n}\n" for n in range(2, 30))
    broken = f"1,3,{MARK},\n1,4,b,{MARK}, with a comma\n{MARK} is all that is left\n"
    user.write("in/a.csv", TURNS + f"1,0,{MARK},{MARK} 😢\n1,1,b,shared\n1,2,{MARK},😊\n" + broken + others)
    user.write(
        "in/b.csv",
        POSTS + f"11,{MARK},{MARK} asks,\n12,{MARK}2,,11\n13,c,to {MARK},12\n14,{MARK},a, {MARK},13\n21,d,kept post,\n",
    )
    user.write(
        "in/c.jsonl",
        json.dumps(
            {
                "messages": [
                    {"role": MARK, "content": f"{MARK} in JSON"},
                    {"role": "b", "content": [MARK, {}]},
                    {"role": MARK, "content": {"a": MARK}},
                ]
            }
        ),
    )
    user.write("in/d.txt", f"{MARK} in text\nshared\n\nshared\nkept line")
    with LlmServer() as server:
        server.answer = lambda body: default_answer(body).replace("Reply", MARK if MARK in str(body) else "Reply")
        llm = {"llm__model": "m", "llm__base_url": server.url, "commonsense__select": "pt"}
        user.run(
            "run", user.folder / "in", sentiment__model=tiny_model, transitions__rule="rise", sentiment__vote="strict"
        )
        user.run("expand", sentiment__model=tiny_model, **llm | {"commonsense__select": "all"})
    held = {path.parts[0] for path in files_holding(user.warehouse, MARK)}
    assert {"turns", "rejects", "posts", "turn_sentiment", "llm_calls", "expansions"} <= held

    doomed = {turn["dialogue_id"] for turn in user.rows("turns") if MARK in turn["text"]}
    user.run("forget", *(f"--dialogue={name}" for name in doomed))
    user.run("ingest", shutil.copytree(user.folder / "in", user.folder / "copy"))
    user.run("vacuum", "--retain-hours", "0")
    assert files_holding(user.warehouse, MARK) == []
    assert all(files_holding(user.warehouse / "turns", words) for words in ("kept words", "kept post", "kept line"))


@pytest.mark.slow
def test_a_forgotten_source_stays_out_until_it_is_restored(user, tiny_model):
    user.write("in/a.csv", TURNS + "1,0,a,sad 😢\n1,1,b,shared\n1,2,a,😊\n1,3,b,\n2,0,a,two\n")
    user.run("run", user.folder / "in/a.csv", user.write("b.txt", "shared\nkept"), sentiment__model=tiny_model)
    everything = user.dialogues()

    assert "no source 'c'" in user.fails("forget", "--source", "c")
    user.run("forget", "--source", "a")
    assert user.dialogues() == [["shared", "kept"]]
    assert [len(user.rows(name)) for name in ("turn_sentiment", "rejects", "pt_dialogues")] == [2, 0, 0]

    user.run("ingest", shutil.copy(user.folder / "in/a.csv", user.folder / "again.csv"))
    assert (user.dialogues(), user.rows("rejects")) == ([["shared", "kept"]], [])
    user.run("ingest", user.folder / "in/a.csv", "--restore")
    assert (user.dialogues(), user.rows("forgotten")) == (everything, [])


def test_every_table_says_how_it_is_forgotten():
    for table in TABLES.values():
        assert table.forgetting
        for rule in table.forgetting:
            assert {*getattr(rule, "columns", ()), *getattr(rule, "blank", ())} <= set(table.columns)
