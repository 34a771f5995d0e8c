"""The Python API. The commands that touch tables are thin wrappers around it."""

import json
import shlex
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from upturn.config import Ingest, Settings, load_settings
from upturn.errors import UpturnError
from upturn.ingest.inputs import local_files
from upturn.llm.endpoint import Endpoint
from upturn.pipeline.adapt import adapt
from upturn.pipeline.commonsense import CommonsenseStages, Plan
from upturn.pipeline.evaluations import load_evaluation
from upturn.pipeline.export import export
from upturn.pipeline.forget import forget
from upturn.pipeline.functions import FUNCTIONS, register_functions
from upturn.pipeline.ingest import ingest
from upturn.pipeline.kinds import name_kinds
from upturn.pipeline.label import Voters, check_model_loads, label
from upturn.pipeline.opening import opened, reading, writing
from upturn.pipeline.report import default_report, report, review_accuracy
from upturn.pipeline.reviews import load_review, review
from upturn.pipeline.sql import query
from upturn.pipeline.status import status
from upturn.pipeline.transitions import last_settings, require_exchanges, transitions
from upturn.pipeline.vacuum import vacuum
from upturn.progress import note
from upturn.report.facts import describe_accuracy
from upturn.report.summary import print_summary
from upturn.text.sample import SAMPLE
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import MAX_RETAIN_HOURS
from upturn.warehouse.tables import REVIEWS, TURNS

PathOrUri = str | PathLike[str]

_NEXT_QUERY = "SELECT context, reply, reaction FROM pt_exchanges LIMIT 5"


