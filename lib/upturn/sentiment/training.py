"""Fine-tune a Hugging Face encoder into a three-class predictor, in full or with LoRA."""

import json
import math
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from upturn.config import Settings, TrainSentiment
from upturn.errors import UpturnError
from upturn.labels import LABELS
from upturn.models.devices import choose_device
from upturn.models.hub import commit_of, loading, model_folder
from upturn.progress import note, progress
from upturn.sentiment.encoder import logits
from upturn.sentiment.examples import Example, Splits, load_splits
from upturn.sentiment.pretrained import load_tokenizer
from upturn.sentiment.scoring import Scores
from upturn.sentiment.tokens import Tokens, batch_spans
from upturn.sentiment.torch_classifier import TorchClassifier

_BERT_LORA_MODULES = ("query", "key", "value", "intermediate.dense")
_LEARNING_RATE = {"lora": 2e-3, "full": 5e-5}


def train_sentiment(files: Sequence[Path], test_files: Sequence[Path], output: Path, settings: Settings) -> str:
    """Train, save the best epoch to `output`, and return its model card."""
    recipe = settings.train_sentiment
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UpturnError(f"{output} already holds files. Give --output a new or empty folder.")
    splits = load_splits(files, test_files, recipe)
    note(_describe(splits))

    torch.manual_seed(recipe.seed)
    base = model_folder(recipe.base_model)
    with loading(recipe.base_model):
        tokenizer = load_tokenizer(base, recipe.base_model)
        model = AutoModelForSequenceClassification.from_pretrained(
            base,
            id2label=dict(enumerate(LABELS)),
            label2id={label: index for index, label in enumerate(LABELS)},
            ignore_mismatched_sizes=True,
            dtype=torch.float32,
        ).to(choose_device(settings.sentiment.device))
        adapter = get_peft_model(model, _lora_config(model, recipe)) if recipe.lora_rank else None
    classifier = TorchClassifier(model, tokenizer, LABELS, settings.sentiment)

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        _fit(classifier, splits, recipe)
        card = _model_card(classifier, splits, recipe)
        staged = Path(scratch) / "model"
        if adapter:
            commit = commit_of(base)
            adapter.peft_config["default"].base_model_name_or_path = recipe.base_model if commit else str(base)
            adapter.peft_config["default"].revision = commit
            adapter.half().save_pretrained(str(staged), save_embedding_layers=False)
            # An adapter has no config of its own in which to name its classes.
            (staged / "labels.json").write_text(json.dumps({"id2label": dict(enumerate(LABELS))}) + "\n")
        else:
            model.save_pretrained(staged)
            tokenizer.save_pretrained(staged)
        (staged / "README.md").write_text(card, encoding="utf-8")
        shutil.copytree(staged, output, dirs_exist_ok=True, copy_function=shutil.move)
    return card


def _lora_config(model: Any, recipe: TrainSentiment) -> LoraConfig:
    has_bert_layers = any(name.endswith("attention.self.query") for name, _ in model.named_modules())
    modules = recipe.lora_modules or (_BERT_LORA_MODULES if has_bert_layers else None)
    return LoraConfig(
        task_type="SEQ_CLS",
        r=recipe.lora_rank,
        lora_alpha=recipe.lora_alpha,
        target_modules=list(modules) if modules else "all-linear",
        # A head can have layers beside `classifier` that the base model lacks, and that start at random.
        modules_to_save=[name for name in ("pre_classifier", "pooler") if hasattr(model, name)],
    )


def _fit(classifier: TorchClassifier, splits: Splits, recipe: TrainSentiment) -> None:
    """Leave the model at the epoch with the best validation macro recall."""
    model = classifier.model
    tokens = classifier.tokenize([example.text for example in splits.train])
    truth = _classes(splits.train)
    steps_per_epoch = math.ceil(len(truth) / recipe.batch_size)
    step = _stepper(classifier, truth, recipe, steps_per_epoch * recipe.epochs)
    random = np.random.default_rng(recipe.seed)
    best_recall, best_weights = -1.0, {}
    for epoch in range(1, recipe.epochs + 1):
        model.train()
        with progress(f"Epoch {epoch} of {recipe.epochs}", len(truth)) as advance:
            for rows in np.array_split(random.permutation(len(truth)), steps_per_epoch):
                rows = rows[np.argsort(tokens.lengths[rows], kind="stable")]
                step(tokens.take(rows), rows)
                advance(len(rows))
        recall = _evaluate(classifier, splits.validation).macro_recall
        note(f"Epoch {epoch}: validation macro recall {recall:.3f}")
        if recall > best_recall:
            best_recall = recall
            best_weights = {name: p.detach().cpu().clone() for name, p in model.named_parameters() if p.requires_grad}
    model.load_state_dict(best_weights, strict=False)


def _stepper(
    classifier: TorchClassifier, truth: Any, recipe: TrainSentiment, steps: int
) -> Callable[[Tokens, Any], None]:
    """A function that takes one optimiser step on a batch, in as many pieces as the token budget asks."""
    model = classifier.model
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    rate = recipe.learning_rate or _LEARNING_RATE["lora" if recipe.lora_rank else "full"]
    optimiser = torch.optim.AdamW(trained, lr=rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, int(steps * recipe.warmup_share), steps)
    targets = torch.from_numpy(truth).to(model.device)
    weights = 1 / targets.bincount() if recipe.balance_classes else torch.ones(len(LABELS), device=model.device)
    half = model.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def step(tokens: Tokens, rows: Any) -> None:
        wanted = targets[rows]
        for start, stop in batch_spans(tokens.lengths, min(classifier.batch_tokens, 8192)):
            with torch.autocast(model.device.type, torch.bfloat16, enabled=half):
                scores = logits(model, tokens.cut(start, stop))
            loss = torch.nn.functional.cross_entropy(scores.float(), wanted[start:stop], weights, reduction="sum")
            (loss / weights[wanted].sum()).backward()
        if not torch.nn.utils.clip_grad_norm_(trained, 1.0).isfinite():
            raise UpturnError("The loss is no longer finite. Lower train_sentiment.learning_rate.")
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()

    return step


def _classes(examples: Sequence[Example]) -> Any:
    return np.array([LABELS.index(example.label) for example in examples])


def _evaluate(classifier: TorchClassifier, examples: Sequence[Example]) -> Scores:
    classifier.model.eval()
    return Scores(classifier.predict([example.text for example in examples]), _classes(examples))


def _describe(splits: Splits) -> str:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in splits.dropped.items() if count) or "none"
    return (
        f"{len(splits.train):,} training, {len(splits.validation):,} validation and {len(splits.test):,} test "
        f"texts. Rows dropped: {dropped}."
    )


def _model_card(classifier: TorchClassifier, splits: Splits, recipe: TrainSentiment) -> str:
    how = f"a LoRA adapter of rank {recipe.lora_rank}" if recipe.lora_rank else "all weights"
    return (
        f"# Sentiment predictor\n\n`{recipe.base_model}`, {how}, the best of {recipe.epochs} epochs.\n"
        f"{_describe(splits)}\n\n"
        f"## Test split\n\n{_evaluate(classifier, splits.test).class_table()}\n\n"
        f"## Confidence, on the validation split\n\n{_evaluate(classifier, splits.validation).confidence_table()}\n"
    )
