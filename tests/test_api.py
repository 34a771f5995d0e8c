import gzip
import subprocess
import sys

import pytest

from upturn import Corpus, UpturnError, load_settings


def test_a_bad_file_raises_upturns_own_error(spark, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"caf\xe9")
    with pytest.raises(UpturnError, match=r"ingest\.encoding"):
        Corpus(tmp_path / "w").ingest(tmp_path / "a.txt")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(str(list(range(9999))).encode())[:-99])
    with pytest.raises(UpturnError, match=r"b\.txt\.gz: EOFException: Unexpected end"):
        Corpus(tmp_path / "w").ingest(tmp_path / "b.txt.gz")


def test_the_warehouse_argument_wins_over_a_settings_object():
    settings = Corpus("prod", settings=load_settings(pairs=["sentiment.vote=strict"])).settings
    assert (settings.warehouse, settings.sentiment.vote) == ("prod", "strict")


@pytest.mark.faults
def test_a_mistake_in_sql_prints_its_message_alone(tmp_path):
    command = [sys.executable, "-m", "upturn", "sql", "select nope from turns", "--warehouse", tmp_path]
    *notes, message = subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()
    assert (notes, "`nope`" in message) == (["Starting Spark..."], True)
