"""What training leaves in its output folder: a checkpoint to resume from, and the best model so far."""

import os
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from upturn.chatbot.lora import merged_weights
from upturn.chatbot.models import CHAT_TEMPLATE
from upturn.chatbot.stepper import Stepper
from upturn.chatbot.templates import ChatTemplate
from upturn.errors import UpturnError, first_line

WORK_FOLDER = "training"
# What holds for a checkpoint that does not say.
_IMPLIED_IDENTITY = {"lora_rank": 0, "own_template": False}


@dataclass
class State:
    # All that decides the result, so that a run never continues another's work.
    identity: dict[str, Any]
    step: int = 0
    # Steps, and validation perplexity at each. Step 0 is the base model.
    perplexities: list[tuple[int, float]] = field(default_factory=list)

    @property
    def best(self) -> tuple[int, float] | None:
        return min((pair for pair in self.perplexities if pair[0]), key=lambda pair: pair[1], default=None)

    @property
    def evaluations_since_best(self) -> int:
        return sum(step > self.best[0] for step, _ in self.perplexities) if self.best else 0


def _checkpoint_file(output: Path) -> Path:
    return output / WORK_FOLDER / "checkpoint.pt"


def save_checkpoint(output: Path, state: State, stepper: Stepper) -> None:
    file = _checkpoint_file(output)
    weights = stepper.model.state_dict()
    if state.identity["lora_rank"]:
        weights = {name: weights[name] for name, weight in stepper.model.named_parameters() if weight.requires_grad}
    content = {"state": asdict(state), "model": weights, "optimiser": stepper.optimiser.state_dict()}
    with file.with_suffix(".part").open("wb") as part:
        torch.save(content, part)
        part.flush()
        os.fsync(part.fileno())
    file.with_suffix(".part").replace(file)


def _read(file: Path) -> tuple[State, dict[str, Any]]:
    try:
        content = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
        state = State(**content["state"])
    except Exception as error:
        raise UpturnError(f"Cannot read the checkpoint {file}: {first_line(error)}") from None
    state.identity |= {name: value for name, value in _IMPLIED_IDENTITY.items() if name not in state.identity}
    return state, content


def began_with_eos(output: Path) -> bool:
    """Whether the run in this folder ends each turn in EOS. It then goes on so, whatever template its base has."""
    file = _checkpoint_file(output)
    return file.exists() and not _read(file)[0].identity["own_template"]


def resume(output: Path, identity: dict[str, Any], stepper: Stepper) -> State:
    file = _checkpoint_file(output)
    if not file.exists():
        return State(identity)
    state, content = _read(file)
    for name, value in identity.items():
        if state.identity.get(name) != value:
            raise UpturnError(
                f"{output} holds a checkpoint from other settings: {name} was {state.identity.get(name)}, "
                f"and is now {value}. Change it back, or give another --output."
            )
    stepper.model.load_state_dict(content["model"], strict=not identity["lora_rank"])
    stepper.optimiser.load_state_dict(content["optimiser"])
    return state


def save_model(output: Path, model: Any, tokenizer: Any, template: ChatTemplate | None) -> None:
    """A plain Hugging Face folder, with any adapters merged in. Each file is swapped in whole."""
    staged = output / WORK_FOLDER / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    generation = model.generation_config
    generation.pad_token_id = tokenizer.pad_token_id
    if template:
        stops = generation.eos_token_id if isinstance(generation.eos_token_id, list) else [generation.eos_token_id]
        generation.eos_token_id = sorted({*stops, template.end_of_turn} - {None})
    else:
        tokenizer.chat_template = CHAT_TEMPLATE
        generation.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(staged, state_dict=merged_weights(model), max_shard_size="1000GB")
    tokenizer.save_pretrained(staged)
    for file in sorted(staged.iterdir()):
        file.replace(output / file.name)
    staged.rmdir()


def write_card(output: Path, state: State, total_steps: int) -> None:
    identity = state.identity
    layout = "" if identity["own_template"] else ": each turn ends in EOS"
    use = (
        "It reads a dialogue's turns newest first, to rerank another model's replies by mutual information:\n"
        "`upturn chat MODEL --reverse-model THIS_FOLDER`."
        if identity["reverse"]
        else f"Talk to it with `upturn chat THIS_FOLDER`, or use its chat template{layout}."
    )
    kept = f"The weights are those of step {state.best[0] if state.best else state.step:,}"
    settings = "".join(f"| {name} | {value} |\n" for name, value in identity.items())
    history = "".join(f"| {step:,} | {perplexity:.2f} |\n" for step, perplexity in state.perplexities)
    (output / "README.md").write_text(
        f"---\npipeline_tag: text-generation\n---\n\n# A {'reverse model' if identity['reverse'] else 'chatbot'} "
        f"fine-tuned with upturn\n\n{use}\n\n{kept}, after {state.step:,} of {total_steps:,} planned steps. "
        "The model repeats the faults of its base and of its data, and is no substitute for help from a person.\n\n"
        f"| Setting | Value |\n|---|---|\n{settings}\n| Step | Validation perplexity |\n|---|---|\n{history}",
        encoding="utf-8",
    )
