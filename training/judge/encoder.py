"""Rebuild the default classifier, whose encoder the judge shares: `python training/judge/encoder.py DATA TEACHER`.

It keeps only the base model's first layers. It learns sentiment from people's labels and from a teacher that has every
layer. In a second round it also learns the mood of a conversation's turns, and the mood of the answers that they get.
"""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

# PyTorch builds a kernel for each shape of batch, and by default forgets them before they come round again.
os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "16384"

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional as F
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

import moods
from upturn.config import Sentiment, TrainSentiment
from upturn.exchanges.features import SURFACE, surface
from upturn.labels import LABELS
from upturn.machine import Share
from upturn.sentiment.examples import load_splits
from upturn.sentiment.loading import load_classifier
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import DEFAULT_MODEL, resolve_model
from upturn.sentiment.pretrained import load_tokenizer
from upturn.sentiment.scoring import Scores
from upturn.sentiment.torch_classifier import TorchClassifier

LAYERS, RANK, RATE = 8, 16, 1.5e-3
MAX_TOKENS, BATCH_TOKENS, BATCHES_IN_A_STEP = 56, 1000, 2
# The rest of a SemEval tweet's target is the teacher's.
PEOPLES_SHARE = 0.4
HEAD_LAYERS = ("read.", "direct.", "mixed.")
CODES = sum(map(len, moods.SCALES))


class Texts(NamedTuple):
    words: list[str]
    sentiment: torch.Tensor
    surface: torch.Tensor
    # For the text and then for its answer, each scale's value, one-hot. Zeros where it is not known.
    codes: torch.Tensor


def semeval_texts(examples, teacher):
    words, truth = [each.text for each in examples], torch.tensor([LABELS.index(each.label) for each in examples])
    balanced = F.one_hot(truth) * (len(truth) / len(LABELS) / truth.bincount())
    targets = PEOPLES_SHARE * balanced + (1 - PEOPLES_SHARE) * torch.from_numpy(teacher.predict(words))
    return Texts(words, targets, torch.zeros(len(words), SURFACE), torch.zeros(len(words), 2 * CODES))


def mood_texts(folder, teacher):
    turns = [*moods.tweets(folder), *moods.customers(folder), *moods.written()]
    turns, random = [turn for turn in turns if split_turn(turn.text)[1]], np.random.default_rng(0)
    # MojiTalk's handles were removed, and real tweets begin with one.
    words = [split_turn("@user " * (random.random() < 0.3 and "@" not in turn.text) + turn.text)[1] for turn in turns]
    return Texts(
        words,
        torch.from_numpy(teacher.predict(words)),
        # MojiTalk is all in lower case, so the capitals would tell only where a text is from.
        torch.from_numpy(np.stack([surface(turn.text.lower()) for turn in turns])),
        torch.tensor([moods.one_hot(turn.code) + moods.one_hot(turn.reaction) for turn in turns]),
    )


class Student(nn.Module):
    def __init__(self, base, teachers_adapter):
        super().__init__()
        self.model = AutoModelForSequenceClassification.from_pretrained(
            base, num_labels=len(LABELS), num_hidden_layers=LAYERS, attn_implementation="eager"
        ).eval()
        dense_layers = r".*encoder.*\.(query|key|value|dense)"
        lora = LoraConfig(task_type="SEQ_CLS", r=RANK, lora_alpha=2 * RANK, target_modules=dense_layers)
        self.adapter = get_peft_model(self.model, lora)
        start = load_file(teachers_adapter / "adapter_model.safetensors")
        for name, weight in self.adapter.named_parameters():
            if "lora_" in name and (known := start.get(name.replace(".default", ""))) is not None:
                weight.data[: known.shape[0], : known.shape[1]] = known
        for layer in self.model.bert.encoder.modules():
            if hasattr(layer, "base_layer"):
                layer.cast_input_dtype_enabled = False
                layer.base_layer.bfloat16()
        # Emoji reach only this head, so that the encoder need not guess at them.
        self.read = nn.Linear(2 * self.model.config.hidden_size, 96)
        self.direct = nn.Linear(96 + SURFACE, 2 * CODES)
        self.mixed = nn.Sequential(nn.Linear(96 + SURFACE, 128), nn.GELU(), nn.Linear(128, 2 * CODES))

    def loss(self, ids, sentiment, surfaces, codes):
        with torch.autocast("cpu", torch.bfloat16):
            result = self.model(ids, output_hidden_states=True)
        *_, middle, last = result.hidden_states
        read = self.read(F.dropout(torch.cat([last[:, 0], middle.mean(1)], 1).float(), 0.1))
        seen = torch.cat([read, surfaces], 1)
        sizes = 2 * list(map(len, moods.SCALES))
        scales = zip((self.direct(seen) + self.mixed(seen)).split(sizes, 1), codes.split(sizes, 1), strict=True)
        losses = [F.cross_entropy(*pair, reduction="sum") for pair in [(result.logits.float(), sentiment), *scales]]
        return torch.stack(losses) @ torch.tensor([1, 0.5, 0.5, 1, 0.15, 0.25, 0.5])


