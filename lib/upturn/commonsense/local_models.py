"""The thin UDF that joins COMET and ACCENT to Spark."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from upturn.commonsense.prompting import Prompts
from upturn.config import Settings
from upturn.machine import Share
from upturn.models.hub import ModelKey, model_folder
from upturn.spark.rows import map_rows
from upturn.spark.shipping import ship, shipped
from upturn.spark.workers import worker_model

_INPUTS_AT_ONCE = 32


@dataclass(frozen=True)
class LocalModels:
    """COMET alone, which gives examples for a turn; or with an extractor and an embedder, ACCENT."""

    folders: tuple[Path, ...]
    prompts: Prompts
    beams: int
    device: str
    key: str
    former_keys: tuple[str, ...]

    @classmethod
    def resolve(cls, settings: Settings, prompts: Prompts, *, accent: bool) -> "LocalModels":
        chosen = settings.commonsense
        names = [chosen.comet_model, *([chosen.accent_extractor, chosen.accent_embedder] if accent else [])]
        folders = tuple(map(model_folder, names))
        keys = ModelKey.of(folders, prompts.accent if accent else prompts.accent["comet"], chosen.beams)
        return cls(folders, prompts, chosen.beams, settings.sentiment.device, *keys)

    def compute(self, inputs: DataFrame) -> DataFrame:
        """(text_key, input, subject) to rows of `model_outputs`. Inputs and outputs are JSON."""
        sent = replace(self, folders=tuple(ship(inputs.sparkSession, folder) for folder in self.folders))
        rows = inputs.select("text_key", "subject", "input")
        outputs = map_rows(rows, sent._run, "text_key string, subject string, output string")
        return outputs.withColumn("model_key", F.lit(self.key))

    def _run(self, rows: Iterator[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
        while chunk := list(islice(rows, _INPUTS_AT_ONCE)):
            from upturn.commonsense.accent import accent_scores, comet_examples

            comet, *others = worker_model(self.key, self._load)
            inputs = [json.loads(text) for _, _, text in chunk]
            if others:
                pairs = [(item["context"], item["response"]) for item in inputs]
                outputs: list[Any] = accent_scores(others[0], comet, others[1], self.prompts, pairs)
            else:
                outputs = comet_examples(comet, self.prompts, [item["head"] for item in inputs])
            yield from (
                (key, subject, json.dumps(output)) for (key, subject, _), output in zip(chunk, outputs, strict=True)
            )

    def _load(self, share: Share) -> list[Any]:
        from upturn.commonsense.accent import Embedder, Seq2Seq
        from upturn.models.devices import claim_device

        folders, device = list(map(shipped, self.folders)), claim_device(self.device, share)
        return [
            *(Seq2Seq(folder, device, self.beams) for folder in folders[:2]),
            *(Embedder(f, device) for f in folders[2:]),
        ]
