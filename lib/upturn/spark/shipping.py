"""Getting a model from the driver's disk to executors that share neither it nor a route to the hub."""

import atexit
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from upturn.models.hub import commit_of, fingerprint, model_files
from upturn.spark.connect import MODELS, is_connect, scratch_folder
from upturn.spark.rows import is_local

_sent: set[tuple[str, str]] = set()


def ship(spark: SparkSession, folder: Path) -> Path:
    """On the driver: a name for the folder, which `shipped` turns back into a path on an executor."""
    if is_local(spark):
        return folder
    if is_connect(spark):
        return _copied(spark, fingerprint(folder)[:16], model_files(folder))
    context = spark.sparkContext
    name = f"upturn-model-{(commit_of(folder) or fingerprint(folder))[:16]}.zip"
    if (context.applicationId, name) not in _sent:
        # Executors that join later fetch the archive too, so it stays until the driver exits.
        scratch = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        with zipfile.ZipFile(Path(scratch) / name, "w", strict_timestamps=False) as archive:
            for path in model_files(folder):
                archive.write(path, path.name)
        context.addArchive((Path(scratch) / name).as_uri())
        _sent.add((context.applicationId, name))
    return Path(name)


def ship_whole(spark: SparkSession, folder: Path) -> Path:
    """On Spark Connect, a folder whose name tells its content."""
    return _copied(spark, folder.name, list(folder.iterdir()))


def _copied(spark: SparkSession, name: str, files: Sequence[Path]) -> Path:
    """A Volume has no locks, and no renaming of folders, so a last file marks the copy as whole."""
    copy = Path(str(scratch_folder(spark) / MODELS / name))
    if not (copy / ".whole").exists():
        copy.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copyfile(file, copy / file.name)
        (copy / ".whole").write_bytes(b"")
    return copy


def shipped(name: Path) -> Path:
    return name if name.is_absolute() else Path(SparkFiles.get(str(name)))
