"""Rebuild the bundled judge and reply scorer: `python training/judge/train.py DATA_FOLDER`."""

import sys
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import nn
from torch.nn import functional as F

import exchanges
import moods
from upturn.config import Sentiment
from upturn.exchanges.features import MEANING, MOOD, MOOD_COLUMNS, SURFACE, surface
from upturn.exchanges.judge import ENCODER, HEADS, MOOD_SCALES, RISE, log_steps
from upturn.sentiment.model_input import split_turn
from upturn.sentiment.models import READOUT_FILE, resolve_model
from upturn.sentiment.pretrained import load_pretrained

DEPTH, HIDDEN, FOLDS = 7, 64, 4
EPOCHS, BATCH, RATE, DECAY, DROPOUT = 9, 128, 3e-3, 1.5, 0.3
# Model-written dialogues are plainer than real ones. At full weight they made the judge worse on real talk.
STANDARD_WEIGHT, FURTHER_WEIGHT, WRITTEN_WEIGHT = 2.0, 1.0, 0.15
MOODS_WEIGHT = 1.0
# Of the mood numbers, so many are fitted here. The others are the main axes of what the mood head reads.
FITTED = 24
# Each head is mixed with a plain one, which is linear and reads the moods alone. The judge also takes in the
# classifier's own step. Both cost little on tweets, and gain on other talk.
PLAIN_SHARES, STEP = {"judge": 0.3, "start": 0.5, "scorer": 0.5}, 0.25
MOOD_WIDTH = 2 * sum(MOOD_SCALES)
TURN_WIDTH = len(MOOD_COLUMNS) + MOOD_WIDTH


def read_turns(texts):
    """For each text: what the readout sees, the classifier's probabilities, and the surface features."""
    classifier = load_pretrained(resolve_model(Sentiment()), Sentiment(), torch.device("cpu"))
    classifier.model.readout = nn.Identity()
    classifier.model.readout.depth = DEPTH
    words = [split_turn(text)[1] for text in texts]
    scores = classifier.predict(words) * np.array([[bool(each)] for each in words], np.float32)
    return scores[:, 3:], scores[:, :3], np.stack(list(map(surface, texts)))


class Head(nn.Module):
    def __init__(self, turns, outputs, kinds):
        super().__init__()
        self.hidden, self.out = nn.Linear(turns * TURN_WIDTH, HIDDEN), nn.Linear(HIDDEN, outputs)
        self.direct, self.plain = (nn.Linear(turns * width, outputs) for width in (TURN_WIDTH, MOOD_WIDTH))
        # Each further source of labels has its own standard, which these take up. They are not shipped.
        self.shift = nn.Linear(kinds, HIDDEN + 2 * outputs, bias=False)

    def forward(self, turns, kinds, dropout=0.0):
        """Its own logits and the plain ones, along a last axis."""
        inner, outer, plain = self.shift(4 * kinds).split([HIDDEN, *2 * [self.out.out_features]], 1)
        rows = F.dropout(torch.cat(turns, 1), dropout, self.training)
        hidden = F.dropout(F.gelu(self.hidden(rows) + inner, approximate="tanh"), 0.2, self.training)
        plain = plain + self.plain(torch.cat([turn[:, -MOOD_WIDTH:] for turn in turns], 1).detach())
        return torch.stack([self.out(hidden) + self.direct(rows) + outer, plain], 2)

    def mixed(self, share, scale):
        """The weights to ship: the plain head is folded into the direct one."""
        weights = {f"hidden.{name}": value for name, value in self.hidden.state_dict().items()}
        for layer in ("out", "direct"):
            for name, value in getattr(self, layer).state_dict().items():
                weights[f"{layer}.{name}"] = scale * (1 - share) * value
        by_turn = weights["direct.weight"].unflatten(1, (-1, TURN_WIDTH))
        by_turn[..., -MOOD_WIDTH:] += scale * share * self.plain.weight.unflatten(1, (-1, MOOD_WIDTH))
        weights["direct.bias"] += scale * share * self.plain.bias
        return weights


class Model(nn.Module):
    def __init__(self, data):
        super().__init__()
        self.data, kinds = data, data.kinds.shape[1]
        self.project = nn.Linear(data.read.shape[1], FITTED, bias=False)
        # What these kinds of talk add to the mood head's logits.
        self.correct = nn.Linear(len(MOOD_COLUMNS), sum(MOOD_SCALES), bias=False)
        nn.init.zeros_(self.correct.weight)
        self.heads = nn.ModuleDict(
            {"judge": Head(2, 3, kinds), "start": Head(1, 2, kinds), "scorer": Head(2, 2, kinds)}
        )

    def forward(self, rows):
        """The logits of the judge, the start and the scorer, and the loss on the turns' moods."""
        data, turns, kinds = self.data, self.data.turns[rows].T.flatten(), self.data.kinds[rows]
        fitted = self.project(F.dropout(data.read[turns], DROPOUT, self.training))
        own = torch.cat([data.probabilities[turns], fitted, data.mood[turns], data.surface[turns]], 1)
        scales = (data.mood_logits[turns] + self.correct(own)).split(MOOD_SCALES, 1)
        codes = data.codes[turns].split(MOOD_SCALES[:3], 1)
        moods_loss = sum(F.cross_entropy(*pair, reduction="none") for pair in zip(scales, codes, strict=False))
        shares, logits = [3 * scale.softmax(1) for scale in scales], [0.3 * (s - s.mean(1, True)) for s in scales]
        before, reply, after = torch.cat([own, *shares, *logits], 1).chunk(3)

        judge = self.heads["judge"]([before, after], kinds)
        # A reply says little of what follows it, so these heads would soon learn their examples by heart.
        start = self.heads["start"]([before.detach()], kinds, 0.5)
        # The scorer learns only what the starting mood leaves unexplained.
        scorer = start.detach() + self.heads["scorer"]([before.detach(), reply.detach()], kinds, 0.5)
        return judge, start, scorer, moods_loss.view(3, -1)[::2].sum(0)


