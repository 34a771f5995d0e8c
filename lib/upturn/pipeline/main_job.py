"""The main job: every stage in turn."""

from collections.abc import Sequence

from upturn.config import Ingest, Settings
from upturn.ingest.locations import SAMPLE, local_files
from upturn.pipeline.commonsense import CommonsenseStages, Plan
from upturn.pipeline.ingest import ingest
from upturn.pipeline.label import Voters, check_model_loads, label
from upturn.pipeline.opening import writing
from upturn.pipeline.transitions import transitions
from upturn.progress import note
from upturn.warehouse.runs import RunLog
from upturn.warehouse.tables import TURNS


def run_main_job(
    settings: Settings, inputs: Sequence[str], *, restore: bool = False, dry_run: bool = False
) -> tuple[RunLog, list[str]]:
    """With no inputs, work on the turns that are stored or, if there are none, on the bundled sample.

    A dry run does the stages that cost nothing, and returns estimates for the others.
    """
    for location in inputs:
        local_files(location)
    voters = Voters.resolve(settings.sentiment)
    plan = Plan.resolve(settings, expand=True, rank=True, dry_run=dry_run) if settings.llm.model else None
    estimates = []
    with writing(settings, inputs or [str(SAMPLE)]) as log:
        check_model_loads(log, voters)
        if inputs:
            ingest(log, inputs, settings.ingest, restore=restore)
        elif not log.warehouse.exists(TURNS):
            note("No input was given, so this runs on the bundled sample of model-written dialogues.")
            ingest(log, [str(SAMPLE)], Ingest())
        label(log, voters)
        transitions(log, settings)
        if plan:
            stages = CommonsenseStages(log, plan)
            if dry_run:
                estimates = stages.dry_run(expand=True, rank=True)
            else:
                stages.expand()
                stages.rank()
    return log, estimates
