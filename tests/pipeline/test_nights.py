import pytest
from deltalake import DeltaTable

from support.user import contents

RESULTS = ["turn_sentiment", "transitions", "transition_matrix", "pt_dialogues"]
HEADER = "dialogue_id,text,label\n"


@pytest.mark.slow
def test_a_night_labels_only_its_own_turns_and_ends_as_a_rebuild_would(user, spark):
    def night(name, rows):
        user.run("run", user.write(name, HEADER + rows), sentiment__vote="given")
        return next(iter(DeltaTable(str(user.warehouse / "turn_sentiment")).history(1)))["operationParameters"].get(
            "mode"
        )

    night("1.csv", "1,a,negative\n1,b,neutral\n2,c,neutral\n2,d,neutral\n")
    assert night("2.csv", "1,a,negative\n1,b,neutral\n1,e,positive\n3,f,negative\n3,g,\n") == "Append"
    assert len(user.rows("pt_dialogues")) == 1
    grown = contents(user.warehouse, RESULTS)

    # Any other change to the turns has them all labelled again.
    spark.sql(f"UPDATE delta.`{user.warehouse}/turns` SET given_label = given_label")
    assert night("2.csv", "3,f,negative\n3,g,\n") == "Overwrite"
    assert contents(user.warehouse, RESULTS) == grown
