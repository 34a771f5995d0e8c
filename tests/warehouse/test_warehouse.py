import pytest
from deltalake import DeltaTable

from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.warehouse import lock
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import LEASES, REJECTS, TURNS


def test_a_catalog_schema_is_a_warehouse_too(user, spark):
    spark.sql(f"CREATE SCHEMA corpus LOCATION '{user.folder}/corpus'")
    rows = "dialogue_id,text,label\n1,a,negative\n1,b,neutral\n1,c,positive\n"
    user.run("run", user.write("a.csv", rows), "--schema", "spark_catalog.corpus", sentiment__vote="given")
    user.run("run", user.write("b.csv", rows + "1,d,positive\n"), "--schema", "corpus", sentiment__vote="given")
    assert [len(row.turns) for row in spark.table("corpus.pt_dialogues").collect()] == [4]
    assert [row.status for row in spark.table("corpus.runs").collect()] == ["succeeded"] * 8


def test_a_lease_refuses_a_second_run_and_outwaits_a_dead_one(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 1.0)
    warehouse = Warehouse(spark, Settings(warehouse=str(tmp_path)))
    warehouse.folder = None
    with lock.exclusive(warehouse, "first"):
        with pytest.raises(UpturnError, match="Another run"), lock.exclusive(warehouse, "second"):
            pass
        warehouse.append(LEASES, warehouse.frame(LEASES, [{"run_id": "killed", "beat": 3}]))
    with lock.exclusive(warehouse, "third"):
        assert warehouse.read(LEASES).where("run_id = 'killed' AND beat = -1").count() == 1


def test_small_appends_do_not_pile_up_files(spark, tmp_path):
    warehouse = Warehouse(spark, Settings(warehouse=str(tmp_path)))
    for night in range(12):
        warehouse.append(REJECTS, warehouse.frame(REJECTS, [{"raw": f"night {night}"}]))
    table = DeltaTable(str(tmp_path / "rejects"))
    assert (table.to_pyarrow_table(engine="datafusion").num_rows, len(table.file_uris())) == (12, 1)
    assert warehouse.version(REJECTS) == table.version() - 1


def test_tables_that_are_foreign_or_newer_are_refused(spark, tmp_path):
    spark.range(1).write.format("delta").save(str(tmp_path / "turns"))
    with pytest.raises(UpturnError, match="did not make"):
        Warehouse(spark, Settings(warehouse=str(tmp_path))).read(TURNS)
    spark.sql(f"ALTER TABLE delta.`{tmp_path}/turns` SET TBLPROPERTIES ('upturn.format_version' = 99)")
    with pytest.raises(UpturnError, match="newer upturn"):
        Warehouse(spark, Settings(warehouse=str(tmp_path))).read(TURNS)
