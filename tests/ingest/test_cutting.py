"""A large file that several tasks parse gives what one task would."""

import csv
import io
import json
import random

import pytest

from upturn.config import Ingest
from upturn.ingest import cutting
from upturn.ingest.cuts import PIECE_BITS
from upturn.ingest.records import RECORD_SCHEMA, read_records
from upturn.ingest.sources import find_sources, read_lines
from upturn.spark.rows import map_rows, materialised
from upturn.spark.session import configured

TEXTS = ["plain", "a, b", 'say "hi"', "two\nlines", "ends with a break\n", '"\n1,0,a,no row\n"', "", "x\n" * 9]


def turns_csv(rng):
    writer = csv.writer(file := io.StringIO(), lineterminator="\n")
    file.write("An export\n\nticket_id,speaker,text\n")
    for number in range(700):
        writer.writerow(
            [number // 9, "ab"[number % 2], f"{rng.choice(TEXTS)} {number}" if number % 7 else rng.choice(TEXTS)]
        )
        file.write(rng.choice(["%%%\n", '9,a,"stray\n', "\n", *[""] * 30]))
    return file.getvalue()


def messages_jsonl(rng):
    rows = (
        json.dumps({"messages": [f"hi {n}", rng.choice(TEXTS)]})[: rng.choice([9, *[None] * 30])] for n in range(900)
    )
    return "\n".join(rows)


def records(spark, path):
    sources, settings = find_sources(spark, [str(path)], Ingest()), Ingest()
    lines, cuts = read_lines(spark, sources, settings)
    files = {source.id: source.file for source in sources}
    found = materialised(map_rows(lines, lambda rows: read_records(rows, files, cuts, settings), RECORD_SCHEMA))
    for file in cuts:
        found = cutting.with_losses_of_earlier_pieces(found, file)
    rows = sorted((row.asDict() for row in found.collect()), key=lambda row: row["place"])
    pieces, dialogues = {row.pop("place") >> PIECE_BITS for row in rows}, {}
    for row in rows:
        scope = row.pop("scope")
        row["dialogue"] = row["dialogue"] and dialogues.setdefault((scope, row["dialogue"]), len(dialogues))
    return rows, len(pieces)


@pytest.mark.parametrize(("name", "make"), [("turns.csv", turns_csv), ("messages.jsonl", messages_jsonl)])
def test_pieces_give_the_records_of_the_whole(spark, tmp_path, monkeypatch, name, make):
    (path := tmp_path / name).write_text(make(random.Random(0)))
    whole, pieces = records(spark, path)
    assert pieces == 1
    monkeypatch.setattr(cutting, "LARGE_BYTES", 0)
    monkeypatch.setattr(cutting, "OVERLAP", 16)
    with configured(spark, {"spark.sql.files.maxPartitionBytes": "3000"}):
        cut, pieces = records(spark, path)
    assert pieces > 4
    assert cut == whole


def test_a_file_whose_rows_depend_on_one_another_is_not_cut(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "LARGE_BYTES", 0)
    monkeypatch.setattr(cutting, "OVERLAP", 16)
    (path := tmp_path / "a.jsonl").write_text(json.dumps([{"messages": ["hi", str(n)]} for n in range(99)], indent=1))
    rows, pieces = records(spark, path)
    assert (len(rows), pieces) == (198, 1)
