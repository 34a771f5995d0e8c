"""The Spark to work with: the one that is given, or else an embedded one."""

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from upturn import machine
from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.progress import working
from upturn.spark.class_archive import ClassArchive
from upturn.spark.connect import active_connect_session, is_connect

_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_CATALOG = {"spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog"}
_GIB_FOR_EACH_WORKER = 1.5
_TASKS_FOR_EACH_GPU = 4
_JAVA_OPTIONS = "-XX:+UseParallelGC -XX:ReservedCodeCacheSize=256m -XX:MetaspaceSize=256m"
if sys.platform == "linux":
    # Without its native library, Hadoop runs `chmod` for each file. By default, Java starts two programs for that.
    _JAVA_OPTIONS += " -Djdk.lang.Process.launchMechanism=VFORK"
# A small job ends before compiling, replanning and skipping files have paid for themselves.
_SMALL_JOB_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1"
# With few cores, Java's optimising compiler takes one from the job. Inlining less makes its work much shorter.
_FEW_CORES, _FEW_CORES_JAVA_OPTIONS = 4, "-XX:MaxInlineLevel=6 -XX:FreqInlineSize=120 -XX:InlineSmallCode=1000"
_SMALL_JOB = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.databricks.delta.stats.skipping": "false",
}

# Holds the archive once this process has started a JVM of its own.
_class_archives: list[ClassArchive] = []


def get_spark(settings: Settings, *, small_job: bool = False) -> SparkSession:
    own_conf = {key: str(value).lower() if isinstance(value, bool) else value for key, value in settings.spark.items()}
    if running := active_connect_session() or SparkSession.getActiveSession():
        return running
    if "DATABRICKS_RUNTIME_VERSION" in os.environ or os.environ.get("SPARK_REMOTE"):
        return SparkSession.builder.config(map=dict(own_conf)).getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return _interruptible(_submitted(own_conf))
    return _interruptible(_embedded(own_conf, small_job, with_metastore=settings.catalog_schema is not None))


def speed_up_next_start(spark: SparkSession) -> None:
    for archive in _class_archives:
        archive.build(spark)


def setting(spark: SparkSession, key: str) -> str | None:
    """Serverless compute refuses even to tell most of them."""
    with suppress(PySparkException):
        return spark.conf.get(key, None)
    return None


@contextmanager
def configured(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[bool]:
    """Spark's settings, for a while. Yields whether it took them all."""
    before = {}
    try:
        for key, value in settings.items():
            with suppress(PySparkException):
                old = spark.conf.get(key, None)
                spark.conf.set(key, value)
                before[key] = old
        yield len(before) == len(settings)
    finally:
        for key, old in before.items():
            if old is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, old)


def delta_coordinate() -> str:
    spark_minor = ".".join(pyspark.__version__.split(".")[:2])
    return f"io.delta:delta-spark_{spark_minor}_2.13:{version('delta-spark')}"


def task_slots(spark: SparkSession) -> int:
    """How many tasks can run at once, going by cores."""
    if is_connect(spark):
        return _connect_slots(spark)
    return max(spark.sparkContext.defaultParallelism // int(spark.conf.get("spark.task.cpus", "1") or 1), 1)


@cache
def _connect_slots(spark: SparkSession) -> int:
    """A range has as many partitions as the cluster has cores."""
    return int(spark.range(10_000).selectExpr("spark_partition_id()").distinct().count())


def driver_address(spark: SparkSession) -> tuple[str, str] | None:
    """The host at which executors reach this process, and the address to listen on. None if they cannot."""
    if is_connect(spark):
        return None
    host = str(spark.conf.get("spark.driver.host"))
    return host, str(spark.conf.get("spark.driver.bindAddress", host))


@cache
def log_file() -> Path:
    """Where the embedded Spark's own output goes, so that the terminal stays quiet."""
    return machine.cache_folder() / "spark.log"


def _interruptible(spark: SparkSession) -> SparkSession:
    """PySpark's own handler for Ctrl-C calls Java on the connection that is waiting, and fails at length."""

    def interrupt(number: int, frame: object) -> None:
        canceller = threading.Thread(target=spark.sparkContext.cancelAllJobs)
        canceller.start()
        canceller.join()
        raise KeyboardInterrupt

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, interrupt)
    return spark


def _submitted(own_conf: dict[str, str]) -> SparkSession:
    """Add Delta to what spark-submit set up, and override none of it."""
    SparkContext._ensure_initialized()
    given = SparkConf()
    extensions = dict.fromkeys([*filter(None, given.get("spark.sql.extensions", "").split(",")), _EXTENSION])
    additions = {key: value for key, value in (_CATALOG | own_conf).items() if not given.contains(key)}
    spark = SparkSession.builder.config(map={**additions, "spark.sql.extensions": ",".join(extensions)}).getOrCreate()
    try:
        spark._jvm.org.apache.spark.util.Utils.classForName(_EXTENSION, False, False)  # type: ignore[union-attr]
    except Exception:
        raise UpturnError(f"This Spark has no Delta Lake. Give spark-submit --packages {delta_coordinate()}") from None
    return spark


