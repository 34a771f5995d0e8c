"""Getting a model from the driver's disk to executors that share neither it nor a route to the hub."""

import atexit
import shutil
import tempfile
import zipfile
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from upturn.models.hub import commit_of, fingerprint, model_files
from upturn.spark.rows import is_local

_sent: set[tuple[str, str]] = set()


def ship(spark: SparkSession, folder: Path) -> Path:
    """On the driver: a name for the folder, which `shipped` turns back into a path on an executor."""
    context = spark.sparkContext
    if is_local(spark):
        return folder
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


def shipped(name: Path) -> Path:
    return name if name.is_absolute() else Path(SparkFiles.get(str(name)))
