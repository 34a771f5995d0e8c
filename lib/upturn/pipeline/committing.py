"""The last step of ingest: the touched dialogues' turns get their roles, and go into `turns` in one commit."""

from collections import Counter
from collections.abc import Callable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from upturn.ingest.support_accounts import could_have_accounts, support_accounts, with_inferred_roles
from upturn.pipeline.following import follow_corrections
from upturn.progress import note
from upturn.spark.keys import Keys
from upturn.spark.rows import materialised
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import TURN_ID, TURNS

# The stored turns that a function chooses, in the shape that they have within ingest.
StoredTurns = Callable[[Callable[[DataFrame], DataFrame]], DataFrame]
_FOR_ROLES = ["dialogue_id", "turn_index", "speaker", "role", "post_id", "original_id"]


class TurnCommit:
    def __init__(self, warehouse: Warehouse, stored: StoredTurns | None, counts: Counter[str]) -> None:
        """`stored` is None in a new warehouse."""
        self._warehouse, self._stored, self._counts = warehouse, stored, counts

    def write(self, turns: DataFrame, touched: DataFrame) -> None:
        """`turns` take the place of whatever is stored under the `touched` dialogue ids."""
        totals = _totals(turns)
        self._counts["one_turn_dialogues"] = totals["alone"]
        turns, touched = self._with_roles(turns, touched, totals)
        if self._stored:
            self._write_changes(turns, self._stored(Keys(touched).among))
        else:
            self._counts.update(new_dialogues=totals["dialogues"], new_turns=totals["turns"])
            self._warehouse.append(TURNS, _as_stored(turns))
        accounted = sum(self._counts[f"{kind}_dialogues"] for kind in ("new", "extended", "corrected", "forgotten"))
        self._counts["duplicate_dialogues"] = max(self._counts["dialogues_read"] - accounted, 0)

    def _write_changes(self, turns: DataFrame, stored: DataFrame) -> None:
        old, new = (
            rows.select(*TURN_ID, F.struct(*TURNS.columns).alias(name))
            for rows, name in ((stored, "old"), (turns, "new"))
        )
        was_stored = F.max(F.col("old").isNotNull()).over(Window.partitionBy("dialogue_id"))
        both = new.join(old, TURN_ID, "full").withColumn("was_stored", was_stored)
        changes = materialised(both.where(~F.col("new").eqNullSafe(F.col("old"))))

        counts = _count_changes(changes)
        rewritten = counts.pop("rewritten")
        self._counts.update(counts)
        if rewritten:
            follow_corrections(self._warehouse, changes.where(_differs("speaker", "text")).select(TURN_ID))
            rows = changes.select(F.coalesce("new", "old").alias("row"), F.col("new").isNull().alias("gone"))
            self._warehouse.apply(TURNS, _as_stored(rows.select("row.*", "gone")), TURN_ID)
        elif counts["new_turns"]:
            self._warehouse.append(TURNS, _as_stored(changes.select("new.*")))

    def _with_roles(self, turns: DataFrame, touched: DataFrame, totals: dict[str, int]) -> tuple[DataFrame, DataFrame]:
        """Infer the roles that the input left open. An account that is found now was one in earlier files too."""
        unknown, names = F.col("origin.role_unknown"), []
        stored = self._warehouse.read(TURNS).where(unknown)
        if totals["open"] and could_have_accounts(
            turns.where(unknown).select("speaker").union(stored.select("speaker"))
        ):
            earlier = stored.join(touched, "dialogue_id", "left_anti")
            found = materialised(
                support_accounts(turns.where(unknown).select(_FOR_ROLES).union(earlier.select(_FOR_ROLES)))
            )
            names = [row.speaker for row in found.orderBy(F.desc("people"), "speaker").limit(4).collect()]
            if self._stored:
                inferred = with_inferred_roles(earlier.withColumn("stored_role", F.col("role")), found)
                changed = Keys(inferred.where("role IS DISTINCT FROM stored_role").select("dialogue_id"))
                if changed.total:
                    turns, touched = turns.unionByName(self._stored(changed.among)), touched.union(changed.rows)
            if names or self._stored:
                turns = with_inferred_roles(turns, found)
        _note_roles(totals, names)
        return turns, touched


def _totals(turns: DataFrame) -> dict[str, int]:
    by_dialogue = turns.groupBy("dialogue_id").agg(
        F.count("*").alias("turns"),
        F.count_if("origin.role_unknown").alias("open"),
        F.count_if(F.col("role") == "assistant").alias("assistants"),
    )
    sums = (F.sum(name).alias(name) for name in ("turns", "open", "assistants"))
    return _numbers(
        by_dialogue.agg(*sums, F.count("*").alias("dialogues"), F.count_if(F.col("turns") == 1).alias("alone"))
    )


def _count_changes(changes: DataFrame) -> dict[str, int]:
    is_added, is_kept = F.col("old").isNull(), F.col("new").isNotNull()
    by_dialogue = changes.groupBy("dialogue_id", "was_stored").agg(
        F.count_if(is_added).alias("added"),
        F.count_if(~is_added).alias("rewritten"),
        F.count_if(is_kept).alias("kept"),
        F.count_if(_differs("speaker", "text", "given_label")).alias("corrected"),
        F.count_if(_differs("role") & is_kept).alias("roles"),
    )
    return _numbers(
        by_dialogue.agg(
            F.count_if(~F.col("was_stored")).alias("new_dialogues"),
            F.count_if(F.expr("was_stored AND added > 0")).alias("extended_dialogues"),
            F.count_if(F.expr("added = 0 AND corrected > 0 AND kept > 0")).alias("corrected_dialogues"),
            F.sum("added").alias("new_turns"),
            F.sum("roles").alias("changed_roles"),
            F.sum("rewritten").alias("rewritten"),
        )
    )


def _differs(*columns: str) -> Column:
    """Whether a stored turn now has another value in one of the columns."""
    old, new = (F.struct(*(f"{side}.{name}" for name in columns)) for side in ("old", "new"))
    return F.col("old").isNotNull() & ~new.eqNullSafe(old)


def _numbers(one_row: DataFrame) -> dict[str, int]:
    return {name: count or 0 for name, count in one_row.collect()[0].asDict().items()}


def _note_roles(totals: dict[str, int], accounts: list[str]) -> None:
    if totals["assistants"]:
        note(
            f"Roles: the input marks {totals['assistants']:,} of {totals['turns']:,} turns as an assistant's. "
            "Only users' moods count."
        )
    if accounts:
        names = ", ".join(accounts[:3]) + (", ..." if len(accounts) > 3 else "")
        note(
            f"Roles: accounts that answer many different people are taken as assistants: {names}. "
            "ingest.assistants=none undoes that."
        )
    elif totals["turns"] and not totals["assistants"]:
        note("Roles: none found, so everyone's mood counts. If some speakers are helpers, set ingest.assistants.")


def _as_stored(turns: DataFrame) -> DataFrame:
    return turns.withColumn("attributes", F.from_json("attributes", "map<string,string>"))
