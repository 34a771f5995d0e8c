"""Kinds of reply in the warehouse: `exchanges.reply_kind` and `reply_kinds`."""

from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.config import Review
from upturn.errors import UpturnError
from upturn.exchanges import finding, kinds
from upturn.exchanges.llm_names import naming_request, naming_task, read_name
from upturn.exchanges.rates import FEWEST_TO_RANK, START_MOOD, kind_rates
from upturn.exchanges.udfs import kind_of, unpack
from upturn.llm.endpoint import REQUEST_SCHEMA
from upturn.llm.spark.asking import Asker, answers
from upturn.progress import note
from upturn.spark.rows import extend_rows, materialised
from upturn.text.names import mask_people
from upturn.text.tidying import tidy
from upturn.warehouse.runs import RunLog
from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import EXCHANGES, REPLY_KINDS

_EXAMPLES, _REPLIES_FOR_PHRASES, _CHARS_FOR_PHRASES = 5, 6000, 2000
_HAS_KIND = f"{finding.IS_HELPED} AND reply_role IS DISTINCT FROM 'user'"


class Kind(NamedTuple):
    """What is known of a kind from fitting, and not from the stored exchanges."""

    centre: list[float] | None = None
    no_answer_share: float | None = None


def fit_kinds(found: DataFrame, neighbours: DataFrame) -> dict[int, Kind]:
    by_lot = found.where(f"{_HAS_KIND} AND NOT is_repeat").orderBy("exchange_key").limit(kinds.SAMPLE)
    if not (sample := [row[0] for row in by_lot.select("reply.features").collect()]):
        return {}
    centres = dict(enumerate(kinds.fit_centres(unpack(sample)).tolist()))
    replies = finding.helpers_replies(neighbours).withColumn("kind", kind_of(F.col("features"), centres))
    unanswered = dict(map(tuple, replies.groupBy("kind").agg(F.avg((~F.col("spoke_again")).cast("int"))).collect()))
    return {kind: Kind(centre, unanswered.get(kind)) for kind, centre in centres.items()}


def stored_kinds(warehouse: Warehouse) -> dict[int, Kind]:
    return {kind: Kind(*rest) for kind, *rest in warehouse.read(REPLY_KINDS).select("kind", *Kind._fields).collect()}


def with_kinds(found: DataFrame, known: Mapping[int, Kind]) -> DataFrame:
    """Add `reply_kind` to exchanges."""
    if not (centres := {number: kind.centre for number, kind in known.items() if kind.centre}):
        return found.withColumn("reply_kind", F.lit(None))
    placed = found.withColumn("reply_kind", kind_of(F.col("reply.features"), centres))
    return placed.withColumn("reply_kind", F.when(F.expr(_HAS_KIND), F.col("reply_kind")))


def write_kinds(warehouse: Warehouse, known: Mapping[int, Kind]) -> None:
    """All else comes from the exchanges as they are now, so that a forgotten one leaves no phrase behind."""
    counted = _counted(warehouse)
    cells = counted.groupBy(F.col("reply_kind").alias("kind"), F.expr(START_MOOD).alias("mood")).agg(
        F.count("*").alias("exchanges"),
        *(F.count_if(F.col("outcome") == name).alias(name) for name in ("rise", "fall")),
    )
    rows = kind_rates([row.asDict() for row in cells.collect()])
    sample = (
        counted.orderBy("exchange_key")
        .limit(_REPLIES_FOR_PHRASES)
        .select("reply_text", "reply_role", "reply_kind")
        .collect()
    )
    texts = [mask_people(tidy(text[:_CHARS_FOR_PHRASES], is_helper=role is not None)) for text, role, _ in sample]
    phrases = kinds.telling_phrases(texts, [row.reply_kind for row in sample])
    for row in rows:
        own = phrases.get(row["kind"], [])
        row |= {
            "phrases": own,
            "name": " / ".join(own) or "miscellaneous",
            **known.get(row["kind"], Kind())._asdict(),
        }
    warehouse.replace(REPLY_KINDS, warehouse.frame(REPLY_KINDS, rows))


def recount_kinds(warehouse: Warehouse) -> None:
    """The centres are dropped, since they may have been fitted to replies that are now forgotten."""
    if warehouse.exists(REPLY_KINDS):
        write_kinds(warehouse, {number: kind._replace(centre=None) for number, kind in stored_kinds(warehouse).items()})


def name_kinds(log: RunLog, asker: Asker, settings: Review) -> None:
    """One call for each kind, if several are large enough to rank. If the calls fail, the phrases stay as the names."""
    warehouse, endpoint, task = log.warehouse, asker.endpoint, naming_task(settings)
    large = warehouse.read(REPLY_KINDS).where((F.col("exchanges") >= FEWEST_TO_RANK) & (F.size("phrases") > 0))
    if not warehouse.exists(REPLY_KINDS) or large.count() < 2:
        return
    with log.stage(task.purpose, {"model": endpoint.model}, reads=[EXCHANGES], writes=[REPLY_KINDS]) as run:
        place = F.row_number().over(Window.partitionBy("reply_kind").orderBy("exchange_key"))
        examples = _counted(warehouse).withColumn("place", place).where(F.col("place") <= _EXAMPLES)
        shown = examples.groupBy(F.col("reply_kind").alias("kind")).agg(
            F.array_sort(F.collect_list("reply_text")).alias("examples"), F.min("dialogue_id").alias("subject")
        )
        asked = large.select("kind", "name", "phrases").join(shown, "kind", "inner")
        requests = materialised(
            extend_rows(
                asked, ["phrases", "examples"], lambda *parts: [naming_request(endpoint, task, *parts)], REQUEST_SCHEMA
            )
        )
        try:
            asker.ask(requests, task, run)
        except UpturnError as error:
            note(f"Kinds of reply keep their phrases as names. {error}")
        replies = requests.join(answers(warehouse), "request_key", "inner").select("kind", "name", "reply").collect()
        if names := [
            {"kind": kind, "name": read_name(reply)} for kind, name, reply in replies if name != read_name(reply)
        ]:
            warehouse.update(REPLY_KINDS, warehouse.frame(REPLY_KINDS, names).select("kind", "name"), ["kind"])


def _counted(warehouse: Warehouse) -> DataFrame:
    return warehouse.read(EXCHANGES).where(f"{finding.IS_COUNTED} AND reply_kind IS NOT NULL")
