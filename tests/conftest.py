from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    from upturn.config import load_settings
    from upturn.spark.session import get_spark

    pairs = ["spark.master=local[2]", "spark.sql.shuffle.partitions=2", "spark.task.cpus=1"]
    return get_spark(load_settings(pairs=pairs), small_job=True)


@pytest.fixture(scope="session")
def data():
    """Public data sets, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not at ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from support.models import save_classifier

    return save_classifier(tmp_path_factory.mktemp("model"))


@pytest.fixture
def user(spark, tmp_path, capsys):
    from support.user import User

    return User(spark, tmp_path, capsys)
