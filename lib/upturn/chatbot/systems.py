"""The prompts of an evaluation, and each system's replies to them."""

import heapq
import json
from pathlib import Path
from typing import NamedTuple

from upturn.chatbot.exports import read_conversations, split_file
from upturn.config import Evaluate, Settings
from upturn.errors import UpturnError, first_line
from upturn.models.hub import model_folder
from upturn.progress import progress
from upturn.text.keys import key_of

HUMAN = "human"


class Prompt(NamedTuple):
    dialogue_id: str
    context: list[str]
    reference: str
    system_message: str = ""


def sample_prompts(data: Path, settings: Evaluate) -> list[Prompt]:
    """A seeded sample of the test split: each dialogue's first turns, and the reply that a person gave."""
    prompts: dict[str, Prompt] = {}
    for conversation in read_conversations(data if data.is_file() else split_file(data, "test")):
        name, turns = conversation.dialogue_id, conversation.turns
        if len(turns) > 1 and not conversation.is_expansion:
            cut = min(settings.context_turns, len(turns) - 1)
            earlier = conversation.messages[: conversation.turn_places[cut]]
            system_message = "\n\n".join(text for role, text in earlier if role == "system")
            prompts.setdefault(name, Prompt(name, turns[:cut], turns[cut], system_message))
    if not prompts:
        raise UpturnError(f"{data} has no test conversation of two turns or more.")
    return heapq.nsmallest(settings.dialogues, prompts.values(), key=lambda p: key_of(settings.seed, p.dialogue_id))


def parse_systems(specs: list[str], prompts: list[Prompt], encoding: str) -> dict[str, list[str] | tuple[str, ...]]:
    """Each system's replies, or the models that will write them. All is checked before any model runs."""
    systems: dict[str, list[str] | tuple[str, ...]] = {HUMAN: [prompt.reference for prompt in prompts]}
    for spec in specs:
        name, _, source = spec.partition("=") if "=" in spec else (Path(spec.split(",")[0]).stem, "", spec)
        if name in systems:
            raise UpturnError(f"Two systems are named {name!r}. Name each with --system NAME=...")
        if Path(source).is_file() or source.endswith((".txt", ".jsonl")):
            systems[name] = _read_replies(Path(source), prompts, encoding)
        else:
            systems[name] = tuple(str(model_folder(model)) for model in source.split(",", 1))
    return systems


def write_replies(name: str, models: tuple[str, ...], prompts: list[Prompt], settings: Settings) -> list[str]:
    from upturn.chatbot.replies import Chatbot

    seeded = settings.replies.model_copy(update={"seed": settings.evaluate.seed})
    chatbot = Chatbot(models[0], models[1] if models[1:] else None, seeded, settings.chatbot.device, settings.export)
    replies = []
    with progress(f"Replies of {name}", len(prompts)) as advance:
        for prompt in prompts:
            chatbot.system_message = prompt.system_message
            replies.append(chatbot.reply(prompt.context))
            advance(1)
    return replies


def _read_replies(file: Path, prompts: list[Prompt], encoding: str) -> list[str]:
    try:
        lines = file.read_text(encoding).removeprefix("\ufeff").removesuffix("\n").split("\n")
        if file.suffix.lower() == ".jsonl":
            by_id = {str(row["dialogue_id"]): row["reply"] or "" for row in map(json.loads, filter(str.strip, lines))}
            return [str(by_id[prompt.dialogue_id]).strip() for prompt in prompts]
    except KeyError as error:
        raise UpturnError(f"{file} needs a `dialogue_id` and `reply` for each prompt, and lacks {error}.") from None
    except (OSError, ValueError, TypeError) as error:
        raise UpturnError(f"Cannot read the replies in {file}: {first_line(error)}") from None
    if len(lines) < len(prompts) or any(map(str.strip, lines[len(prompts) :])):
        raise UpturnError(f"{file} has {len(lines):,} lines, but needs one for each of the {len(prompts):,} prompts.")
    return [line.strip() for line in lines[: len(prompts)]]
