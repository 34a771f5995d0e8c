import json
import os

from support.user import age
from upturn.warehouse import lock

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


def test_masking_splits_and_pinned_versions(user, spark, monkeypatch):
    given, shares = {"sentiment__vote": "given"}, {"export__validation_share": 0.2, "export__test_share": 0.2}
    user.run("run", user.write("a.csv", HEADER + "".join(map(chat, range(100)))), **given)
    user.run("export", user.folder / "first", **shares)
    first = exported(user.folder / "first")
    assert 45 < len(first["train"]) < 75
    assert 10 < len(first["test"]) < 30
    for row in first["train"]:
        assert [message["content"] for message in row["messages"]][2].startswith("Call me,<phone>")
        assert row["messages"][3] == {"role": "assistant", "content": "Done, see <url>"}
        assert row["brought_rise"][:4] == [False, False, False, True]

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
    user.run("export", user.folder / "latest")
    assert (sum(map(len, exported(user.folder / "latest").values())), user.versions()) == (101, before)
