"""The notebooks, the SQL cookbook and the reference pages, against the product itself."""

import json
import re
from pathlib import Path

import pytest
from deltalake import DeltaTable

from support.llm_server import LlmServer
from support.models import save_language_model
from support.user import User, read_table
from upturn import Corpus, Labeller
from upturn.cli import main
from upturn.config import Sentiment, setting_names
from upturn.config.reference import described_settings
from upturn.config.reference import reference as settings_page
from upturn.warehouse.definitions import FORMAT_VERSION
from upturn.warehouse.reference import reference as tables_page
from upturn.warehouse.tables import TABLES

ROOT = Path(__file__).parents[1]


def run_notebook(name, **parameters):
    """The first code cell holds a notebook's parameters."""
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    first, *rest = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    exec(first, names := {})
    assert parameters.keys() <= names.keys()
    names |= parameters
    for source in rest:
        exec(source, names)
    return names


@pytest.fixture(scope="module")
def warehouse(spark, tmp_path_factory):
    """What a user has after the three notebooks and an evaluation: the sample, labelled by the default model."""
    folder = tmp_path_factory.mktemp("notebooks")
    where, base = {"warehouse": folder / "my warehouse"}, save_language_model(folder / "base")
    run_notebook("1_corpus_tour", WHERE=where)
    with LlmServer() as server:
        run_notebook("2_commonsense_expansion", WHERE=where, LLM={"llm.model": "<b>m</b>", "llm.base_url": server.url})
    training = [f"chatbot.base_model={base}", "chatbot.max_steps=2"]
    assert run_notebook("3_train_and_chat", WHERE=where, FOLDER=folder, TRAINING=training)["reply"]
    scoring = [f"--set=evaluate.scorer={base}", f"--system=tuned={folder / 'forward'}", f"--output={folder / 'first'}"]
    main(["evaluate", str(folder / "data/validation.jsonl"), *scoring, f"--warehouse={where['warehouse']}"])
    return where["warehouse"]


def test_spark_and_classify_give_the_same_labels(warehouse):
    turns = {(turn["dialogue_id"], turn["turn_index"]): turn["text"] for turn in read_table(warehouse, "turns")}
    stored = read_table(warehouse, "turn_sentiment")
    verdicts = Labeller(Sentiment()).label([turns[row["dialogue_id"], row["turn_index"]] for row in stored])
    for row, verdict in zip(stored, verdicts, strict=True):
        assert {key: row[key] for key in verdict} == pytest.approx(verdict, abs=1e-4)
    assert 35 < len(read_table(warehouse, "pt_dialogues")) < 75


def test_a_rerun_changes_nothing_and_reports_everything(warehouse, spark, capsys):
    user = User(spark, warehouse.parent, capsys)
    before = user.versions()
    summary = user.run("run")
    parts = ("texts scored 0", "Funnel", "disagreed", "to positive", "PT dialogue ", "chance", "upturn sql")
    assert all(part in summary for part in parts)
    assert {name for name, version in user.versions().items() if version != before[name]} == {"runs"}

    page = (warehouse / "report.html").read_text()
    assert all(part in page for part in ("feeling better", "Commonsense ranking", "LLM cost", "Chatbot scores: first"))
    assert "&lt;b&gt;m&lt;/b&gt;" in page
    assert not re.search(r"<b>m</b>|<script|src=|href=", page)
    assert "sample and your own data" in user.fails("ingest", user.write("mine.txt", "a\nb"))


def test_delta_rs_reads_every_table_and_finds_its_definition(warehouse):
    names = [log.parent.name for log in warehouse.glob("*/_delta_log")]
    assert len(names) >= 19
    for name in names:
        table = DeltaTable(str(warehouse / name))
        assert len(read_table(warehouse, name)) == Corpus(warehouse).sql(f"SELECT * FROM {name}").count()
        assert table.protocol().min_reader_version == 1
        assert table.metadata().description == TABLES[name].comment
        assert table.metadata().configuration["upturn.format_version"] == str(FORMAT_VERSION)
        assert [(f.name, f.metadata["comment"]) for f in table.schema().fields] == [
            (f.name, f.comment) for f in TABLES[name].fields
        ]


def test_every_query_of_the_cookbook_finds_rows(warehouse):
    page = (ROOT / "docs/sql.md").read_text()
    assert len(queries := re.findall(r"```sql\n(.*?)```", page, re.DOTALL)) >= 8
    for statement in queries:
        assert Corpus(warehouse).sql(statement).collect(), statement

    (script,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(script.replace('"warehouse/', f'"{warehouse}/'), names := {})
    assert sum(count for _, count in names["counts"]) == len(read_table(warehouse, "turns"))


def test_the_reference_pages_are_current():
    for name, package, page in (("tables", "warehouse", tables_page), ("settings", "config", settings_page)):
        remedy = f"Run: python -m upturn.{package}.reference > docs/{name}.md"
        assert (ROOT / f"docs/{name}.md").read_text(encoding="utf-8") == page() + "\n", remedy


def test_every_setting_has_a_meaning():
    assert [setting.key for setting in described_settings() if setting.meaning] == setting_names()
