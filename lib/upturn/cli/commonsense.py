"""The commands that call an LLM."""

from typing import TYPE_CHECKING

from typer import Typer

from upturn.cli.options import Conf, DryRun, Schema, Set, WarehouseAt, settings_from

if TYPE_CHECKING:
    from upturn.config import Settings

app = Typer()


@app.command()
def expand(
    dry_run: DryRun = False, warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None
) -> None:
    """Have an LLM write a next turn for each of 12 commonsense relations."""
    _run_stage(settings_from(conf, set, warehouse, schema), expand=True, dry_run=dry_run)


@app.command()
def rank(
    dry_run: DryRun = False, warehouse: WarehouseAt = None, schema: Schema = None, conf: Conf = None, set: Set = None
) -> None:
    """Have an LLM, or ACCENT, rank the relations by how well they fit each expansion."""
    _run_stage(settings_from(conf, set, warehouse, schema), expand=False, dry_run=dry_run)


def _run_stage(settings: "Settings", *, expand: bool, dry_run: bool) -> None:
    from upturn.pipeline.commonsense import CommonsenseStages, Plan
    from upturn.pipeline.opening import open_warehouse, writing
    from upturn.report.summary import print_ranking_metrics
    from upturn.warehouse.runs import RunLog

    plan = Plan.resolve(settings, expand=expand, rank=not expand, dry_run=dry_run)
    if dry_run:
        print(
            *CommonsenseStages(RunLog(open_warehouse(settings)), plan).dry_run(expand=expand, rank=not expand), sep="\n"
        )
        return
    with writing(settings) as log:
        stages = CommonsenseStages(log, plan)
        print(stages.expand() if expand else stages.rank())
    if not expand:
        print_ranking_metrics(log.warehouse)
