"""What training leaves in its output folder: a checkpoint to resume from, and the best model so far."""

import os
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from upturn.chatbot.models import CHAT_TEMPLATE
from upturn.chatbot.stepper import Stepper
from upturn.errors import UpturnError, first_line

WORK_FOLDER = "training"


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
    content = {"state": asdict(state), "model": stepper.model.state_dict(), "optimiser": stepper.optimiser.state_dict()}
    with file.with_suffix(".part").open("wb") as part:
        torch.save(content, part)
        part.flush()
        os.fsync(part.fileno())
    file.with_suffix(".part").replace(file)


def resume(output: Path, identity: dict[str, Any], stepper: Stepper) -> State:
    file = _checkpoint_file(output)
    if not file.exists():
        return State(identity)
    try:
        content = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
        state = State(**content["state"])
    except Exception as error:
        raise UpturnError(f"Cannot read the checkpoint {file}: {first_line(error)}") from None
    for name, value in identity.items():
        if state.identity.get(name) != value:
            raise UpturnError(
                f"{output} holds a checkpoint from other settings: {name} was {state.identity.get(name)}, "
                f"and is now {value}. Change it back, or give another --output."
            )
    stepper.model.load_state_dict(content["model"])
    stepper.optimiser.load_state_dict(content["optimiser"])
    return state


def save_model(output: Path, model: Any, tokenizer: Any) -> None:
    """A plain Hugging Face folder. Each file is swapped in whole."""
    staged = output / WORK_FOLDER / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    model.save_pretrained(staged, max_shard_size="1000GB")
    tokenizer.save_pretrained(staged)
    for file in sorted(staged.iterdir()):
        file.replace(output / file.name)
    staged.rmdir()


def write_card(output: Path, state: State, total_steps: int) -> None:
    identity = state.identity
    use = (
        "It reads a dialogue's turns newest first, to rerank another model's replies by mutual information:\n"
        "`upturn chat MODEL --reverse-model THIS_FOLDER`."
        if identity["reverse"]
        else "Talk to it with `upturn chat THIS_FOLDER`, or use its chat template: each turn ends in EOS."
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
