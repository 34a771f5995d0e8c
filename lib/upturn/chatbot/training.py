"""Fine-tune a causal model on an export, in one process or under torchrun."""

import math
from contextlib import ExitStack
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from torch.utils.tensorboard import SummaryWriter

from upturn.chatbot import checkpoints
from upturn.chatbot.checkpoints import WORK_FOLDER, State
from upturn.chatbot.examples import Examples, Recipe, prepare
from upturn.chatbot.exports import split_file
from upturn.chatbot.lora import add_adapters
from upturn.chatbot.models import load_model, load_tokenizer, max_positions
from upturn.chatbot.packing import step_indices, steps_in_epoch
from upturn.chatbot.ranks import Ranks, joined
from upturn.chatbot.stepper import Stepper
from upturn.chatbot.templates import own_template
from upturn.config import Chatbot
from upturn.errors import UpturnError
from upturn.models.hub import fingerprint, model_folder
from upturn.progress import note, progress

_BASE_MODELS = {False: "microsoft/DialoGPT-large", True: "microsoft/DialoGPT-medium"}
_LOG_STEPS = 10
# The rest may change between a checkpoint and its resumption: the length of the run, and how it is computed.
_FIXED_SETTINGS = {
    *("batch_dialogues", "learning_rate", "warmup_steps", "max_grad_norm", "weight_decay"),
    *("max_length", "loss", "eval_dialogues", "seed", "lora_rank"),
}


def train_chatbot(export: str | Path, output: str | Path, settings: Chatbot, *, reverse: bool = False) -> State | None:
    """Train, or resume. Returns the final state on the first rank, and None on the others."""
    export, output = Path(export), Path(output)
    split_file(export, "train")
    if output.exists() and not (output / WORK_FOLDER).is_dir() and (output.is_file() or any(output.iterdir())):
        raise UpturnError(f"{output} holds files that are not from training. Give --output a new or empty folder.")
    with joined(settings.device) as ranks, ExitStack() as held:
        training = _Training(export, output, settings, reverse, ranks, held)
        training.run()
        return training.state if ranks.is_first else None


