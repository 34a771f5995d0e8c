import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from upturn.errors import UpturnError
from upturn.locations import Location
from upturn.spark.files import Folder
from upturn.warehouse import lease
from upturn.warehouse.lease import FileClaims, Lease, SchemaClaims


@pytest.fixture(params=["uri", "schema"])
def claims(request, spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.4)
    if request.param == "uri":
        return FileClaims(Folder.at(spark, Location(f"file://{tmp_path}/_lease")))
    spark.sql(f"CREATE SCHEMA `{tmp_path.name}` LOCATION '{tmp_path}'")
    return SchemaClaims(spark, f"`{tmp_path.name}`")


def held(claims, run_id):
    (taken := Lease(claims, run_id, "w")).claim()
    return taken.held()


def test_a_lease_holds_while_every_task_slot_is_busy(claims, spark):
    busy = threading.Thread(target=spark.range(2, numPartitions=2).foreach, args=[lambda _: time.sleep(2.5)])
    with held(claims, "first"):
        busy.start()
        time.sleep(1)
        with pytest.raises(UpturnError, match="Another run is writing"), held(claims, "second"):
            pass
    busy.join()
    assert claims.names() == []


def test_a_dead_run_is_outwaited_and_may_not_write_again(claims):
    (frozen := Lease(claims, "frozen", "w")).claim()
    with held(claims, "next"), pytest.raises(UpturnError, match="taken over"):
        frozen.check()


def test_of_two_runs_started_together_one_is_refused(claims):
    def hold(run_id):
        try:
            with held(claims, run_id):
                time.sleep(1.5)
            return "ran"
        except UpturnError:
            return "refused"

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(hold, "ab")) == ["ran", "refused"]
