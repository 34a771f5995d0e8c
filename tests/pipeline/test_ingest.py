import gzip
import json
import shutil

from deltalake import DeltaTable

from support.user import contents

TURNS = "dialogue_id,turn,text\n"
POSTS = "tweet_id,author_id,text,in_response_to_tweet_id,sentiment\n"


def test_folders_globs_gzip_parquet_and_tables(user, spark):
    user.write("in/a [1] 50%.txt", "a\nb\n\na\nb")
    user.write("in/deep/b.JSONL.gz", gzip.compress(json.dumps({"messages": ["c", "d"]}).encode()))
    user.warehouse = user.folder / "in/warehouse"
    user.write("in/warehouse/posts/stray.parquet", "never read")
    user.write("in/README.txt", "not a dialogue")
    user.write("globbed1.csv", TURNS + "1,0,e")

    def rows(name):
        columns = f"'{name}' AS conversation_id", "id AS turn", f"concat('{name}', id) AS text"
        return spark.range(3).selectExpr(*columns).repartition(3)

    rows("p").write.parquet(str(user.folder / "parts"))
    rows("q").write.format("delta").save(str(user.folder / "delta"))
    rows("v").createOrReplaceTempView("my_chats")

    user.run("ingest", *(user.folder / name for name in ("in", "glob*.csv", "parts", "delta")), "table:my_chats")

    tables = [[f"{name}{turn}" for turn in range(3)] for name in "pqv"]
    assert user.dialogues() == [["a", "b"], ["a", "b"], ["c", "d"], ["e"], *tables]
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


def test_a_forgotten_source_leaves_every_table_and_stays_out(user, tiny_model):
    user.write("in/a.csv", TURNS + "1,0,Zyzzy 😢\n1,1,shared\n1,2,😊\n1,3,\n2,0,Zyzzy two\n")
    user.run("run", user.folder / "in/a.csv", user.write("b.txt", "shared\nkept"), sentiment__model=tiny_model)
    everything = user.dialogues()
    assert "no source 'c'" in user.fails("forget", "--source", "c")

    user.run("forget", "--source", "a")

    assert user.dialogues() == [["shared", "kept"]]
    assert [len(user.rows(name)) for name in ("turn_sentiment", "sentiment_scores", "rejects")] == [2, 2, 0]
    assert {row["dialogue_id"] for row in user.rows("transitions")} <= {user.rows("turns")[0]["dialogue_id"]}
    user.run("vacuum", "--retain-hours", "0")
    files = {path.name for path in (user.warehouse / "turns").glob("*.parquet")}
    assert files == {uri.rpartition("/")[2] for uri in DeltaTable(str(user.warehouse / "turns")).file_uris()}
    assert not [path for path in user.warehouse.rglob("*") if path.is_file() and b"Zyzzy" in path.read_bytes()]

    user.run("ingest", shutil.copy(user.folder / "in/a.csv", user.folder / "again.csv"))
    assert (user.dialogues(), user.rows("rejects")) == ([["shared", "kept"]], [])
    user.run("ingest", user.folder / "in/a.csv", "--restore")
    assert (user.dialogues(), user.rows("forgotten")) == (everything, [])