def _embedded(own_conf: dict[str, str], small_job: bool, with_metastore: bool) -> SparkSession:
    java_home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=f"{java_home}/bin" if java_home else None)):
        install = (
            "brew install openjdk@17" if sys.platform == "darwin" else "sudo apt-get install openjdk-17-jre-headless"
        )
        where = f" (JAVA_HOME is {java_home})" if java_home else ""
        raise UpturnError(f"Spark needs Java 17 or 21, and none was found{where}. Install it with: {install}")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable

    conf = _embedded_conf(small_job) | own_conf
    jars = [*map(str, delta_jars()), *filter(None, [own_conf.get("spark.driver.extraClassPath")])]
    conf["spark.driver.extraClassPath"] = os.pathsep.join(jars)
    _class_archives.append(archive := ClassArchive(Path(java), [*map(Path, jars), _spark_home() / "jars"]))
    options = [_JAVA_OPTIONS, archive.java_option(), _SMALL_JOB_JAVA_OPTIONS * small_job]
    options.append(_FEW_CORES_JAVA_OPTIONS * (machine.cores() <= _FEW_CORES))
    conf.setdefault("spark.driver.defaultJavaOptions", " ".join(options))
    if with_metastore:
        conf |= _metastore_conf(Path(conf.get("spark.sql.warehouse.dir", "spark-warehouse")).resolve())
    spark_conf = SparkConf(loadDefaults=False).setAll(list(conf.items()))
    with working("Starting Spark"), log_file().open("wb") as log:
        try:
            gateway = launch_gateway(spark_conf, {"stdout": log, "stderr": log})  # type: ignore[no-untyped-call]
            SparkContext(gateway=gateway)
        except Exception as error:
            raise UpturnError(f"Spark did not start; it needs Java 17 or 21. See {log_file()}") from error
        return SparkSession.builder.getOrCreate()


def _embedded_conf(small_job: bool) -> dict[str, str]:
    gib, cores = machine.memory_gib(), machine.cores()
    heap = min(max(int(gib / 4), 1), 31)
    # Every slot holds a copy of the model, so where memory is short there are fewer slots, with more threads.
    slots = max(min(cores, int((gib - heap) / _GIB_FOR_EACH_WORKER)), 1)
    if gpus := machine.nvidia_gpus():
        slots = min(slots, _TASKS_FOR_EACH_GPU * gpus)
    conf = {
        "spark.master": f"local[{cores}]",
        "spark.app.name": "upturn",
        "spark.task.cpus": str(math.ceil(cores / slots)),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": f"{heap}g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": _EXTENSION,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": str(cores if small_job else 4 * cores),
        # Spark describes each plan for its UI, even when that is off.
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.optimize.minFileSize": str(64 * 2**20),
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    return _CATALOG | conf | (_SMALL_JOB if small_job else {})


def _metastore_conf(folder: Path) -> dict[str, str]:
    """Spark's default catalog forgets its tables at exit; this one keeps them in a folder."""
    return {
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": str(folder),
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:;databaseName={folder}/metastore;create=true",
        "spark.driver.extraJavaOptions": f"-Dderby.stream.error.file={machine.cache_folder()}/derby.log",
    }


def _spark_home() -> Path:
    return Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent)


def delta_jars() -> list[Path]:
    """Delta's jars, fetched from Maven Central once. Resolving them at each start would cost seconds."""
    coordinate = delta_coordinate()
    folder = machine.cache_folder() / coordinate.replace(":", "_")
    machine.build_once(folder, lambda staged: _fetch(coordinate, staged))
    # The rest of what Delta depends on, Spark has already.
    return sorted(jar for jar in folder.glob("*.jar") if jar.name.startswith(("io.delta", "io.unitycatalog")))


def _fetch(coordinate: str, folder: Path) -> None:
    with working(f"Fetching {coordinate}"), tempfile.TemporaryDirectory(dir=folder.parent) as ivy:
        nothing = Path(ivy) / "nothing.py"
        nothing.touch()
        submit = _spark_home() / "bin" / "spark-submit"
        command = [str(submit), "--packages", coordinate, "--conf", f"spark.jars.ivy={ivy}", str(nothing)]
        with log_file().open("wb") as log:
            environment = os.environ | {"SPARK_HOME": str(_spark_home())}
            if subprocess.run(command, stdout=log, stderr=log, env=environment, check=False).returncode:
                raise UpturnError(
                    f"Could not fetch {coordinate}; this needs Maven Central, and Java 17 or 21. See {log_file()}"
                )
        for jar in (Path(ivy) / "jars").iterdir():
            jar.rename(folder / jar.name)