class Corpus:
    """A warehouse and its settings. Each method is the command of that name."""

    def __init__(
        self,
        warehouse: PathOrUri | None = None,
        *,
        schema: str | None = None,
        conf: Sequence[PathOrUri] = (),
        settings: Mapping[str, Any] | Settings | None = None,
    ) -> None:
        """`settings` takes the keys of `--set`, such as {"sentiment.vote": "strict"}."""
        if not isinstance(settings, Settings):
            places = {"warehouse": warehouse and fspath(warehouse), "schema": schema}
            given = {**(settings or {}), **(places if warehouse or schema else {})}
            pairs = [f"{k}={v if isinstance(v, str | PathLike) else json.dumps(v)}" for k, v in given.items()]
            settings = load_settings(list(map(Path, conf)), pairs)
        elif conf or (warehouse and schema):
            raise UpturnError("With a Settings object, give no conf files, and a warehouse or a schema at most.")
        elif warehouse or schema:
            place = load_settings(pairs=[f"warehouse={fspath(warehouse)}" if warehouse else f"schema={schema}"])
            settings = settings.model_copy(
                update={"warehouse": place.warehouse, "catalog_schema": place.catalog_schema}
            )
        self.settings = settings

    def run(self, *inputs: PathOrUri, restore: bool = False, dry_run: bool = False) -> list[StageRun]:
        """Every stage in turn, and a summary on standard output.

        With no inputs, it works on the stored turns or, if there are none, on the bundled sample.
        A dry run does the stages that cost nothing, and prints estimates for the others.
        """
        settings, locations, estimates = self.settings, [fspath(each) for each in inputs], []
        # A mistyped input is refused before any model is downloaded.
        for location in locations:
            local_files(location)
        voters = Voters.resolve(settings.sentiment, settings.transitions.rule)
        plan = Plan.resolve(settings, expand=True, rank=True, dry_run=dry_run) if settings.llm.model else None
        with writing(settings, locations, create=True) as log:
            check_model_loads(log, voters)
            if locations:
                ingest(log, locations, settings, restore=restore)
            elif not log.warehouse.exists(TURNS):
                note("No input was given, so this runs on the bundled sample of model-written dialogues.")
                ingest(log, [str(SAMPLE)], settings.model_copy(update={"ingest": Ingest()}))
            label(log, voters)
            transitions(log, settings)
            if plan and dry_run:
                estimates = CommonsenseStages(log, plan).dry_run(expand=True, rank=True)
            elif plan:
                stages = CommonsenseStages(log, plan)
                stages.expand()
                stages.rank()
                name_kinds(log, stages.asker, settings.review)
            page = settings.report or default_report(log.warehouse)
            facts = report(log, page)
        where = f"--{'schema' if settings.catalog_schema else 'warehouse'} {shlex.quote(log.warehouse.name)}"
        after = [f"The report is in {page}", "Try next:", f'  upturn sql "{_NEXT_QUERY}" {where}']
        print_summary(facts, [*map(str, log.stages), *estimates], after)
        return log.stages

    def ingest(self, *inputs: PathOrUri, restore: bool = False) -> StageRun:
        if not (locations := [fspath(each) for each in inputs]):
            raise UpturnError("Name at least one input to ingest.")
        with writing(self.settings, locations, create=True) as log:
            return ingest(log, locations, self.settings, restore=restore)

    def label(self) -> StageRun:
        voters = Voters.resolve(self.settings.sentiment, self.settings.transitions.rule)
        with writing(self.settings) as log:
            check_model_loads(log, voters)
            return label(log, voters)

    def transitions(self) -> StageRun:
        with writing(self.settings) as log:
            return transitions(log, self.settings)

    def review(self, file: PathOrUri, *, llm: bool = False) -> StageRun:
        endpoint = Endpoint.resolve(self.settings.llm) if llm else None
        if endpoint:
            endpoint.required_price()
        with writing(self.settings) if llm else reading(self.settings) as log:
            return review(log, fspath(file), self.settings, endpoint)

    def load_review(self, file: PathOrUri, *, reviewer: str | None = None) -> StageRun:
        """It also applies the verdicts, and prints what they say of the corpus."""
        with writing(self.settings) as log:
            require_exchanges(log)
            run = load_review(log, fspath(file), reviewer, self.settings.ingest.encoding)
            self._judge_again(log)
        return run

    def adapt(self) -> StageRun:
        with writing(self.settings) as log:
            run = adapt(log, self.settings)
            self._judge_again(log)
        return run

    def _judge_again(self, log: RunLog) -> None:
        print(transitions(log, last_settings(log, self.settings)))
        if log.warehouse.exists(REVIEWS):
            print(describe_accuracy(review_accuracy(log)))

    def expand(self) -> StageRun:
        plan = Plan.resolve(self.settings, expand=True, rank=False, dry_run=False)
        with writing(self.settings) as log:
            return CommonsenseStages(log, plan).expand()

    def rank(self) -> StageRun:
        plan = Plan.resolve(self.settings, expand=False, rank=True, dry_run=False)
        with writing(self.settings) as log:
            return CommonsenseStages(log, plan).rank()

    def estimate(self, *, expand: bool = True, rank: bool = True) -> str:
        """`--dry-run`: the requests, tokens, cost and time that those stages would take."""
        plan = Plan.resolve(self.settings, expand=expand, rank=rank, dry_run=True)
        with opened(self.settings) as warehouse:
            return "\n".join(CommonsenseStages(RunLog(warehouse), plan).dry_run(expand=expand, rank=rank))

    def export(self, destination: PathOrUri) -> StageRun:
        with reading(self.settings) as log:
            return export(log, fspath(destination), self.settings)

    def report(self) -> str:
        """Returns where the page is."""
        with reading(self.settings) as log:
            report(log, page := self.settings.report or default_report(log.warehouse))
        return page

    def load_evaluation(self, folder: PathOrUri) -> StageRun:
        with writing(self.settings, create=True) as log:
            return load_evaluation(log, Path(folder))

    def forget(self, *, sources: Sequence[str] = (), dialogues: Sequence[str] = ()) -> StageRun:
        if isinstance(sources, str) or isinstance(dialogues, str) or not (sources or dialogues):
            raise UpturnError("Say what to forget: one or more sources (--source) or dialogues (--dialogue).")
        with writing(self.settings) as log:
            return forget(log, sources, dialogues, self.settings)

    def vacuum(self, retain_hours: float = 168) -> StageRun:
        if not 0 <= retain_hours <= MAX_RETAIN_HOURS:
            raise UpturnError(f"The hours to retain must be from 0 to {MAX_RETAIN_HOURS:,}, which is a year.")
        with writing(self.settings) as log:
            return vacuum(log, retain_hours)

    def status(self) -> str:
        with opened(self.settings) as warehouse:
            return status(RunLog(warehouse), self.settings)

    def sql(self, statement: str) -> DataFrame:
        """A Spark DataFrame. Tables, views and functions go by their bare names."""
        with opened(self.settings) as warehouse:
            register_functions(
                warehouse.spark, self.settings.sentiment, [name for name in FUNCTIONS if name in statement.lower()]
            )
            return query(warehouse, statement)

    def register_functions(self) -> None:
        """Add `upturn_sentiment(text)` and `upturn_mask(text)` to the Spark session."""
        with opened(self.settings, create=True) as warehouse:
            register_functions(warehouse.spark, self.settings.sentiment, FUNCTIONS)