def learning_rate(settings: Chatbot, step: int, total: int) -> float:
    """Up for the warm-up, which takes a tenth of the run at most, then straight down."""
    warmup = min(settings.warmup_steps, total // 10)
    return settings.learning_rate * ((step + 1) / warmup if step < warmup else (total - step) / (total - warmup))


def _lack(file: Path, recipe: Recipe) -> str:
    """Why a file gave no examples."""
    if recipe.loss == "assistant":
        return (
            f"no conversation in {file} has a reply with the role `assistant` to a user's message. "
            "Give the messages their roles, or learn every turn with --set chatbot.loss=all."
        )
    needed = "a reply that brought a rise" if recipe.loss == "rise" and not recipe.reverse else "two turns"
    return f"no conversation in {file} has {needed}."


class _Training:
    def __init__(
        self, export: Path, output: Path, settings: Chatbot, reverse: bool, ranks: Ranks, held: ExitStack
    ) -> None:
        self.output, self.settings, self.ranks, self._held = output, settings, ranks, held
        base = settings.base_model or _BASE_MODELS[reverse]
        self.tokenizer = load_tokenizer(base)
        torch.manual_seed(settings.seed)
        model = load_model(base, ranks.device, torch.float32)
        if model.config.is_encoder_decoder:
            raise UpturnError(f"chatbot.base_model must be a causal model, and {base} is an encoder-decoder.")
        model.config.upturn_reverse = reverse
        if settings.lora_rank:
            add_adapters(model, settings.lora_rank, settings.lora_alpha)

        self.template = None if checkpoints.began_with_eos(output) else own_template(self.tokenizer, base)
        recipe = Recipe(min(settings.max_length, max_positions(model)), reverse, settings.loss, self.template)
        cache, validation = output / WORK_FOLDER / "examples", export / "validation.jsonl"
        self.train = prepare(split_file(export, "train"), self.tokenizer, recipe, cache)
        if not len(self.train):
            raise UpturnError(f"There is nothing to train on: {_lack(split_file(export, 'train'), recipe)}")
        self.validation: Examples | None = (
            prepare(validation, self.tokenizer, recipe, cache) if validation.exists() else None
        )
        if self.validation is not None and not len(self.validation):
            self._note(f"There is nothing to validate on: {_lack(validation, recipe)}")
        if ranks.is_first:
            try:
                held.enter_context(FileLock(output / WORK_FOLDER / "lock").acquire(blocking=False))
            except Timeout:
                raise UpturnError(f"Another run is training into {output}.") from None

        self.stepper = Stepper(model, settings, recipe.max_length, ranks)
        data = {"train_data": self.train.key, "validation_data": self.validation.key if self.validation else None}
        identity = {"base_model": base, "reverse": reverse, **settings.model_dump(include=_FIXED_SETTINGS)}
        if settings.lora_rank:
            # The checkpoint leaves out the frozen weights, so they must not change under it.
            identity |= {"lora_alpha": settings.lora_alpha, "base_weights": fingerprint(model_folder(base))[:16]}
        identity |= {"own_template": self.template is not None, **data}
        self.state = checkpoints.resume(output, identity, self.stepper)
        if not ranks.agree(self.state.step):
            raise UpturnError(f"To resume on several nodes, {output} must be a folder that they all share.")
        self.epoch_steps = steps_in_epoch(len(self.train), settings.batch_dialogues)
        self.total = settings.max_steps or settings.epochs * self.epoch_steps
        self._logs = None
        if ranks.is_first:
            self._logs = held.enter_context(
                SummaryWriter(str(output / WORK_FOLDER / "logs"), purge_step=self.state.step + 1)
            )

    def run(self) -> None:
        state, settings = self.state, self.settings
        self._note(f"{len(self.train):,} examples, {self.total:,} steps, {self.ranks.count} x {self.ranks.device.type}")
        if state.step:
            self._note(f"Resuming after step {state.step:,}")
        elif self.validation:
            self._validate()
        else:
            self._note("There is no validation split, so training will not stop early.")

        advance = (
            self._held.enter_context(progress("Training", self.total - state.step)) if self.ranks.is_first else None
        )
        losses = []
        while state.step < self.total and state.evaluations_since_best < settings.patience:
            # With dropout seeded by the step, a resumed run needs no saved generator.
            torch.manual_seed(hash((settings.seed, state.step, self.ranks.rank)) % 2**63)
            indices = step_indices(len(self.train), settings.batch_dialogues, settings.seed, state.step)
            rate = learning_rate(settings, state.step, self.total)
            losses.append(self.stepper.step([self.train[index] for index in indices], rate))
            state.step += 1
            # A small corpus is checked at least once an epoch, unless its epochs are only a few steps long.
            every = min(settings.eval_steps, max(self.epoch_steps, _LOG_STEPS))
            is_milestone = state.step % every == 0 or state.step == self.total
            if is_milestone or state.step % _LOG_STEPS == 0:
                loss = self._finite(float(self.ranks.sum(torch.stack(losses).mean())))
                self._log(loss=loss, learning_rate=rate)
                losses.clear()
            if is_milestone:
                self._save()
            if advance:
                advance(1)

    def _save(self) -> None:
        """The model goes before the checkpoint: a crash between the two only repeats the last steps."""
        state = self.state
        if self.validation:
            self._validate()
        if self.ranks.is_first:
            if not state.evaluations_since_best:
                checkpoints.save_model(self.output, self.stepper.model, self.tokenizer, self.template)
            checkpoints.write_card(self.output, state, self.total)
            checkpoints.save_checkpoint(self.output, state, self.stepper)

    def _validate(self) -> None:
        assert self.validation is not None
        indices = step_indices(len(self.validation), self.settings.eval_dialogues, self.settings.seed, 0)
        loss = self.stepper.summed_loss([self.validation[index] for index in indices])
        perplexity = math.exp(min(self._finite(loss) / self.validation.targets[indices].sum(), 700))
        self.state.perplexities.append((self.state.step, perplexity))
        self._log(validation_perplexity=perplexity)
        self._note(f"Step {self.state.step:,}: validation perplexity {perplexity:.2f}")

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise UpturnError(
                f"The loss was no longer finite by step {self.state.step:,}. Any earlier checkpoint in {self.output} "
                "is untouched. Lower chatbot.learning_rate, and train into a new folder."
            )
        return loss

    def _log(self, **scalars: float) -> None:
        if self._logs:
            for name, value in scalars.items():
                self._logs.add_scalar(name, value, self.state.step)

    def _note(self, message: str) -> None:
        if self.ranks.is_first:
            note(message)
