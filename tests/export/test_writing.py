import pytest

from upturn.export.card import CARD_MARK
from upturn.export.writing import Destination
from upturn.spark import files


def test_a_failure_at_any_step_leaves_the_last_export_whole(spark, tmp_path, monkeypatch):
    def export(split, text):
        rows = spark.sql(f"SELECT '{split}' AS split, 1 AS key, {text} AS text")
        Destination(spark, str(tmp_path)).write({("default", split): rows}, f"{CARD_MARK} {split}")

    def held():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    export("train", "'good'")
    good, move = held(), files._LocalFolder.move
    with pytest.raises(Exception, match="broken"):
        export("test", "string(raise_error('broken'))")
    assert held() == good
    for failing in (3, 6, 7):
        steps = iter(range(99))
        monkeypatch.setattr(
            files._LocalFolder, "move", lambda *a, steps=steps, at=failing: move(*a) if next(steps) != at else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            export("test", "'new'")
        assert held() == good
    monkeypatch.undo()
    export("test", "'new'")
    assert held().keys() == {"README.md", "test.jsonl", "test.parquet"}
