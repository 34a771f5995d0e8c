"""`upturn status`: what is stored, what is stale, what was spent, and what to run next."""

from pyspark.sql import functions as F

from upturn.config import Settings
from upturn.warehouse import tables
from upturn.warehouse.runs import RunLog

_COUNTED = (
    tables.TURNS,
    tables.REJECTS,
    tables.EXCHANGES,
    tables.PT_DIALOGUES,
    tables.REVIEWS,
    tables.EXPANSIONS,
    tables.RANKINGS,
)
_STAGES = ("label", "transitions", "expand", "rank")


def status(log: RunLog, settings: Settings) -> str:
    warehouse = log.warehouse
    stored = [f"{warehouse.read(table).count():,} {table.name}" for table in _COUNTED if warehouse.exists(table)]
    stale = _stale(log, _STAGES if settings.llm.model or log.last("expand") else _STAGES[:2])
    calls, cost, unpriced = (
        warehouse.read(tables.LLM_CALLS)
        .agg(F.count("*"), F.sum("cost_usd"), F.count_if(F.col("cost_usd").isNull()))
        .collect()[0]
    )
    lines = [
        f"Stored: {', '.join(stored) or 'nothing'}",
        f"Stale: {', '.join(stale) or 'nothing'}",
        f"Spent: ${cost or 0:.4f} on {calls:,} LLM calls" + f", of which {unpriced:,} had no price" * bool(unpriced),
    ]
    for run in warehouse.read(tables.RUNS).orderBy(F.desc("started_at")).limit(1).collect():
        lines.append(
            f"Last: {run.stage} at {run.started_at:%Y-%m-%d %H:%M}, {run.status}{f': {run.error}' if run.error else ''}"
        )
    if not warehouse.exists(tables.TURNS):
        step = "run INPUT"
    else:
        step = (
            stale[0]
            if stale
            else "export DIR"
            if warehouse.exists(tables.REVIEWS)
            else "review FILE, or upturn export DIR"
        )
    return "\n".join([*lines, f"Next: upturn {step}"])


def _stale(log: RunLog, stages: tuple[str, ...]) -> list[str]:
    """The stages that have not run since their inputs changed, and those that read what such a stage writes."""
    stale: list[str] = []
    for stage in stages:
        last, follows = log.last(stage), {"transitions": "label", "rank": "expand"}.get(stage)
        if (
            last is None
            or follows in stale
            or any(log.version(tables.TABLES[name]) != at for name, at in last.tables_read.items())
        ):
            stale.append(stage)
    return stale
