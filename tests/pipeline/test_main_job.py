import csv
import io
import json

import pytest

from support.models import save_classifier
from support.user import contents

RESULTS = ["turns", "turn_sentiment", "transitions", "transition_matrix", "pt_dialogues"]
CHATS = "so sad 😢\n@sam there there\n😊\n\n=1+1\nso sad\n@kim there there\nhm 😂\nbad 😡\nok 😐\n"


@pytest.mark.faults
def test_inference_is_paid_for_once(user):
    model = save_classifier(user.folder / "model")

    def scored(*command, **settings):
        user.run(*command, sentiment__model=model, **settings)
        return user.last_run("label")["counts"]["texts_scored"]

    assert scored("run", user.write("a.txt", CHATS)) == 6
    first = contents(user.warehouse, RESULTS)

    user.run("ingest", user.write("b.txt", "so sad\nnew words"))
    assert "Run `upturn label` first" in user.fails("transitions")
    assert scored("label", sentiment__vote="strict") == 1
    assert {row["label_source"] for row in user.rows("turn_sentiment")} <= {
        "both",
        "emoji",
        "disagreed",
        "no_vote",
    }
    assert "made with sentiment.vote=strict" in user.fails("transitions", sentiment__vote="agree")
    assert scored("run", transitions__rule="to_positive") == 0
    assert set(first["turn_sentiment"]) < set(contents(user.warehouse, RESULTS)["turn_sentiment"])

    save_classifier(model, seed=1)
    assert scored("label") == 7

    statement = "SELECT text, 2 AS n FROM turns WHERE text LIKE '=%'"
    assert json.loads(user.run("sql", statement, "--output", "jsonl")) == {"text": "=1+1", "n": 2}
    assert list(csv.reader(io.StringIO(user.run("sql", statement, "--output", "csv"))))[1] == ["'=1+1", "2"]
    assert "=1+1" in user.run("sql", statement)
    assert "nonsense" in user.fails("sql", "SELECT nonsense FROM turns")


def test_bad_input_gets_one_line_and_changes_no_table(user):
    good = user.write("a.txt", CHATS)
    broken = save_classifier(user.folder / "broken")
    user.write("broken/model.safetensors", "not weights")
    assert "no such file" in user.fails("run", user.folder / "missing.txt")
    assert "no such folder" in user.fails("run", good, sentiment__model=user.folder / "missing")
    assert "Cannot load the model" in user.fails("run", good, sentiment__model=broken)
    assert "Run `upturn ingest` first" in user.fails("label", sentiment__vote="given")
    assert "ingest.encoding" in user.fails("ingest", good, user.write("b.txt", b"caf\xe9"))
    assert "c.txt.gz" in user.fails("ingest", user.write("c.txt.gz", "not gzip"))
    assert "max_record_mb" in user.fails("ingest", user.write("d.txt", "x" * (2**20 + 1)), ingest__max_record_mb=1)
    message = user.fails("ingest", user.write("e.csv", "dialogue_id,text\n1,a\n1,\n1,\n"))
    assert "2 of 3 rows" in message
    assert "e.csv:3" in message
    assert user.versions() == {}


def test_meld_gives_the_known_matrices(user, data):
    user.run("run", data / "meld" / "train_sent_emo.csv", sentiment__vote="given")
    assert user.matrix("adjacent") == [1264, 977, 384, 1001, 2354, 884, 422, 867, 798]
    assert user.matrix("same_speaker") == [1168, 644, 296, 755, 2004, 650, 336, 667, 654]
