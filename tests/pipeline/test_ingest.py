import gzip
import io
import json
import shutil
import sys

import pytest

from support.user import contents

TURNS = "dialogue_id,turn,text\n"
POSTS = "tweet_id,author_id,text,in_response_to_tweet_id,sentiment\n"


def test_folders_globs_gzip_parquet_and_tables(user, spark):
    user.write("in/a [1] 50%.txt", "a\nb\n\na\nb")
    user.write("in/deep/b.JSONL.gz", gzip.compress(json.dumps({"messages": ["c", "d"]}).encode()))
    user.warehouse = user.folder / "in/warehouse"
    user.write("in/warehouse/expansions/stray.parquet", "never read")
    user.write("in/README.txt", "not a dialogue")
    user.write("in/_chat.txt", "from\nan iPhone")
    user.write("globbed1.csv", TURNS + "1,0,e")

    def rows(name):
        columns = f"'{name}' AS conversation_id", "id AS turn", f"concat('{name}', id) AS text"
        return spark.range(3).selectExpr(*columns).repartition(3)

    rows("p").write.parquet(str(user.folder / "parts"))
    rows("q").write.format("delta").save(str(user.folder / "delta"))
    rows("v").createOrReplaceTempView("my_chats")

    user.run("ingest", *(user.folder / name for name in ("in", "glob*.csv", "parts", "delta")), "table:my_chats")

    tables = [[f"{name}{turn}" for turn in range(3)] for name in "pqv"]
    assert user.dialogues() == [["a", "b"], ["a", "b"], ["c", "d"], ["e"], ["from", "an iPhone"], *tables]
    assert {turn["source"] for turn in user.rows("turns")} == {"in", "globbed1", "parts", "delta", "my_chats"}


def test_new_input_only_ever_adds(user):
    first = user.write("night/export.csv", TURNS + "1,0,a\n1,1,\n1,2,c\n2,0,x\n2,1,y\n3,0,z\n")
    user.run("ingest", first)
    stored = contents(user.warehouse, ["turns", "rejects"])
    assert user.dialogues() == [["a", None, "c"], ["x", "y"], ["z"]]
    assert [(row["location"], row["raw"]) for row in user.rows("rejects")] == [(f"{first}:3", "1,1,")]

    first.write_bytes(first.read_bytes() + b"\n")
    user.run("ingest", first)
    assert contents(user.warehouse, ["turns", "rejects"]) == stored
    assert user.last_run("ingest")["counts"]["duplicate_dialogues"] == 3

    # The same name again: id 1 starts anew, 2 has grown, and 3 is gone.
    user.run("ingest", user.write("night/export.csv", TURNS + "1,0,other\n2,0,x\n2,1,y\n2,2,more\n"))
    assert user.dialogues() == [["a", None, "c"], ["other"], ["x", "y", "more"], ["z"]]
    assert set(stored["turns"]) < set(contents(user.warehouse, ["turns"])["turns"])


@pytest.mark.slow
def test_threads_grow_across_nights_and_a_shared_prefix_counts_once(user):
    night = POSTS + "1,u,sad,,negative\n2,v,there,1.0,neutral\n9,w,orphan,77,neutral\n"
    user.run("ingest", user.write("in/1.csv", night))
    stored = contents(user.warehouse, ["turns"])["turns"]
    shutil.rmtree(user.folder / "in")
    user.write("in/2.csv", POSTS + "3,u,glad,2,positive\n4,u,meh,2,negative\n4,u,meh,2,negative\n")
    user.write("in/3.csv", POSTS + "9,p,ids restart,,neutral\n10,q,indeed,9,positive\n")

    user.run("run", user.folder / "in", sentiment__vote="given")

    assert user.dialogues() == [
        ["ids restart", "indeed"],
        ["orphan"],
        ["sad", "there", "glad"],
        ["sad", "there", "meh"],
    ]
    assert set(stored) < set(contents(user.warehouse, ["turns"])["turns"])
    assert user.matrix("adjacent") == [0, 1, 0, 1, 0, 2, 0, 0, 0]
    assert user.matrix("same_speaker", "pt") == [0, 0, 1, 0, 0, 0, 0, 0, 0]

    (branch,) = user.rows("pt_dialogues")
    user.run("forget", "--dialogue", branch["dialogue_id"])
    assert user.rows("pt_dialogues") == []
    assert "glad" not in str(user.rows("posts"))
    user.run("ingest", shutil.copy(user.folder / "in/2.csv", user.folder / "copy.csv"))
    assert user.dialogues() == [["ids restart", "indeed"], ["orphan"], ["sad", "there", "meh"]]


