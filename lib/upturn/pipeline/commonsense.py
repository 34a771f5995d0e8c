"""The expand and rank stages: turns to `expansions`, and those to `rankings` and the paper's results."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from upturn.commonsense import expansion, metrics, ranking, selection
from upturn.commonsense.local_models import LocalModels
from upturn.commonsense.prompting import RELATIONS, Prompts
from upturn.commonsense.replies import expand_task, rank_task
from upturn.config import Settings
from upturn.errors import UpturnError
from upturn.llm.endpoint import Endpoint
from upturn.llm.spark.asking import Asker, answers
from upturn.pipeline.judging import with_expected_rise
from upturn.pipeline.label import Voters, label_texts, require_turns
from upturn.pipeline.steps import Steps, adopt_former_keys
from upturn.pipeline.transitions import require_current_corpus
from upturn.progress import note, working
from upturn.spark.rows import content_key, materialised
from upturn.warehouse import tables
from upturn.warehouse.runs import RunLog, StageRun
from upturn.warehouse.store import Warehouse

_TURN_AND_WRITER = ["dialogue_id", "turn_index", "model", "mode"]


@dataclass(frozen=True)
class Plan:
    """What the stages need, resolved before Spark starts, so that a mistake costs neither time nor money."""

    settings: Settings
    prompts: Prompts
    endpoint: Endpoint | None
    voters: Voters | None
    comet: LocalModels | None
    accent: LocalModels | None

    @classmethod
    def resolve(cls, settings: Settings, *, expand: bool, rank: bool, dry_run: bool) -> "Plan":
        chosen = settings.commonsense
        prompts = Prompts.load(chosen.prompts)
        endpoint = Endpoint.resolve(settings.llm) if expand or chosen.ranker == "llm" else None
        if endpoint and not dry_run:
            endpoint.required_price()
        # A model's replies come with no label of their own.
        sentiment = settings.sentiment
        voting = sentiment.model_copy(update={"vote": "agree"}) if sentiment.vote == "given" else sentiment
        return cls(
            settings,
            prompts,
            endpoint,
            Voters.resolve(voting, settings.transitions.rule) if expand else None,
            LocalModels.resolve(settings, prompts, accent=False) if expand and chosen.mode == "one_shot" else None,
            LocalModels.resolve(settings, prompts, accent=True) if rank and chosen.ranker == "accent" else None,
        )


class CommonsenseStages:
    def __init__(self, log: RunLog, plan: Plan) -> None:
        self._log, self._warehouse, self._plan = log, log.warehouse, plan
        self._chosen = plan.settings.commonsense

    @cached_property
    def asker(self) -> Asker:
        assert self._plan.endpoint is not None
        return Asker(self._log, self._plan.endpoint)

    @property
    def _recorded(self) -> dict[str, Any]:
        # extra_body is free-form, and so could hold a secret.
        return {
            "llm": self._plan.settings.llm.model_dump(exclude={"extra_body"}),
            "commonsense": self._chosen.model_dump(),
        }

    def expand(self) -> StageRun:
        warehouse, task = self._warehouse, expand_task(self._chosen)
        with self._log.stage("expand", self._recorded, reads=[tables.TURNS], writes=[tables.EXPANSIONS]) as run:
            requests = self._expand_requests(dry_run=False).transform(materialised)
            self.asker.ask(requests, task, run)
            written = expansion.expansions(requests, answers(warehouse), self.asker.endpoint.model, self._chosen.mode)
            assert self._plan.voters is not None
            labelled, _ = label_texts(warehouse, written.withColumn("text", F.col("response")), self._plan.voters)
            labelled = self._with_expected_rise(labelled)
            with working("Writing expansions"):
                stored = warehouse.read(tables.EXPANSIONS)
                new = labelled.select(stored.columns)
                warehouse.replace(tables.EXPANSIONS, stored.join(new, _TURN_AND_WRITER, "left_anti").unionByName(new))
                write_results(warehouse)
            run.counts["expansions"] = warehouse.read(tables.EXPANSIONS).count()
        return run

    def rank(self) -> StageRun:
        warehouse = self._warehouse
        with self._log.stage("rank", self._recorded, reads=[tables.EXPANSIONS], writes=[tables.RANKINGS]) as run:
            expansions = self._stored_expansions()
            if self._plan.accent:
                ranker, failed = "accent", warehouse.read(tables.RANKING_FAILURES).limit(0)
                keyed = _with_input(expansions, F.struct("context", "response"))
                self._compute_outputs(keyed, self._plan.accent, "ACCENT")
                scored = self._with_outputs(keyed, self._plan.accent)
                ranked = ranking.accent_rankings(scored, self._chosen.seed)
            else:
                requests = self._rank_requests(expansions).transform(materialised)
                self.asker.ask(requests, rank_task(self._chosen), run)
                ranker, ranked = self.asker.endpoint.model, ranking.llm_rankings(requests, answers(warehouse))
                errors = warehouse.read(tables.LLM_CALLS).groupBy("request_key").agg(F.max("error").alias("error"))
                unanswered = requests.join(answers(warehouse), "request_key", "left_anti")
                failed = unanswered.join(errors, "request_key", "inner")
            with working("Writing rankings"):
                for table, rows in ((tables.RANKINGS, ranked), (tables.RANKING_FAILURES, failed)):
                    others = warehouse.read(table).where(F.col("ranker") != ranker)
                    warehouse.replace(
                        table, others.union(rows.withColumn("ranker", F.lit(ranker)).select(others.columns))
                    )
                _write_metrics(warehouse)
            run.counts["rankings"] = warehouse.read(tables.RANKINGS).where(F.col("ranker") == ranker).count()
        return run

    def dry_run(self, *, expand: bool, rank: bool) -> list[str]:
        """What the stages would send and spend. Nothing is called, and no table changes."""
        if not expand and self._plan.accent:
            return ["rank: ACCENT runs locally, and sends no requests"]
        asker, estimates = self.asker, []
        expansions = self._warehouse.read(tables.EXPANSIONS) if expand else self._stored_expansions()
        if expand:
            requests = self._expand_requests(dry_run=True).transform(materialised)
            estimates.append(asker.estimate(requests, expand_task(self._chosen)))
            unanswered = requests.join(answers(self._warehouse), "request_key", "left_anti")
            future = expansion.stand_ins(unanswered, asker.endpoint.model, self._chosen.mode)
            expansions = expansions.unionByName(future, allowMissingColumns=True)
        if rank and not self._plan.accent:
            estimates.append(asker.estimate(self._rank_requests(expansions), rank_task(self._chosen)))
        return [estimate.describe(asker.endpoint, asker.concurrency) for estimate in estimates]

    def _with_expected_rise(self, expansions: DataFrame) -> DataFrame:
        settings = self._plan.settings
        if settings.transitions.rule != "judged":
            return expansions.withColumn("expected_rise", F.lit(None))
        return with_expected_rise(self._warehouse, materialised(expansions), settings.sentiment)

    def _stored_expansions(self) -> DataFrame:
        if not self._warehouse.exists(tables.EXPANSIONS):
            raise UpturnError(f"{self._warehouse.name} has no expansions. Run `upturn expand` first.")
        return self._warehouse.read(tables.EXPANSIONS)

    def _rank_requests(self, expansions: DataFrame) -> DataFrame:
        endpoint, task = self.asker.endpoint, rank_task(self._chosen)
        return ranking.rank_requests(expansions, self._plan.prompts, self._chosen.seed, endpoint, task)

    def _expand_requests(self, dry_run: bool) -> DataFrame:
        require_turns(self._warehouse)
        turns = self._warehouse.read(tables.TURNS)
        contexts = expansion.masked(selection.contexts(turns, self._windows(turns, dry_run), self._chosen))
        contexts = contexts.transform(materialised)
        if contexts.isEmpty():
            note("No dialogue qualifies for expansion. See commonsense.select and commonsense.min_turns.")
        examples = F.lit(None).cast("string")
        if self._plan.comet:
            head = F.struct(F.element_at("context", -1)["text"].alias("head"))
            keyed = _with_input(contexts, head)
            if not dry_run:
                self._compute_outputs(keyed, self._plan.comet, "COMET")
            contexts = self._with_outputs(keyed, self._plan.comet)
            examples = F.coalesce("output", F.lit(json.dumps(dict.fromkeys(RELATIONS, "a few words of inference"))))
        contexts = contexts.withColumn("examples", examples).drop("output")
        return expansion.expand_requests(contexts, self._plan.prompts, self.asker.endpoint, expand_task(self._chosen))

    def _windows(self, turns: DataFrame, dry_run: bool) -> DataFrame:
        warehouse, chosen = self._warehouse, self._chosen
        if chosen.select == "all":
            return selection.opening_windows(turns)
        if chosen.select == "pt":
            require_current_corpus(self._log)
            return selection.pt_windows(warehouse.read(tables.PT_DIALOGUES), chosen)
        sample = warehouse.read(tables.SELECTED_DIALOGUES).where(F.col("sample") == selection.sample_name(chosen))
        added = selection.top_up_sample(turns, sample, chosen).transform(materialised)
        sample = sample.unionByName(added).transform(materialised)
        if not dry_run and not added.isEmpty():
            warehouse.append(tables.SELECTED_DIALOGUES, added)
        return selection.sample_windows(sample, chosen)

    def _compute_outputs(self, keyed: DataFrame, models: LocalModels, title: str) -> None:
        adopt_former_keys(self._warehouse, tables.MODEL_OUTPUTS, models.key, models.former_keys)
        distinct = keyed.groupBy("text_key", "input").agg(F.min("dialogue_id").alias("subject"))
        missing = distinct.join(self._outputs(models), "text_key", "left_anti")
        steps = Steps(f"Running {title}", 8, self._plan.settings.sentiment.commit_seconds)
        steps.fill(self._warehouse, tables.MODEL_OUTPUTS, missing, models.compute)

    def _with_outputs(self, keyed: DataFrame, models: LocalModels) -> DataFrame:
        """`output` is null where it has not been computed."""
        return keyed.join(self._outputs(models), "text_key", "left").drop("input", "text_key")

    def _outputs(self, models: LocalModels) -> DataFrame:
        outputs = self._warehouse.read(tables.MODEL_OUTPUTS).where(
            F.col("model_key").isin(models.key, *models.former_keys)
        )
        return outputs.groupBy("text_key").agg(F.min("output").alias("output"))


def _with_input(rows: DataFrame, given: Column) -> DataFrame:
    return rows.withColumn("input", F.to_json(given)).withColumn("text_key", content_key(F.col("input")))


def write_results(warehouse: Warehouse) -> None:
    """Bring all that is made from `expansions` into line with it."""
    expansions = warehouse.read(tables.EXPANSIONS)
    warehouse.replace(tables.EXPANSION_LENGTHS, expansion.lengths(expansions))
    if warehouse.exists(tables.RANKINGS):
        for table in (tables.RANKINGS, tables.RANKING_FAILURES):
            warehouse.replace(table, warehouse.read(table).join(expansions, "expansion_key", "left_semi"))
        _write_metrics(warehouse)


def _write_metrics(warehouse: Warehouse) -> None:
    rankings = warehouse.read(tables.RANKINGS)
    warehouse.replace(
        tables.RANKING_METRICS, metrics.ranking_metrics(rankings, warehouse.read(tables.RANKING_FAILURES))
    )
    warehouse.replace(tables.RANKING_CONFUSION, metrics.confusion(rankings))
