from dataclasses import replace

import pytest
from deltalake import DeltaTable

from support.user import age
from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.warehouse.definitions import Field
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import REJECTS, TURNS


@pytest.mark.slow
def test_a_catalog_schema_is_a_warehouse_too(user, spark):
    spark.sql(f"CREATE SCHEMA corpus LOCATION '{user.folder}/corpus'")
    rows = "dialogue_id,text,label\n1,a,negative\n1,b,neutral\n1,c,positive\n"
    user.run("run", user.write("a.csv", rows), "--schema", "spark_catalog.corpus", sentiment__vote="given")
    user.run("run", user.write("b.csv", rows + "1,d,positive\n"), "--schema", "corpus", sentiment__vote="given")
    assert [len(row.turns) for row in spark.table("corpus.pt_dialogues").collect()] == [4]
    assert [row.status for row in spark.table("corpus.runs").collect()] == ["succeeded"] * 8


@pytest.mark.parametrize("place", ["folder", "schema"])
def test_what_a_kill_left_of_a_new_table_does_not_wedge_it(spark, tmp_path, place):
    spark.sql(f"CREATE SCHEMA wedged_{place} LOCATION '{tmp_path}'")
    settings = Settings(warehouse=str(tmp_path)) if place == "folder" else Settings(schema=f"wedged_{place}")
    (tmp_path / "turns/_delta_log").mkdir(parents=True)
    (tmp_path / "turns/part-0.parquet").write_text("half a file")
    warehouse = Warehouse(spark, settings)
    warehouse.append(TURNS, warehouse.frame(TURNS, [{"text": "hello"}]))
    assert [row.text for row in Warehouse(spark, settings).read(TURNS).collect()] == ["hello"]


def test_vacuum_keeps_the_hours_that_it_is_given(spark, tmp_path):
    warehouse = Warehouse(spark, Settings(warehouse=str(tmp_path)))
    for text in ("old", "new"):
        warehouse.replace(REJECTS, warehouse.frame(REJECTS, [{"raw": text}]))
    age(tmp_path / "rejects", days=10)

    def files_after(hours):
        Warehouse(spark, Settings(warehouse=str(tmp_path))).vacuum(REJECTS, hours)
        return len(list((tmp_path / "rejects").glob("*.parquet")))

    assert (files_after(720), files_after(1)) == (2, 1)


def test_a_column_is_added_by_its_definition_alone(spark, tmp_path):
    warehouse = Warehouse(spark, Settings(warehouse=str(tmp_path)))
    warehouse.append(REJECTS, warehouse.frame(REJECTS, [{"raw": "before"}]))
    wider = replace(REJECTS, fields=(*REJECTS.fields, Field("note", "string", "New")))
    assert [row.note for row in warehouse.read(wider).collect()] == [None]
    warehouse.append(wider, warehouse.frame(wider, [{"raw": "after", "note": "x"}]))
    assert {(row.raw, row.note) for row in warehouse.read(wider).collect()} == {("before", None), ("after", "x")}


def test_small_appends_do_not_pile_up_files(spark, tmp_path):
    warehouse = Warehouse(spark, Settings(warehouse=str(tmp_path)))
    for night in range(12):
        warehouse.append(REJECTS, warehouse.frame(REJECTS, [{"raw": f"night {night}"}]))
    table = DeltaTable(str(tmp_path / "rejects"))
    assert (table.to_pyarrow_table(engine="datafusion").num_rows, len(table.file_uris())) == (12, 1)
    assert warehouse.history(REJECTS).version == table.version() - 1


def test_tables_that_are_foreign_or_newer_are_refused(spark, tmp_path):
    spark.range(1).write.format("delta").save(str(tmp_path / "turns"))
    with pytest.raises(UpturnError, match="did not make"):
        Warehouse(spark, Settings(warehouse=str(tmp_path))).read(TURNS)
    spark.sql(f"ALTER TABLE delta.`{tmp_path}/turns` SET TBLPROPERTIES ('upturn.format_version' = 99)")
    with pytest.raises(UpturnError, match="newer upturn"):
        Warehouse(spark, Settings(warehouse=str(tmp_path))).read(TURNS)
