"""What an LLM is asked to return, and how its replies are read."""

import re
from collections.abc import Callable, Sequence

from upturn.commonsense.prompting import RELATIONS
from upturn.config import Commonsense
from upturn.llm.endpoint import Task, object_schema
from upturn.llm.outcomes import json_in
from upturn.text.cleaning import clean_text

_RANKGPT_STYLE = re.compile(r"\s*\[?\d{1,3}\]?(\s*[>,]\s*\[?\d{1,3}\]?)+\.?\s*")
# A model that echoes a relation's name, or a speaker's, would hand the ranker the answer or the corpus a label.
_ECHO = re.compile(rf"^(?:User \d+:\s*)|[\[(]?\b(?:cs: ?)?(?:{'|'.join(RELATIONS)})\b[\])]?:?", re.IGNORECASE)


def expand_task(settings: Commonsense) -> Task:
    schema = object_schema({name: {"type": "string"} for name in RELATIONS})
    return _task(settings, "expand", read_expansions, schema, typical=330, keyed_limit=1000, keyed_schema=schema)


def rank_task(settings: Commonsense) -> Task:
    ranking = {"type": "array", "items": {"type": "integer", "enum": list(range(1, len(RELATIONS) + 1))}}
    # Azure and Databricks refuse `maxItems`, so it is not sent.
    schema, keyed = (
        object_schema({"ranking": ranking}),
        object_schema({"ranking": ranking | {"maxItems": len(RELATIONS)}}),
    )
    return _task(settings, "rank", read_numbers, schema, typical=30, keyed_limit=120, keyed_schema=keyed)


def _task(
    settings: Commonsense,
    purpose: str,
    check: Callable[[str], object],
    schema: dict[str, object],
    *,
    typical: int,
    keyed_limit: int,
    keyed_schema: dict[str, object],
) -> Task:
    limit = getattr(settings, name := f"{purpose}_max_tokens")
    former = limit if name in settings.model_fields_set else keyed_limit
    return Task(
        purpose, schema, limit, min(typical, limit), check, f"commonsense.{name}", keyed_limit, keyed_schema, former
    )


def read_expansions(reply: str) -> dict[str, str]:
    found = json_in(reply)
    by_name = {str(name).lower(): text for name, text in found.items()} if isinstance(found, dict) else {}
    texts = {name: by_name.get(name.lower()) for name in RELATIONS}
    cleaned = {name: clean_text(_ECHO.sub("", text)) if isinstance(text, str) else "" for name, text in texts.items()}
    if missing := [name for name, text in cleaned.items() if not text]:
        raise ValueError(f"no text for {', '.join(missing)}")
    return cleaned


def read_numbers(reply: str) -> list[int]:
    """The numbers as ranked. Digits in prose do not count: a refusal can hold digits too."""
    items = _ranked_items(reply)
    digits = (str(item).strip("[] ") for item in items) if isinstance(items, list) else ()
    numbers = [int(text) for text in digits if re.fullmatch("[0-9]{1,3}", text)]
    if not any(1 <= number <= len(RELATIONS) for number in numbers):
        raise ValueError("no ranking")
    return numbers


def _ranked_items(reply: str) -> object:
    if _RANKGPT_STYLE.fullmatch(reply):
        return re.findall(r"\d+", reply)
    found = json_in(reply)
    if isinstance(found, dict):
        return found.get("ranking")
    unfenced = reply.strip("` \n").removeprefix("json").lstrip()
    return found if unfenced.startswith("[") and unfenced.endswith("]") else None


def read_ranking(reply: str, shown: Sequence[str]) -> tuple[list[str], bool]:
    """All relations, best first, and whether that took repair."""
    numbers = read_numbers(reply)
    named = [shown[number - 1] for number in numbers if 1 <= number <= len(shown)]
    return list(dict.fromkeys([*named, *shown])), sorted(numbers) != list(range(1, len(shown) + 1))
