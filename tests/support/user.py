"""Drives the real command line in this process, and reads the tables back with delta-rs."""

import json
import os
import re
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from upturn.cli import main


def read_table(warehouse, table):
    stored = DeltaTable((warehouse / table).as_uri()).to_pyarrow_table(engine="datafusion")
    maps = [field.name for field in stored.schema if pa.types.is_map(field.type)]
    return [row | {name: dict(row[name]) for name in maps if row[name] is not None} for row in stored.to_pylist()]


def contents(warehouse, tables, without=()):
    """The tables' rows in a form that compares equal whatever their order and rounding."""

    def rounded(row):
        kept = {key: value for key, value in row.items() if key not in without}
        return json.dumps(
            {key: round(value, 3) if isinstance(value, float) else value for key, value in kept.items()}, default=str
        )

    return {table: sorted(map(rounded, read_table(warehouse, table))) for table in tables}


class User:
    def __init__(self, spark, folder, capsys):
        self.spark, self.folder, self.capsys = spark, folder, capsys
        self.warehouse = folder / "my warehouse"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def run(self, *arguments, **settings):
        pairs = [part for key, value in settings.items() for part in ("--set", f"{key.replace('__', '.')}={value}")]
        where = [] if "--schema" in arguments else ["--warehouse", self.warehouse]
        self.capsys.readouterr()
        main([str(part) for part in (*arguments, *pairs, *where)])
        printed, self.notes = self.capsys.readouterr()
        return printed

    def fails(self, *arguments, **settings):
        """The command's one line of complaint, having checked that no table changed."""
        before = self.versions()
        with pytest.raises(SystemExit) as exit:
            self.run(*arguments, **settings)
        assert exit.value.code == 1
        assert self.versions() == before
        message = self.capsys.readouterr().err.splitlines()[-1]
        assert message.startswith("upturn: ")
        return message

    def stops(self, *arguments, **settings):
        """The last line of a command that fails after it has begun."""
        with pytest.raises(SystemExit, match="1"):
            self.run(*arguments, **settings)
        return self.capsys.readouterr().err.splitlines()[-1]

    def rows(self, table):
        return read_table(self.warehouse, table)

    def versions(self):
        return {
            log.parent.name: DeltaTable(log.parent.as_uri()).version() for log in self.warehouse.glob("*/_delta_log")
        }

    def last_run(self, stage):
        return max((row for row in self.rows("runs") if row["stage"] == stage), key=lambda row: row["started_at"])

    def dialogues(self):
        """Each stored dialogue's texts, with None for a lost turn."""
        found = defaultdict(dict)
        for turn in self.rows("turns"):
            assert turn["turn_index"] not in found[turn["dialogue_id"]]
            found[turn["dialogue_id"]][turn["turn_index"]] = turn["text"]
        return sorted(([turns.get(index) for index in range(max(turns) + 1)] for turns in found.values()), key=str)

    def matrix(self, kind, corpus="all"):
        cells = [cell for cell in self.rows("transition_matrix") if (cell["kind"], cell["corpus"]) == (kind, corpus)]
        return [cell["count"] for cell in sorted(cells, key=lambda cell: (cell["from_label"], cell["to_label"]))]


def files_holding(folder, words):
    """Every file with these words in it. Parquet is compressed, and so is read as well as searched."""

    def holds(path):
        rows = str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else ""
        return words in rows or words.encode() in path.read_bytes()

    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and holds(path)]


def age(table, days):
    """Make it look as if everything happened to a table so many days ago."""

    def earlier(match):
        return f"{match[1]}{int(match[2]) - days * 86_400_000}"

    for path in sorted(table.rglob("*")):
        if path.suffix == ".crc":
            path.unlink()
            continue
        then = path.stat().st_mtime - days * 86_400
        if path.suffix == ".json":
            path.write_text(re.sub(r'((?:imestamp|Time)":)(\d{13})', earlier, path.read_text()))
        os.utime(path, (then, then))
