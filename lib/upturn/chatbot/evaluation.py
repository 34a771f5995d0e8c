"""Compare systems on one sample of dialogues: the paper's Table 5 and Figure 6."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from upturn.chatbot import metrics
from upturn.chatbot.models import load_model, load_tokenizer
from upturn.chatbot.systems import Prompt, parse_systems, sample_prompts, write_replies
from upturn.config import Settings
from upturn.exchanges.reader import Reader
from upturn.models.devices import choose_device
from upturn.progress import working
from upturn.sentiment.classify import Labeller

PAPER_METRICS = {"context": "Context", "fluency": "Fluency", "bleu": "BLEU"}
_OTHER_METRICS = {
    "distinct_1": "Distinct-1",
    "distinct_2": "Distinct-2",
    "positive": "Positive",
    "negative": "Negative",
    "expected_rise": "Expected rise",
}


@dataclass(frozen=True)
class Evaluation:
    prompts: list[Prompt]
    replies: pd.DataFrame
    scores: pd.DataFrame
    # The systems whose replies were chosen by the reply scorer.
    reranked: tuple[str, ...] = ()

    def table(self) -> str:
        """In Markdown: mean / median, and the mean's 95% interval."""
        systems = list(self.scores["system"].unique())
        cells = {(row["metric"], row["system"]): _cell(row) for row in self.scores.to_dict("records")}
        lines = [["Metric", *systems], ["---"] * (len(systems) + 1)]
        for metric, title in (PAPER_METRICS | _OTHER_METRICS).items():
            lines.append([title, *(cells.get((metric, system), "-") for system in systems)])
        legend = f"Mean / median [95% interval of the mean], on {len(self.prompts):,} dialogues."
        if self.reranked:
            legend += f" Expected rise also chose the replies of {', '.join(self.reranked)}, and so flatters them."
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{legend}\n"

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, frame in (
            ("prompts", pd.DataFrame(self.prompts)),
            ("replies", self.replies),
            ("scores", self.scores),
        ):
            frame.to_json(folder / f"{name}.jsonl", orient="records", lines=True, force_ascii=False)
        (folder / "table.md").write_text(self.table(), "utf-8")
        figure = Figure(figsize=(12, 3.4), layout="constrained")
        for axes, (metric, title) in zip(figure.subplots(1, 3), PAPER_METRICS.items(), strict=True):
            for system, rows in self.replies.groupby("system", sort=False):
                axes.hist(rows[metric].dropna(), bins=20, range=(0, 1), alpha=0.45, label=system)
            axes.set(title=title, ylabel="replies")
        figure.axes[-1].legend()
        figure.savefig(folder / "histograms.png", dpi=130)


def evaluate(data: Path, specs: list[str], settings: Settings) -> Evaluation:
    prompts = sample_prompts(data, settings.evaluate)
    systems = parse_systems(specs, prompts, settings.ingest.encoding)
    scorer_name = settings.evaluate.scorer
    tokenizer = load_tokenizer(scorer_name)
    labeller = Labeller(settings.sentiment.model_copy(update={"vote": "model"}))

    rows = []
    for name, system in systems.items():
        texts = write_replies(name, system, prompts, settings) if isinstance(system, tuple) else system
        rows += [(name, p.dialogue_id, p.context[-1], text) for p, text in zip(prompts, texts, strict=True)]
    replies = pd.DataFrame(rows, columns=["system", "dialogue_id", "query", "reply"])
    texts = replies["reply"].tolist()
    with working("Scoring the replies"):
        scorer = load_model(scorer_name, choose_device(settings.chatbot.device), torch.float32)
        raw = metrics.raw_scores(
            scorer, tokenizer, replies["query"].tolist(), texts, settings.evaluate.context_per_token
        )
        replies["context"], replies["fluency"] = map(metrics.normalised, raw)
        replies["bleu"] = metrics.bleu(texts, [prompt.reference for prompt in prompts] * len(systems))
        replies["label"] = [verdict["label"] for verdict in labeller.label(texts)]
        replies["expected_rise"] = (
            Reader(settings.sentiment).expected_rise(replies["query"].tolist(), texts).astype(float)
        )
    scores = [
        {"system": name, **row}
        for name, own in replies.groupby("system", sort=False)
        for row in _summarise(own, settings.evaluate.seed)
    ]
    reranked = tuple(
        name for name, system in systems.items() if isinstance(system, tuple) and settings.replies.rise_weight
    )
    return Evaluation(prompts, replies, pd.DataFrame(scores), reranked)


def _summarise(replies: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    columns = {metric: replies[metric].dropna().to_numpy() for metric in (*PAPER_METRICS, "expected_rise")}
    columns |= {label: (replies["label"] == label).to_numpy(float) for label in ("positive", "negative")}
    rows = []
    for metric, values in columns.items():
        if len(values):
            low, high = metrics.bootstrap_interval(values, seed)
            median = np.median(values) if metric in PAPER_METRICS else np.nan
            rows.append(
                {"metric": metric, "n": len(values), "mean": values.mean(), "median": median, "low": low, "high": high}
            )
    # Resampling repeats replies, which would bias distinct-n, so it gets no interval.
    texts = replies["reply"].tolist()
    return rows + [{"metric": f"distinct_{n}", "n": len(texts), "mean": metrics.distinct(texts, n)} for n in (1, 2)]


def _cell(row: dict[Any, Any]) -> str:
    median = "" if np.isnan(row["median"]) else f" / {row['median']:.3f}"
    interval = "" if np.isnan(row["low"]) else f" [{row['low']:.3f}, {row['high']:.3f}]"
    return f"{row['mean']:.3f}{median}{interval}"
