"""What the summary and the report show. Each part is a few rows, whatever the size of the corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from upturn.text.masking import mask

Rows = list[dict[str, Any]]

_PARTS = {
    "funnel": """SELECT label_source, count(*) AS turns, count(label) AS labelled FROM turn_sentiment
                 GROUP BY label_source""",
    "matrix": "SELECT * FROM transition_matrix",
    "statistics": "SELECT * FROM corpus_statistics WHERE source IS NULL",
    "agreement": "SELECT * FROM voter_agreement",
    # Short dialogues read best, and ids are hashes, so this is a fair sample of those.
    "examples": "SELECT * FROM pt_dialogues ORDER BY greatest(size(turns), 4), dialogue_id LIMIT 6",
    "rejects": """SELECT reason, count(*) AS rows, min(location) AS location FROM rejects
                  GROUP BY reason ORDER BY rows DESC LIMIT 20""",
}
_OPTIONAL_PARTS = {
    "ranking": ("ranking_metrics", "SELECT * FROM ranking_metrics"),
    "confusion": ("ranking_confusion", "SELECT * FROM ranking_confusion"),
    "costs": ("llm_calls", "SELECT * FROM cost_by_run ORDER BY started_at DESC LIMIT 20"),
    "chatbot": ("chatbot_scores", "SELECT * FROM chatbot_scores"),
}


@dataclass(frozen=True)
class Facts:
    parts: dict[str, Rows]

    @classmethod
    def gather(cls, query: Callable[[str], DataFrame], has_table: Callable[[str], bool]) -> "Facts":
        statements = _PARTS | {name: sql for name, (table, sql) in _OPTIONAL_PARTS.items() if has_table(table)}
        parts = {
            name: [row.asDict(recursive=True) for row in query(statement).collect()]
            for name, statement in statements.items()
        }
        for dialogue in parts["examples"]:
            # Speakers' names are often handles, so they are shown as letters.
            names = list(dict.fromkeys(turn["speaker"] for turn in dialogue["turns"]))
            for turn in dialogue["turns"]:
                turn |= {"speaker": chr(ord("A") + names.index(turn["speaker"]) % 26), "text": mask(turn["text"])[:400]}
        return cls({name: [] for name in _OPTIONAL_PARTS} | parts)

    @property
    def funnel(self) -> list[tuple[str, int, float | None]]:
        """Each step's name, its count, and its share of the turns or the dialogues."""
        dialogues = {row["corpus"]: row["dialogues"] for row in self.parts["statistics"]}
        turns = {row["label_source"]: row["turns"] for row in self.parts["funnel"]}
        total = sum(turns.values())
        voted = {"labelled": sum(row["labelled"] for row in self.parts["funnel"])}
        voted |= {name: turns.get(name, 0) for name in ("disagreed", "unsure")}
        return [
            ("dialogues", dialogues.get("all", 0), None),
            ("turns", total, None),
            *((name, count, count / max(total, 1)) for name, count in voted.items()),
            ("PT dialogues", dialogues.get("pt", 0), dialogues.get("pt", 0) / dialogues.get("all", 1)),
        ]

    def probabilities(self, corpus: str, kind: str) -> dict[tuple[str, str], float | None]:
        cells = (cell for cell in self.parts["matrix"] if (cell["corpus"], cell["kind"]) == (corpus, kind))
        return {(cell["from_label"], cell["to_label"]): cell["probability"] for cell in cells}


def around_first_rise(turns: Rows) -> Rows:
    rise = next(place for place, turn in enumerate(turns) if turn["brought_rise"])
    return turns[max(rise - 2, 0) : rise + 2]
