"""What differs on Spark Connect, which serverless compute and standard access mode both use.

There is no JVM to reach, and serverless compute has no cache or checkpoint. So rows that are needed twice, and models
on their way to the workers, go through a folder that the client and the server both see.
"""

import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from pyspark.sql import DataFrame, SparkSession

from upturn.errors import UpturnError
from upturn.locations import Location

ROWS, MODELS = "upturn-rows", "upturn-models"
_scratch: WeakKeyDictionary[SparkSession, tuple[Location, str]] = WeakKeyDictionary()


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def active_connect_session() -> SparkSession | None:
    module = sys.modules.get("pyspark.sql.connect.session")
    session: SparkSession | None = module and module.SparkSession.getActiveSession()  # type: ignore[assignment]
    return session


@contextmanager
def using_scratch(spark: SparkSession, folder: Location | None) -> Iterator[None]:
    """For one command. Its rows hold people's words, so they are deleted at its end."""
    if not is_connect(spark) or folder is None or folder.path is None:
        yield
        return
    _scratch[spark] = folder, (name := uuid.uuid4().hex)
    try:
        yield
    finally:
        del _scratch[spark]
        shutil.rmtree(folder.path / ROWS / name, ignore_errors=True)


def clear_scratch(spark: SparkSession) -> None:
    """Delete what killed commands left. Only the one that holds the warehouse may."""
    if spark in _scratch:
        shutil.rmtree(str(_scratch[spark][0] / ROWS), ignore_errors=True)


def scratch_folder(spark: SparkSession) -> Location:
    if spark not in _scratch:
        raise UpturnError(
            "On Spark Connect, upturn needs a folder that this process and the workers both see, such as one in a "
            "Volume. Name it with --set scratch=DIR."
        )
    return _scratch[spark][0]


def written_out(frame: DataFrame) -> DataFrame:
    spark = frame.sparkSession
    place = scratch_folder(spark) / ROWS / _scratch[spark][1] / uuid.uuid4().hex
    frame.write.parquet(place.for_spark)
    return spark.read.parquet(place.for_reader)