def main_axes(rows, count):
    variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
    return axes[:, -count:].T, variances[-count:].mean().sqrt()


class Data:
    def __init__(self, folder, rows, is_standard):
        texts = sorted({text for row in rows for text in row[2:5]})
        places = {text: place for place, text in enumerate(texts)}
        self.turns = torch.tensor([[places[text] for text in row[2:5]] for row in rows])
        self.codes = torch.tensor(list(map(moods.one_hot, moods.in_exchanges(folder, texts))))
        read, self.probabilities, self.surface = map(torch.from_numpy, read_turns(texts))
        has_words = self.probabilities.any(1)
        self.mean, self.scale = read[has_words].mean(0), read[has_words].std(0)
        self.read = (read - self.mean) / self.scale * has_words[:, None]
        # What a text is about: the main axes of the middle layer's mean.
        axes, spread = main_axes(middle := self.read[:, self.read.shape[1] // 2 :], MEANING)
        self.meaning_axes = F.pad(axes, (middle.shape[1], 0)) / spread / 2
        self._narrow_mood_head()

        names = np.array([row.kind for row in rows])
        self.kinds = torch.tensor(np.stack([(names == name) & ~is_standard for name in np.unique(names)], 1)).float()
        further = np.where(np.char.startswith(names, "written"), WRITTEN_WEIGHT, FURTHER_WEIGHT)
        self.weights = torch.tensor(np.where(is_standard, STANDARD_WEIGHT, further)).float()
        labels = torch.tensor([float(row.label) for row in rows])
        rose = torch.where(labels == 0.5, 0.55, (labels >= 1).float())
        self.targets = torch.stack([(labels < 0).float(), (labels >= 0).float() - rose, rose], 1)

    def _narrow_mood_head(self):
        """Make the encoder's mood head read a turn's stored numbers, in the order of `MOOD_COLUMNS`."""
        head = {name: weight.float() for name, weight in load_file(moods.HEAD).items()}
        reads = head["read.weight"] * self.scale
        axes, spread = main_axes(self.read @ reads.T, MOOD - FITTED)
        self.mood_axes = axes @ reads / spread / 4
        self.mood, usual = self.read @ self.mood_axes.T, head["read.weight"] @ self.mean + head["read.bias"]
        self.mood_head = {"out.weight": head["mixed.2.weight"], "out.bias": head["mixed.2.bias"]}
        for name, was in (("hidden", "mixed.0"), ("direct", "direct")):
            of_read, of_surface = head[f"{was}.weight"].split([len(usual), SURFACE], 1)
            # It never saw a capital.
            of_surface[:, -2] = 0
            self.mood_head[f"{name}.weight"] = F.pad(
                torch.cat([of_read @ axes.T * spread * 4, of_surface], 1), (3 + FITTED, 0)
            )
            self.mood_head[f"{name}.bias"] = head[f"{was}.bias"] + of_read @ usual

        def dense(name, rows):
            return F.linear(rows, self.mood_head[f"{name}.weight"], self.mood_head[f"{name}.bias"])

        own = F.pad(torch.cat([self.mood, self.surface], 1), (3 + FITTED, 0))
        self.mood_logits = dense("out", F.gelu(dense("hidden", own), approximate="tanh")) + dense("direct", own)


def losses(logits, targets):
    return F.cross_entropy(logits, targets[..., None].expand_as(logits), reduction="none").sum(1)


def fit(data, rows):
    model = Model(data)
    optimiser = torch.optim.AdamW(model.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, EPOCHS * -(-len(rows) // BATCH))
    for _ in range(EPOCHS):
        for batch in rows[torch.randperm(len(rows))].split(BATCH):
            judge, start, scorer, moods_loss = model(batch)
            targets, weights = data.targets[batch], data.weights[batch]
            rose = torch.stack([1 - targets[:, RISE], targets[:, RISE]], 1)
            judging, scoring = losses(judge, targets), losses(start, rose) + losses(scorer, rose)
            ((judging + MOODS_WEIGHT * moods_loss + scoring / weights.clamp(min=1)) * weights).mean().backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    return model.eval()


@torch.no_grad()
def predict(model, rows):
    """The judge's logits, and the scorer's log odds."""
    judge, _, scorer, _ = model(rows)
    judge, scorer = (
        torch.lerp(*judge.unbind(2), PLAIN_SHARES["judge"]),
        torch.lerp(*scorer.unbind(2), PLAIN_SHARES["scorer"]),
    )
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


@torch.no_grad()
def save(model, scale, shift):
    data = model.data
    heads = {
        name: head.mixed(PLAIN_SHARES[name], scale if name == "judge" else 1) for name, head in model.heads.items()
    }
    heads["moods"] = data.mood_head | {"direct.weight": data.mood_head["direct.weight"] + model.correct.weight}
    weights = {f"{head}.{name}": value for head, layers in heads.items() for name, value in layers.items()}
    weights["judge.out.bias"] += shift
    weights["judge.step"] = torch.tensor([STEP * scale])
    save_file({name: value.contiguous().numpy() for name, value in weights.items()}, HEADS)
    readout = torch.cat([model.project.weight, data.mood_axes, data.meaning_axes]) / data.scale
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
        Data(folder, rows, is_standard),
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