def batches(lengths, rows, random):
    """Each holds texts of one length. What is left over is made up from the start, so that shapes are few."""
    found = []
    for length in np.unique(lengths[rows]):
        alike, size = random.permutation(rows[lengths[rows] == length]), BATCH_TOKENS // length
        found += list(np.resize(alike, (round(len(alike) / size), size)))
    return [found[place] for place in random.permutation(len(found))]


def fit(student, classifier, texts, epochs):
    """`epochs` has the rows of each."""
    tokens, random = classifier.tokenize(texts.words), np.random.default_rng(0)
    every_batch = [batch for rows in epochs for batch in batches(tokens.lengths, rows, random)]
    trained = [weight for weight in student.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(trained, RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, 30, len(every_batch) // BATCHES_IN_A_STEP)
    for done, rows in enumerate(every_batch, 1):
        ids = torch.from_numpy(tokens.take(rows).ids).view(len(rows), -1)
        (student.loss(ids, *(part[rows] for part in texts[1:])) / 100).backward()
        if done % BATCHES_IN_A_STEP == 0:
            nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        if done % 200 == 0:
            print(f"{done} of {len(every_batch)} batches", flush=True)


def second_round(student, classifier, semeval, talk):
    """Three passes over the moods, each with a third of SemEval."""
    both = Texts(semeval.words + talk.words, *map(torch.cat, zip(semeval[1:], talk[1:], strict=True)))
    rows, count = np.arange(len(both.words)), len(semeval.words)
    fit(student, classifier, both, [np.concatenate([rows[third:count:3], rows[count:]]) for third in range(3)])


def save(student, teacher_folder):
    taught, config = json.loads((teacher_folder / "adapter_config.json").read_bytes()), student.adapter.peft_config
    for name in ("base_model_name_or_path", "revision"):
        setattr(config["default"], name, taught[name])
    card = (DEFAULT_MODEL / "README.md").read_bytes()
    student.adapter.half().save_pretrained(str(DEFAULT_MODEL), save_embedding_layers=False)
    (DEFAULT_MODEL / "README.md").write_bytes(card)
    head = {name: weight.half() for name, weight in student.state_dict().items() if name.startswith(HEAD_LAYERS)}
    save_file(head, moods.HEAD)
    changes = {"id2label": dict(enumerate(LABELS)), "num_hidden_layers": LAYERS}
    (DEFAULT_MODEL / "labels.json").write_text(json.dumps(changes) + "\n")


def measure(model, splits):
    classifier = load_classifier(resolve_model(settings := Sentiment(model=model, precision="full")), settings, Share())
    validation, test, both = (
        Scores(classifier.predict([each.text for each in part]), np.array([LABELS.index(each.label) for each in part]))
        for part in (splits.validation, splits.test, splits.validation + splits.test)
    )
    print(model, test.class_table(), validation.confidence_table(), f"Both splits: {both.macro_recall:.4f}", sep="\n\n")


def semeval_splits(folder):
    shares = TrainSentiment(validation_share=0.03, test_share=0.04)
    return load_splits(sorted(folder.glob("semeval/*.tsv")), [], shares)


def main(folder, teacher_folder):
    torch.manual_seed(0)
    spec, splits = resolve_model(settings := Sentiment(model=str(teacher_folder))), semeval_splits(folder)
    teacher, student = load_classifier(spec, settings, Share()), Student(*spec.folders)
    tokenizer = load_tokenizer(spec.folders[0], spec.name)
    classifier = TorchClassifier(student.model, tokenizer, LABELS, Sentiment(max_tokens=MAX_TOKENS))
    semeval = semeval_texts(splits.train, teacher)
    fit(student, classifier, semeval, 2 * [np.arange(len(semeval.words))])
    second_round(student, classifier, semeval, mood_texts(folder, teacher))
    save(student, teacher_folder)
    for model in (str(teacher_folder), "default"):
        measure(model, splits)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
