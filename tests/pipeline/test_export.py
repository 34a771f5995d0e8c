import json
import os
import random
import string
from collections import Counter

import pytest

from support.user import age
from upturn.warehouse import lock

UNFILTERED = {"export__max_offence": 1, "export__max_similarity": 1, "export__max_same_reply": 0}
HEADER = "dialogue_id,speaker,text,label\n"


def chat(n):
    turns = [
        ("ann", "Hello!", "neutral"),
        ("bob", f"Yes? {n}", "neutral"),
        ("ann", f"Call me,5550100199 about {n}", "negative"),
    ]
    turns += [("bob", f"Done, see https://example.com/{n}", "neutral"), ("ann", "Lovely", "positive")]
    return "".join(f'{n},{speaker},"{text}",{label}\n' for speaker, text, label in turns)


def exported(folder):
    return {file.stem: [json.loads(line) for line in file.read_text().splitlines()] for file in folder.glob("*.jsonl")}


@pytest.mark.faults
def test_masking_splits_and_pinned_versions(user, spark, monkeypatch):
    given, shares = (
        {"sentiment__vote": "given"},
        {"export__validation_share": 0.2, "export__test_share": 0.2} | UNFILTERED,
    )
    user.run("run", user.write("a.csv", HEADER + "".join(map(chat, range(100)))), **given)
    user.run("export", user.folder / "first", **shares)
    first = exported(user.folder / "first")
    assert 45 < len(first["train"]) < 75
    assert 10 < len(first["test"]) < 30
    for row in first["train"]:
        assert [message["content"] for message in row["messages"]][2].startswith("Call me,<phone>")
        assert row["messages"][3] == {"role": "assistant", "content": "Done, see <url>"}
        assert row["brought_rise"] == [False, False, False, True]

    pinned = user.write(
        "pinned.yaml", (user.folder / "first/README.md").read_text().split("```yaml")[1].split("```")[0]
    )
    user.run("run", user.write("b.csv", HEADER + chat(500)), **given)
    user.run("export", user.folder / "again", "--conf", pinned)
    assert exported(user.folder / "again") == first

    for table in user.versions():
        age(user.warehouse / table, days=8)
    spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    user.run("vacuum")
    assert "has expired or been vacuumed" in user.fails("export", user.folder / "again", "--conf", pinned)

    def read_only(path):
        raise PermissionError(13, os.strerror(13))

    # Root may write anywhere, so permissions alone would not make it read-only.
    monkeypatch.setattr(lock, "FileLock", read_only)
    before = user.versions()
    user.run("export", user.folder / "latest", **UNFILTERED)
    assert (sum(map(len, exported(user.folder / "latest").values())), user.versions()) == (101, before)


def test_support_threads_become_conversations_and_preferences(user):
    rng, rows = random.Random(0), []

    def thread(complaint, *replies):
        rows.append(f'{(root := len(rows) + 1)},c{root},true,"@shop {complaint}",,negative,{"ab"[root % 2]}')
        for reply, mood in replies:
            rows.append(f'{len(rows) + 1},shop,false,"@c{root} Hey Sam! {reply} ^JK",{root},neutral,')
            rows.append(f"{len(rows) + 1},c{root},true,I see,{len(rows)},{mood},")

    def words():
        return " ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(8))

    for _ in range(6):
        thread(words() + words(), ("Please send us a message", "positive"))
    for ending in ("", " again"):
        thread(f"My parcel has not come, and it is now a whole week late{ending}", ("We will refund it", "positive"))
    thread("It broke", ("You are a stupid idiot", "positive"))
    thread("It is gone", ("A new one ships today", "positive"), ("Not our problem", "negative"))
    rows[-5] = rows[-5].replace("negative", "neutral")
    posts = user.write(
        "a.csv", "\n".join(["tweet_id,author_id,inbound,text,in_response_to_tweet_id,sentiment,plan", *rows])
    )
    user.run("run", posts, sentiment__vote="given", ingest__keep="plan")
    settings = {"export__validation_share": 0, "export__test_share": 0}

    summary = user.run("export", user.folder / "out", **settings)
    conversations = [
        [(m["role"], m["content"]) for m in row["messages"]] for row in exported(user.folder / "out")["train"]
    ]
    assert [("user", "It is gone"), ("assistant", "Hey! A new one ships today")] in conversations
    assert len(conversations) == 3 + 1 + 1
    reasons = Counter(row["reason"] for row in user.rows("export_dropped"))
    assert reasons == {"canned reply": 3, "near-duplicate": 1, "offensive": 1}
    assert "dropped offensive 1" in summary
    assert "| canned reply | 3 |" in (user.folder / "out/README.md").read_text()
    assert "attributes" not in (user.folder / "out/train.jsonl").read_text()

    assert "columns of `exchanges`" in user.fails("export", user.folder / "out", export__where="nope = 1")
    chosen = {
        "export__kind": "preferences",
        "export__where": "before_text LIKE '%gone' AND attributes.plan IS NOT NULL",
        "export__keep": "plan",
    }
    assert "texts checked 1" in user.run("export", user.folder / "out", **chosen, **settings)
    found = exported(user.folder / "out")
    assert {(row["completion"][0]["content"], row["label"]) for row in found["train"]} == {
        ("Hey! A new one ships today", True),
        ("Hey! Not our problem", False),
    }
    (pair,) = found["pairs-train"]
    assert (pair["prompt"][0]["content"], pair["rejected"][0]["content"], list(pair["attributes"])) == (
        "It is gone",
        "Hey! Not our problem",
        ["plan"],
    )
