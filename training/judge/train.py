"""Rebuild the bundled judge and reply scorer: `python training/judge/train.py DATA_FOLDER`."""

import sys
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import nn
from torch.nn import functional as F

import exchanges
from upturn.config import Sentiment
from upturn.exchanges.features import MEANING, MOOD, MOOD_COLUMNS, WIDTH, surface
from upturn.exchanges.judge import ENCODER, HEADS, RISE, log_steps
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import READOUT_FILE, resolve_model
from upturn.sentiment.pretrained import load_pretrained

DEPTH, HIDDEN, FOLDS = 8, 64, 4
EPOCHS, BATCH, RATE, DECAY, DROPOUT = 24, 128, 2e-3, 2.0, 0.3
# Model-written dialogues are plainer than real ones. At full weight they made the judge worse on real talk.
WRITTEN_WEIGHT = 0.3
# How much of the classifier's own step goes into the judge. It costs a little on tweets, and gains on other talk.
STEP = 0.15
# The probabilities and the surface features are small numbers, which weight decay would drown.
GAIN = 2.0


def read_turns(texts):
    """For each text: what the readout sees, the classifier's probabilities, and the surface features."""
    classifier = load_pretrained(resolve_model(Sentiment()), Sentiment(), torch.device("cpu"))
    classifier.model.readout = nn.Identity()
    classifier.model.readout.depth = DEPTH
    words = [split_turn(text)[1] for text in texts]
    scores = classifier.predict(words) * np.array([[bool(each)] for each in words], np.float32)
    return scores[:, 3:], scores[:, :3], np.stack(list(map(surface, texts)))


class Head(nn.Module):
    def __init__(self, inputs, outputs, kinds):
        super().__init__()
        self.hidden, self.out, self.direct = (
            nn.Linear(inputs, HIDDEN),
            nn.Linear(HIDDEN, outputs),
            nn.Linear(inputs, outputs),
        )
        # Each further source of labels has its own standard, which these take up. They are not shipped.
        self.shift = nn.Linear(kinds, HIDDEN + outputs, bias=False)

    def forward(self, rows, kinds):
        inner, outer = self.shift(4 * kinds).split([HIDDEN, self.out.out_features], 1)
        return self.out(F.dropout((self.hidden(rows) + inner).relu(), 0.2, self.training)) + self.direct(rows) + outer


class Model(nn.Module):
    def __init__(self, data):
        super().__init__()
        self.data, kinds = data, data.kinds.shape[1]
        self.project = nn.Linear(data.read.shape[1], MOOD, bias=False)
        self.heads = nn.ModuleDict(
            {
                "judge": Head(2 * len(MOOD_COLUMNS), 3, kinds),
                "start": Head(WIDTH, 2, kinds),
                "scorer": Head(2 * WIDTH, 2, kinds),
            }
        )

    def forward(self, rows):
        data, turns, kinds = self.data, self.data.turns[rows].T.flatten(), self.data.kinds[rows]
        mood = self.project(F.dropout(data.read[turns], DROPOUT, self.training))
        features = torch.cat([GAIN * data.probabilities[turns], mood, data.meaning[turns], data.surface[turns]], 1)
        before, reply, after = features.chunk(3)
        judge = self.heads["judge"](torch.cat([before[:, MOOD_COLUMNS], after[:, MOOD_COLUMNS]], 1), kinds)
        # A reply says little of what follows it, so these heads would soon learn their examples by heart.
        before, reply = (F.dropout(part, 0.5, self.training) for part in (before, reply))
        start = self.heads["start"](before, kinds)
        # The scorer learns only what the starting mood leaves unexplained.
        return judge, start, start.detach() + self.heads["scorer"](torch.cat([before, reply], 1), kinds)