def test_a_corrected_dialogue_is_the_same_dialogue(user):
    """Each file holds a different mishap, and is then read again as it should have been."""
    header = "conversation_id,seq,speaker,text,mood\n"
    chats = [f"chat{n % 3},{n},{'ab'[n // 3 % 2]},words {n},positive\n" for n in range(12)]
    cut = "dialogue_id,turn,text\ncut,0,first\ncut,1,the whole of it\n"
    day = "conversation_id,created_at,speaker,text\n"
    files = [
        user.write("in/interleaved.csv", header + "".join(chats)),
        user.write("in/cut.csv", cut[:-7]),
        user.write("in/day1.csv", day + "7,2027-01-01T23:58,a,late\n7,2027-01-01T23:59,b,later\n"),
        user.write("in/replies.csv", POSTS + "102,v,reply,101,\n103,u,thanks,102,\n"),
    ]
    user.run("ingest", user.folder / "in")
    ids = {turn["text"]: turn["dialogue_id"] for turn in user.rows("turns")}
    user.run("forget", "--dialogue", ids["words 0"])

    user.write("in/interleaved.csv", header + "".join(chats) + "chat1,12,a,well, no,neutral\n")
    user.write("in/cut.csv", cut)
    files[2].unlink()
    user.write("in/day2.csv", day + "7,2027-01-02T00:01,a,past midnight\n")
    user.write("in/parent.csv", POSTS + "101,u,question,,\n")
    user.run("ingest", user.folder / "in")
    expected = [
        ["first", "the whole of it"],
        ["late", "later", "past midnight"],
        ["question", "reply", "thanks"],
        *([f"words {n}" for n in range(start, 12, 3)] for start in (1, 2)),
    ]
    assert (user.dialogues(), len(user.rows("rejects"))) == (expected, 1)

    user.run("ingest", files[0], ingest__columns__label="mood")
    assert user.dialogues() == expected
    assert {turn["given_label"] for turn in user.rows("turns") if "words" in turn["text"]} == {"positive"}
    assert all(ids[turn["text"]] == turn["dialogue_id"] for turn in user.rows("turns") if turn["text"] in ids)


def test_ids_that_restart_in_each_file_stay_apart(user, data):
    user.run("ingest", *sorted((data / "meld").glob("*.csv")))
    assert (len(user.rows("turns")), len(user.dialogues())) == (9989 + 1109, 1038 + 114)


@pytest.mark.faults
def test_a_table_is_read_by_increments(user, spark, monkeypatch):
    def night(*rows):
        frame = spark.sql(f"SELECT * FROM VALUES {', '.join(map(str, rows))} AS t(chat_id, created_at, text)")
        frame.write.format("delta").mode("append").save(str(user.folder / "chats"))
        user.run("ingest", user.folder / "chats")
        return user.last_run("ingest")["counts"]["rows"]

    assert night((1, "2027-01-01T10:00", "a"), (2, "2027-01-01T10:00", "b")) == 2
    assert night((1, "2027-01-05T10:00", "days later")) == 1
    assert user.dialogues() == [["a", "days later"], ["b"]]
    assert "nothing new" in user.run("ingest", user.folder / "chats")
    assert all(
        part in user.run("status") for part in ("Stored: 3 turns", "Stale: label, transitions", "Next: upturn label")
    )

    monkeypatch.setattr(
        sys,
        "stdin",
        io.StringIO(
            "SELECT upturn_mask('Hi Sam, call 555 010 0199') AS a;\nSELECT\nupturn_sentiment('I love it!') AS b"
        ),
    )
    assert user.run("sql", "--output=jsonl").splitlines() == ['{"a": "Hi, call <phone>"}', '{"b": "positive"}']
