"""A real Spark Connect server on loopback, whose workers have no key for the LLM, and may not import PyTorch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

from local_cluster import daemon, free_port
from support.llm_server import LlmServer
from support.user import contents, files_holding
from upturn.spark import session

CHATS = """tweet_id,author_id,inbound,created_at,text,in_response_to_tweet_id
1,ann,true,2027-01-04 10:00,My order is lost and I am furious.,
2,shop,false,2027-01-04 10:01,So sorry. A new one ships today.,1
3,ann,true,2027-01-04 10:02,"That is wonderful, thank you so much!",2
4,bob,true,2027-01-04 11:00,Zyzzy is my secret.,
"""


@pytest.fixture
def remote(tmp_path):
    (tmp_path / "blocked/torch").mkdir(parents=True)
    (tmp_path / "blocked/torch/__init__.py").write_text("raise MemoryError('PyTorch does not fit in a UDF')")
    port, conf = free_port(), session._embedded_conf(small_job=True)
    conf |= {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.extraClassPath": os.pathsep.join(map(str, session.delta_jars())),
        "spark.driver.defaultJavaOptions": f"{session._JAVA_OPTIONS} {session._SMALL_JOB_JAVA_OPTIONS}",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": 2,
        "spark.sql.warehouse.dir": tmp_path / "catalog",
    }
    command = [
        Path(pyspark.__file__).parent / "bin/spark-submit",
        *(f"--conf={key}={value}" for key, value in conf.items()),
    ]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    path = os.pathsep.join(filter(None, [str(tmp_path / "blocked"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "PYTHONPATH": path}
    with daemon(command, tmp_path / "server.log", "Spark Connect server started", environment):
        yield f"sc://127.0.0.1:{port}"


@pytest.mark.parametrize(
    "whole", [pytest.param(False, marks=pytest.mark.faults), pytest.param(True, marks=pytest.mark.slow)]
)
def test_a_strict_connect_session_gives_the_embedded_tables(user, remote, whole, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "only-here")
    chats, theirs = user.write("in/a.csv", CHATS), user.folder / "connect"
    with LlmServer(key="only-here") as server:
        llm = ["--set=llm.model=m", f"--set=llm.base_url={server.url}", "--set=commonsense.select=all"]
        shares = ["--set=export.test_share=0", "--set=export.validation_share=0"]

        def commands(warehouse):
            steps = [
                ["run", str(chats), *llm * whole],
                ["sql", "SELECT upturn_sentiment(text), upturn_mask(text) FROM turns"],
            ]
            if whole:
                steps += [
                    ["export", f"{warehouse}-export", *shares],
                    ["forget", "--source=a", "--dialogue=4"],
                    ["vacuum", "--retain-hours=0"],
                    ["status"],
                ]
            return [[*step, f"--warehouse={warehouse}"] for step in steps]

        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
        client = [sys.executable, "-m", "support.strict_connect", json.dumps(commands(theirs))]
        subprocess.run(client, env=os.environ | {"SPARK_REMOTE": remote, "PYTHONPATH": path}, check=True)
        # The embedded Spark's workers were started before the key was set.
        server.key = None
        for command in commands(user.warehouse):
            user.run(*command[:-1])

    tables = sorted(user.versions().keys() - {"runs", "llm_calls", "export_dropped"})
    assert {"exchanges", *["rankings", "forgotten"] * whole} <= set(tables)
    assert contents(theirs, tables) == contents(user.warehouse, tables)
    assert not list(theirs.glob("_scratch/upturn-rows/*"))
    if whole:
        assert (
            Path(f"{theirs}-export/train.jsonl").read_bytes()
            == Path(f"{user.warehouse}-export/train.jsonl").read_bytes()
        )
        assert files_holding(theirs / "turns", "furious")
        assert not files_holding(theirs, "Zyzzy")
