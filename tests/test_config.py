import subprocess
import sys
from pathlib import Path

import pytest

from upturn.config import load_settings
from upturn.errors import UpturnError

ROOT = Path(__file__).parents[1]


def test_later_settings_go_over_earlier_ones(tmp_path):
    (tmp_path / "a.yaml").write_text("sentiment: {vote: strict, min_confidence: 0.9}\nspark: {spark.a.b: 4}")
    settings = load_settings([tmp_path / "a.yaml"], ["sentiment.vote=model", "ingest.source=no", "spark.c.d=x=y"])
    assert (settings.sentiment.vote, settings.sentiment.min_confidence, settings.ingest.source) == (
        "model",
        0.9,
        "no",
    )
    assert settings.spark == {"spark.a.b": "4", "spark.c.d": "x=y"}


@pytest.mark.parametrize(
    ("text", "modules"), [("query,value", ("query", "value")), ("[query, value]", ("query", "value")), ("null", None)]
)
def test_lora_modules_are_a_list_or_separated_by_commas(text, modules):
    assert load_settings(pairs=[f"train_sentiment.lora_modules={text}"]).train_sentiment.lora_modules == modules


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("sentiment.voet=model", "Did you mean sentiment.vote"),
        ("sentimnet.vote=model", "Did you mean sentiment.vote"),
        ("sentiment.vote=loud", "'agree', 'strict', 'model' or 'given'"),
        ("sentiment.min_confidence=2", "less than or equal to 1"),
        ("ingest.encoding=klingon", "not an encoding"),
        ("schema=a.b; DROP", "Bad value"),
        ("sentiment.vote", "key=value"),
    ],
)
def test_mistakes_are_named(pair, message):
    with pytest.raises(UpturnError, match=message):
        load_settings(pairs=[pair])


@pytest.mark.parametrize("file", sorted(ROOT.glob("conf/*.yaml")), ids=lambda file: file.name)
def test_the_bundled_settings_are_valid(file):
    assert load_settings([file]).model_fields_set


def test_a_mistake_is_one_line_and_loads_nothing_heavy():
    script = "import sys; from upturn.cli import main\ntry: main(['run', '--set', 'x=1'])\nfinally: print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert not {"torch", "pyspark", "pandas"} & set(done.stdout.split())


def test_without_java_the_install_command_is_given(tmp_path):
    command = [sys.executable, "-m", "upturn", "sql", "SELECT 1", "--warehouse", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(tmp_path)})
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "install openjdk" in done.stderr
