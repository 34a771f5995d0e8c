import json
import os
import re
import subprocess
import sys
from importlib.metadata import distributions, entry_points
from pathlib import Path

import pytest
import regex
import yaml
from jsonschema import Draft202012Validator, ValidationError, validators
from packaging.requirements import Requirement

from support.llm_server import LlmServer
from support.models import save_language_model

ROOT = Path(__file__).parents[2]
BUNDLE = yaml.safe_load((ROOT / "deploy/databricks/databricks.yml").read_text())
RUNTIME_18_ML = {"pandas": "2.2.3", "pyarrow": "21.0", "torch": "2.9", "transformers": "4.57", "openai": "2.7"}


def test_the_bundle_follows_databricks_schema(data):
    def pattern(_, expected, value, __):
        if isinstance(value, str) and not regex.search(expected, value):
            yield ValidationError(f"{value!r} does not match {expected!r}")

    schema = json.loads((data.parent / "specs/databricks/jsonschema.json").read_bytes())
    validator = validators.extend(Draft202012Validator, {"pattern": pattern})(schema)
    validator.validate(BUNDLE)
    assert not validator.is_valid(json.loads(json.dumps(BUNDLE).replace("max_retries", "retries")))


def test_the_wheel_fits_the_runtime_and_leaves_its_spark_alone(tmp_path):
    *build, _ = BUNDLE["artifacts"]["upturn"]["build"].split()
    subprocess.run(
        [*build, tmp_path], cwd=ROOT / "deploy/databricks", env=os.environ | {"PYTHON": sys.executable}, check=True
    )
    (wheel,) = distributions(path=[str(next(tmp_path.glob("*.whl")))])
    wanted = {requirement.name: requirement.specifier for requirement in map(Requirement, wheel.requires)}
    assert any(file.name == "adapter_model.safetensors" for file in wheel.files)
    assert BUNDLE["variables"]["gpu_runtime"]["default"].startswith("18.x")
    assert not {"pyspark", "delta-spark"} & wanted.keys()
    assert all(version in wanted[name] for name, version in RUNTIME_18_ML.items())


@pytest.mark.slow
def test_each_tasks_arguments_run_through_the_entry_point(user, spark, tiny_model, monkeypatch):
    spark.sql(f"CREATE SCHEMA nightly LOCATION '{user.folder}/nightly'")
    rows = [f"{n},{text}" for n in range(6) for text in (f"{'😢' * (n + 1)}", f"reply {n}", "😊")]
    user.write("volume/incoming/chats.csv", "\n".join(["dialogue_id,text", *rows]))
    with LlmServer() as server:
        conf = yaml.safe_load((ROOT / "conf/databricks.yaml").read_text()) | {
            "sentiment": {"model": tiny_model},
            "transitions": {"rule": "rise"},
            "export": {"max_offence": 1, "max_similarity": 1, "max_same_reply": 0},
            "llm": {"base_url": server.url},
            "commonsense": {"dialogues_per_source": 1, "min_turns": 3},
            "chatbot": {"base_model": save_language_model(user.folder / "base"), "max_steps": 2},
        }
        values = {"catalog": "spark_catalog", "schema": "nightly", "volume": user.folder / "volume"}
        values |= {"conf": user.write("conf.yaml", yaml.safe_dump(conf)), "llm_model": "gpt-x.1", "llm_price": "[1, 2]"}
        on_this_machine = {"/local_disk0": str(user.folder), "{{job.run_id}}": "1", "--processes=gpu": "--processes=1"}

        for job in (
            job for name in ("prod", "serverless") for job in BUNDLE["targets"][name]["resources"]["jobs"].values()
        ):
            assert job["max_concurrent_runs"] == 1
            for task in filter(None, (task.get("python_wheel_task") for task in job["tasks"])):
                line = re.sub(r"\$\{var\.(\w+)\}", lambda match: str(values[match[1]]), "\n".join(task["parameters"]))
                for theirs, ours in on_this_machine.items():
                    line = line.replace(theirs, ours)
                monkeypatch.setattr(sys, "argv", ["upturn", *line.split("\n")])
                (entry,) = entry_points(group="console_scripts", name=task["entry_point"])
                assert entry.load()() is None

    assert spark.table("nightly.pt_exchanges").count() == 6
    assert sum(row.answered for row in spark.table("nightly.cost_by_run").collect()) == 3 + 36
    assert {row.status for row in spark.table("nightly.runs").collect()} == {"succeeded", "unchanged"}
    assert "Commonsense ranking" in (user.folder / "volume/report.html").read_text()
    assert all((user.folder / f"volume/models/1/{way}/model.safetensors").exists() for way in ("forward", "reverse"))


def test_the_entry_point_raises_on_failure(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["upturn", "label", "--set=nonsense=1"])
    with pytest.raises(SystemExit, match="1"):
        next(iter(entry_points(group="console_scripts", name="upturn"))).load()()
