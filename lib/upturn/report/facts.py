"""What the summary and the report show. Each part is a few rows, whatever the size of the corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from upturn.exchanges.rates import FEWEST_TO_RANK
from upturn.exchanges.sampling import Accuracy
from upturn.report import questions
from upturn.spark.concurrency import at_once
from upturn.text.names import mask_people, speaker_names
from upturn.text.tidying import tidy

Rows = list[dict[str, Any]]

ROLE_NAMES = {"user": "users", None: "equals", "assistant": "assistants"}
_SHOWN_CHARS = 400


@dataclass(frozen=True)
class Facts:
    parts: dict[str, Rows]
    accuracy: Accuracy | None

    @classmethod
    def gather(
        cls, query: Callable[[str], DataFrame], has_table: Callable[[str], bool], accuracy: Accuracy | None
    ) -> "Facts":
        asked = {name: query(statement) for name, (table, statement) in questions.PARTS.items() if has_table(table)}
        answers = at_once(asked["funnel"].sparkSession, *(rows.collect for rows in asked.values()))
        parts: dict[str, Rows] = {name: [] for name in questions.PARTS}
        parts |= {name: [row.asDict(recursive=True) for row in rows] for name, rows in zip(asked, answers, strict=True)}
        for example in parts["examples"]:
            known = speaker_names((each["speaker"], each["role"]) for each in example.pop("speakers"))
            for part, role in (
                ("before", example["role"]),
                ("reply", example["reply_role"]),
                ("after", example["role"]),
            ):
                example[part] = mask_people(tidy(example.pop(f"{part}_text"), is_helper=role == "assistant"), known)[
                    :_SHOWN_CHARS
                ]
        for row in parts["groups"]:
            row["value"] = mask_people(row["value"])[:60] if row["name"] else row["value"]
        return cls(parts, accuracy)

    @property
    def funnel(self) -> list[tuple[str, int, str]]:
        """Each step's name, its count, and its share of an earlier step."""
        dialogues = {row["corpus"]: row["dialogues"] for row in self.parts["statistics"]}
        turns = {row["label_source"]: row["turns"] for row in self.parts["funnel"]}
        total, possible = sum(turns.values()), sum(row["dialogues"] for row in self.parts["endings"])
        voted = {"labelled": sum(row["labelled"] for row in self.parts["funnel"])}
        voted |= {name: turns.get(name, 0) for name in ("disagreed", "unsure")}
        return [
            ("dialogues", dialogues.get("all", 0), ""),
            ("turns", total, ""),
            *((name, count, f"{count / max(total, 1):.0%} of turns") for name, count in voted.items()),
            *[("with an exchange", possible, f"{possible / max(dialogues.get('all', 0), 1):.0%} of dialogues")]
            * bool(possible),
            (
                "PT dialogues",
                dialogues.get("pt", 0),
                f"{dialogues.get('pt', 0) / possible:.0%} of those" if possible else "",
            ),
        ]

    @property
    def endings(self) -> dict[str, int]:
        """Conversations, by the last change in a mood: `rise`, `fall`, or `flat` for none."""
        return {"rise": 0, "fall": 0, "flat": 0} | {
            row["ending"]: row["conversations"] for row in self.parts["endings"] if row["ending"]
        }

    @property
    def roles(self) -> list[str | None]:
        return [role for role in ROLE_NAMES if any(cell["role"] == role for cell in self.parts["matrix"])]

    @property
    def rises(self) -> Rows:
        by_lot = (row for row in self.parts["examples"] if row["shelf"] is None)
        return sorted(by_lot, key=lambda row: row["exchange_key"])

    def kinds(self, *verdicts: str) -> Rows:
        """With their examples, those that go with most rises first."""
        chosen = [row for row in self.parts["kinds"] if row["verdict"] in verdicts]
        return [
            row | {"examples": [each for each in self.parts["examples"] if each["shelf"] == row["kind"]]}
            for row in sorted(chosen, key=lambda row: row["fall_rate"] - row["rise_rate"])
        ]

    def groups(self, name: str | None) -> Rows:
        """The weeks in order or, given a name, that kept column's values with the best first. Small ones are not
        ranked.
        """
        rows = [
            row | {"is_small": row["exchanges"] < FEWEST_TO_RANK} for row in self.parts["groups"] if row["name"] == name
        ]
        return sorted(
            rows,
            key=lambda row: (
                (row["is_small"], 0 if row["is_small"] else -row["rises"] / row["exchanges"], row["value"])
                if name
                else (row["value"],)
            ),
        )

    @property
    def kept_columns(self) -> list[str]:
        return sorted({row["name"] for row in self.parts["groups"] if row["name"]})

    def probabilities(self, role: str | None, corpus: str, kind: str) -> dict[tuple[str, str], float | None]:
        cells = (
            cell
            for cell in self.parts["matrix"]
            if (cell["role"], cell["corpus"], cell["kind"]) == (role, corpus, kind)
        )
        return {(cell["from_label"], cell["to_label"]): cell["probability"] for cell in cells}


def describe_accuracy(accuracy: Accuracy | None) -> str:
    if accuracy is None:
        return "To measure how many of these rises are real, run `upturn review FILE`."
    return (
        f"By {accuracy.reviews:,} reviews, the precision of the rises found is {accuracy.precision}, "
        f"and their recall {accuracy.recall}."
    )
