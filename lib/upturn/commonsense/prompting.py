"""Prompts from template files. Dialogue text never enters a template: it goes in the user message, as JSON."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from upturn.errors import UpturnError, first_line
from upturn.text.masking import mask

RELATIONS = (
    *("xAttr", "xWant", "xNeed", "xEffect", "xReact", "xIntent"),
    *("oWant", "oReact", "oEffect", "HinderedBy", "isAfter", "HasSubEvent"),
)
BUNDLED = Path(__file__).with_name("prompts")
_MAX_TURN_CHARS = 2000

Context = list[dict[str, str]]


@lru_cache(maxsize=64)
def _template(source: str) -> Template:
    return SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True).from_string(source)


@lru_cache(maxsize=256)
def _definition(source: str, speaker: str, responder: str) -> str:
    return _template(source).render(speaker=speaker, responder=responder)


def shown_context(turns: Sequence[Mapping[str, Any]]) -> Context:
    """Turns as a model may see them: masked, and with numbers for names."""
    names = list(dict.fromkeys(turn["speaker"] for turn in turns))
    return [
        {"speaker": f"User {names.index(turn['speaker']) + 1}", "text": mask(turn["text"])[:_MAX_TURN_CHARS]}
        for turn in turns
    ]


def shuffled_relations(seed: int, context: Context, response: str) -> list[str]:
    """The order in which a ranker sees the definitions. It hangs on the text alone, so cannot tell the answer."""
    return random.Random(json.dumps([seed, [turn["text"] for turn in context], response])).sample(
        RELATIONS, len(RELATIONS)
    )


@dataclass(frozen=True)
class Prompts:
    expand_template: str
    rank_template: str
    definitions: dict[str, str]
    accent: dict[str, Any]

    @classmethod
    def load(cls, folder: Path | None) -> "Prompts":
        """A file in the user's folder takes the place of the bundled one of that name."""
        if folder and not folder.is_dir():
            raise UpturnError(f"commonsense.prompts must be a folder, and {folder} is not one.")

        def read(name: str) -> str:
            return (folder / name if folder and (folder / name).exists() else BUNDLED / name).read_text("utf-8-sig")

        try:
            tables = [yaml.safe_load(read(name)) for name in ("relations.yaml", "accent.yaml")]
            prompts = cls(read("expand.txt"), read("rank.txt"), *tables)
            trial = [{"speaker": "User 1", "text": "hello"}]
            prompts.expand(trial, None)
            prompts.rank(trial, "hi", RELATIONS)
            for relation in RELATIONS:
                prompts.comet("hello", relation)
                prompts.extractor(trial, "hi", relation)
        except (OSError, ValueError, LookupError, TypeError, TemplateError, yaml.YAMLError) as error:
            raise UpturnError(
                f"The prompts in {folder} cannot be used: {type(error).__name__}: {first_line(error)}"
            ) from None
        return prompts

    def expand(self, context: Context, examples: Mapping[str, str] | None) -> tuple[str, str]:
        """The system message and the user message."""
        roles = _roles(context)
        definitions = {name: _definition(self.definitions[name], **roles) for name in RELATIONS}
        system = _template(self.expand_template).render(roles, definitions=definitions, one_shot=examples is not None)
        hints = {} if examples is None else {"examples": {name: examples[name] for name in RELATIONS}}
        return system, json.dumps({"dialogue": context, **hints}, ensure_ascii=False)

    def rank(self, context: Context, response: str, order: Sequence[str]) -> tuple[str, str]:
        roles = _roles(context)
        definitions = [_definition(self.definitions[name], **roles) for name in order]
        system = _template(self.rank_template).render(roles, definitions=definitions)
        return system, json.dumps({"dialogue": context, "reply": mask(response)}, ensure_ascii=False)

    def comet(self, head: str, relation: str) -> str:
        return _template(self.accent["comet"]).render(head=head, relation=relation)

    def extractor(self, context: Context, response: str, relation: str) -> str:
        history = "".join(f"{turn['text']}</UTT>" for turn in context)
        question = self.accent["questions"][relation]
        return _template(self.accent["extractor"]).render(question=question, history=history, response=response)


def _roles(context: Context) -> dict[str, str]:
    """The reply comes from whoever spoke before the last speaker."""
    speaker = context[-1]["speaker"]
    others = (turn["speaker"] for turn in reversed(context) if turn["speaker"] != speaker)
    return {"speaker": speaker, "responder": next(others, "User 2")}
