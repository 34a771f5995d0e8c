"""Start a standalone master and two workers on loopback, submit a job to them, and stop them.

    deploy/pack.sh --code-only
    python deploy/local_cluster.py jobs/run.py INPUT --warehouse DIR

Each worker declares one GPU address. With no GPU behind it, the model runs on the CPU.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyspark

DEPLOY = Path(__file__).resolve().parent
_SPARK_HOME = Path(pyspark.__file__).parent
_SMALL = {
    "spark.executor.cores": "1",
    "spark.executor.memory": "2g",
    "spark.driver.memory": "2g",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "2",
    "spark.driver.host": "127.0.0.1",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.cores.max": "2",
    "spark.ui.enabled": "false",
    "spark.log.level": "ERROR",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}


@dataclass(frozen=True)
class Cluster:
    url: str
    folder: Path
    environment: dict[str, str]

    def submit(self, *arguments: object) -> "subprocess.Popen[bytes]":
        options = ["--master", self.url, "--properties-file", DEPLOY / "spark" / "standalone.conf"]
        options += [f"--conf={key}={value}" for key, value in _SMALL.items()]
        return subprocess.Popen([DEPLOY / "submit.sh", *map(str, [*options, *arguments])], env=self.environment)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def daemon(command: list[object], log: Path, ready: str, environment: Mapping[str, str]) -> Iterator[None]:
    """Run a server until the block ends. It is up once `ready` is in its log."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            env=environment,
            cwd=log.parent,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 120
        while ready not in log.read_text(errors="replace"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.2)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def local_cluster(executor_python: str = sys.executable) -> Iterator[Cluster]:
    environment = os.environ | {
        "SPARK_HOME": str(_SPARK_HOME),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PATH": f"{_SPARK_HOME / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHON": sys.executable,
        "EXECUTOR_PYTHON": executor_python,
        # The executors get no route to the hub, as on many real clusters.
        "HF_HUB_OFFLINE": "1",
    }
    launch, port = _SPARK_HOME / "bin" / "spark-class", free_port()
    url, where = f"spark://127.0.0.1:{port}", ["--host", "127.0.0.1", "--webui-port", "0"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ExitStack() as running:
        folder = Path(scratch)
        master = [launch, "org.apache.spark.deploy.master.Master", *where, "--port", port]
        no_rest = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        running.enter_context(daemon(master, folder / "master.log", "New state: ALIVE", environment | no_rest))
        for number in range(2):
            size = ["--cores", "1", "--memory", "3g", "--work-dir", folder / f"worker{number}"]
            worker: list[object] = [launch, "org.apache.spark.deploy.worker.Worker", *where, *size, url]
            gpu = "-Dspark.worker.resource.gpu"
            own = {
                "SPARK_WORKER_OPTS": f"{gpu}.amount=1 {gpu}.discoveryScript={DEPLOY / 'spark' / 'find_gpus.sh'}",
                "UPTURN_GPUS": str(number),
            }
            running.enter_context(
                daemon(worker, folder / f"worker{number}.log", "Successfully registered", environment | own)
            )
        yield Cluster(url, folder, environment | {"HF_HUB_OFFLINE": os.environ.get("HF_HUB_OFFLINE", "0")})


if __name__ == "__main__":
    with local_cluster() as cluster:
        sys.exit(cluster.submit(*sys.argv[1:]).wait())