class Data:
    def __init__(self, rows, is_standard):
        texts = sorted({text for row in rows for text in row[2:5]})
        places = {text: place for place, text in enumerate(texts)}
        self.turns = torch.tensor([[places[text] for text in row[2:5]] for row in rows])
        read, self.probabilities, self.surface = map(torch.from_numpy, read_turns(texts))
        has_words = self.probabilities.any(1)
        self.mean, self.scale = read[has_words].mean(0), read[has_words].std(0)
        self.read = (read - self.mean) / self.scale * has_words[:, None]
        # What a text is about: the main axes of the middle layer's mean.
        middle = self.read[:, self.read.shape[1] // 2 :]
        variances, axes = (part[..., -MEANING:] for part in torch.linalg.eigh(middle.T @ middle / len(middle)))
        self.axes = F.pad(axes.T, (middle.shape[1], 0)) / variances.mean().sqrt() / 2
        self.meaning = self.read @ self.axes.T

        names = np.array([row.kind for row in rows])
        self.kinds = torch.tensor(np.stack([(names == name) & ~is_standard for name in np.unique(names)], 1)).float()
        self.weights = torch.tensor([WRITTEN_WEIGHT if row.kind.startswith("written") else 1.0 for row in rows])
        labels = torch.tensor([float(row.label) for row in rows])
        rose = torch.where(labels == 0.5, 0.55, (labels >= 1).float())
        self.targets = torch.stack([(labels < 0).float(), (labels >= 0).float() - rose, rose], 1)


def fit(data, rows):
    model = Model(data)
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, EPOCHS * -(-len(rows) // BATCH))
    for _ in range(EPOCHS):
        for batch in rows[torch.randperm(len(rows))].split(BATCH):
            judge, *others = model(batch)
            targets = data.targets[batch]
            rose = torch.stack([1 - targets[:, RISE], targets[:, RISE]], 1)
            loss = F.cross_entropy(judge, targets, reduction="none") + data.weights[batch] * sum(
                F.cross_entropy(each, rose, reduction="none") for each in others
            )
            (loss * data.weights[batch]).mean().backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    return model.eval()


@torch.no_grad()
def predict(model, rows):
    """The judge's logits, and the scorer's log odds."""
    judge, _, scorer = model(rows)
    before, _, after = model.data.probabilities[model.data.turns[rows].T].numpy()
    return torch.cat([judge + STEP * torch.from_numpy(log_steps(before, after)), scorer.diff()], 1)


def calibrate(logits, targets):
    """A scale, and a shift for each outcome, that fit predictions made without their own labels."""
    scale, shift = torch.ones((), requires_grad=True), torch.zeros(3, requires_grad=True)
    optimiser = torch.optim.LBFGS([scale, shift], line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        (value := F.cross_entropy(scale * logits + shift, targets)).backward()
        return value

    optimiser.step(loss)
    return scale.item(), shift.detach()


def save(model, scale, shift):
    data, weights = (
        model.data,
        {name: value.clone() for name, value in model.heads.state_dict().items() if "shift" not in name},
    )
    for name, value in weights.items():
        if name.endswith(("hidden.weight", "direct.weight")):
            value.view(len(value), -1, len(MOOD_COLUMNS) if name.startswith("judge") else WIDTH)[..., :3] *= GAIN
        if name.startswith(("judge.out", "judge.direct")):
            value *= scale
    weights["judge.out.bias"] += shift
    weights["judge.step"] = torch.tensor([STEP * scale])
    save_file({name: value.numpy() for name, value in weights.items()}, HEADS)
    readout = torch.cat([model.project.weight.detach(), data.axes]) / data.scale
    ENCODER.mkdir(exist_ok=True)
    save_file(
        {"weight": readout.numpy(), "bias": -(readout @ data.mean).numpy()},
        ENCODER / READOUT_FILE,
        {"depth": str(DEPTH)},
    )


def main(folder):
    torch.manual_seed(0)
    splits = exchanges.load(folder)
    rows = splits["train"] + splits["validation"]
    is_standard = np.array([row.is_standard for row in rows])
    data, folds = (
        Data(rows, is_standard),
        np.array([zlib.crc32(f"{row.kind} {row.group}".encode()) % FOLDS for row in rows]),
    )
    held_out = torch.zeros(len(rows), 4)
    for fold in range(FOLDS):
        kept, left = (torch.from_numpy(np.flatnonzero(side)) for side in (folds != fold, folds == fold))
        held_out[left] = predict(fit(data, kept), left)
    scale, shift = calibrate(held_out[is_standard, :3], data.targets[is_standard])
    p_rise = (scale * held_out[:, :3] + shift).softmax(1)[:, RISE].numpy()
    for kind in ("casual", "support"):
        chosen = is_standard & np.array([row.kind == kind for row in rows])
        rose, p = data.targets[chosen, RISE].numpy() == 1, p_rise[chosen]
        print(
            f"{kind}, cross-validated on {len(p):,}: average precision {average_precision_score(rose, p):.3f}, "
            f"scorer's AUC {roc_auc_score(rose, held_out[chosen, 3]):.3f}"
        )
        for threshold in (0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7):
            print(
                f"  from {threshold}: precision {rose[p >= threshold].mean():.2f}, recall "
                f"{(p >= threshold)[rose].mean():.2f}"
            )
    save(fit(data, torch.arange(len(rows))), scale, shift)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
