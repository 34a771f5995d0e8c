"""A real standalone cluster with two workers, and a real S3 server, all on loopback."""

import os
import shutil
import signal
import site
import subprocess
import sys
import time
import venv
from pathlib import Path

import pyspark
import pytest
from pyarrow import fs

from local_cluster import DEPLOY, daemon, free_port, local_cluster
from support.llm_server import LlmServer
from support.user import contents, read_table

pytestmark = pytest.mark.slow
JOBS = DEPLOY.parent / "jobs"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The executors' Python has the libraries but not the checkout, so upturn can only come from the archive."""
    folder = tmp_path_factory.mktemp("cluster")
    venv.create(folder / "python", symlinks=True)
    (next((folder / "python").glob("lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    python = folder / "python/bin/python"
    assert subprocess.run([python, "-c", "import upturn"], capture_output=True).returncode
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARCHIVE", str(folder / "env.tar"))
        subprocess.run([DEPLOY / "pack.sh", "--code-only"], env=os.environ | {"PYTHON": sys.executable}, check=True)
        with local_cluster(str(python)) as cluster:
            yield cluster


def executors(cluster):
    found = subprocess.run(
        ["pgrep", "-f", "CoarseGrainedExecutorBackend"], capture_output=True, text=True
    ).stdout.split()
    return [int(pid) for pid in found if Path(f"/proc/{pid}/cwd").resolve().is_relative_to(cluster.folder)]


def test_the_cluster_matches_the_embedded_run_though_an_executor_dies(cluster, user, data):
    chats, theirs = data / "twitter/conversations.txt", user.folder / "cluster"
    job = cluster.submit(JOBS / "run.py", chats, "--warehouse", theirs)
    while not any(theirs.glob("sentiment_scores/_delta_log/*.json")):
        assert job.poll() is None
        time.sleep(0.2)
    time.sleep(3)
    assert len(running := executors(cluster)) == 2
    os.kill(running[0], signal.SIGKILL)
    assert job.wait() == 0
    assert len(list(cluster.folder.glob("worker*/app-*/*/stderr"))) == 3

    user.run("run", chats)
    tables = ["turns", "rejects", "transitions", "transition_matrix", "pt_dialogues"]
    assert contents(theirs, tables) == contents(user.warehouse, tables)
    ours = {(row["dialogue_id"], row["turn_index"]): row for row in user.rows("turn_sentiment")}
    assert len(rows := read_table(theirs, "turn_sentiment")) == len(ours) == 10_628
    for row in rows:
        assert row == pytest.approx(ours[row["dialogue_id"], row["turn_index"]], abs=1e-4)


def test_one_quota_holds_across_both_workers(cluster, user, tiny_model):
    user.run("ingest", user.write("a.txt", "\n\n".join(f"turn {n}" for n in range(400))))
    with LlmServer(rpm=1200, latency=0.2, tells_limits=False) as server:
        settings = {"llm.model": "m", "llm.base_url": server.url, "llm.requests_per_minute": 1200}
        settings |= {"llm.concurrency": 16, "commonsense.select": "all", "sentiment.model": tiny_model}
        settings |= {"llm.prices.m": "[0, 0]"}
        pairs = [f"--set={key}={value}" for key, value in settings.items()]
        assert cluster.submit(JOBS / "expand.py", "--warehouse", user.warehouse, *pairs).wait() == 0
    print(f"quota used {server.quota_used(0):.1%}; 429s {server.counts['over_quota']} of {server.counts['calls']}")
    assert server.answered.total() == len(server.answered) == 400
    assert server.counts["over_quota"] < 4


@pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS (conda-forge has it)")
def test_input_warehouse_and_export_on_s3(cluster, tmp_path, tiny_model, monkeypatch):
    port, hadoop = free_port(), next(Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*.jar"))
    ports = {"s3": port, "master": free_port(), "volume": free_port(), "filer": free_port()}
    weed = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}", "-volume.max=50"]
    weed += ["-master.volumeSizeLimitMB=64", "-master.telemetry=false", "-s3.port.iceberg=0"]
    weed += [
        flag
        for name, number in ports.items()
        for flag in (f"-{name}.port={number}", f"-{name}.port.grpc={free_port()}")
    ]
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in keys.items():
        monkeypatch.setenv(name, value)
    s3a = {"endpoint": f"http://127.0.0.1:{port}", "endpoint.region": "us-east-1", "path.style.access": "true"}
    s3a |= {"access.key": "test", "secret.key": "test"}
    s3a |= {"aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"}
    options = [f"--conf=spark.hadoop.fs.s3a.{key}={value}" for key, value in s3a.items()]
    cluster.environment.update(keys, PACKAGES=f"org.apache.hadoop:hadoop-aws:{hadoop.stem.rpartition('-')[2]}")

    with daemon(weed, tmp_path / "weed.log", "Start Seaweed S3 API", os.environ), LlmServer() as server:
        s3 = fs.S3FileSystem(
            access_key="test",
            secret_key="test",
            region="us-east-1",
            endpoint_override=s3a["endpoint"],
            allow_bucket_creation=True,
        )
        s3.create_dir("chats")
        with s3.open_output_stream("chats/in/a.txt") as file:
            file.write("😢\nthere there\n😊".encode())
        settings = {
            "llm.model": "m",
            "llm.base_url": server.url,
            "commonsense.select": "pt",
            "sentiment.model": tiny_model,
        }
        settings |= {"export.test_share": 0, "export.validation_share": 0}
        common = ["--warehouse", "s3a://chats/warehouse", *(f"--set={key}={value}" for key, value in settings.items())]
        assert cluster.submit(*options, JOBS / "run.py", "s3a://chats/in", *common).wait() == 0
        assert cluster.submit(*options, JOBS / "export.py", "s3a://chats/export", *common).wait() == 0

        assert server.answered.total() == 3 + 36
        assert b"Commonsense ranking" in s3.open_input_stream("chats/warehouse/report.html").read()
        assert b"there there" in s3.open_input_stream("chats/export/train.jsonl").read()
