"""The judge and the reply scorer: small networks on the features of an exchange. default_judge/ has their card."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from upturn.config import Sentiment
from upturn.exchanges.features import MOOD_COLUMNS, Floats
from upturn.sentiment.models import ModelSpec, resolve_model

DEFAULT_JUDGE = Path(__file__).with_name("default_judge")
ENCODER, HEADS = DEFAULT_JUDGE / "encoder", DEFAULT_JUDGE / "heads.safetensors"
# The order of the judge's outputs.
OUTCOMES = ("fall", "flat", "rise")
FALL, FLAT, RISE = range(3)
# How many values each scale has: how good a turn's mood is, its kind (touched, worried and so on), and how the last
# reply changed it. Then the same three for the answer that the turn is likely to get.
MOOD_SCALES = (9, 13, 4) * 2


class Evidence(NamedTuple):
    """What a head made of some rows: its logits, and the inputs that an adaptation may correct them by."""

    logits: Floats
    inputs: Floats

    def probabilities(self, correction: Floats | None = None) -> Floats:
        logits = self.logits
        if correction is not None:
            logits = logits + self.inputs @ correction.reshape(-1, logits.shape[1])
        return _softmax(logits)


@dataclass(frozen=True)
class Judge:
    weights: Mapping[str, Floats]
    # A hash of the heads and the encoder's readout. An adaptation holds only for the judge that it was fitted to.
    key: str
    # By head, from `upturn adapt`.
    corrections: Mapping[str, Floats] = field(default_factory=dict)

    def adapted(self, corrections: Mapping[str, Floats]) -> "Judge":
        return replace(self, corrections=corrections)

    def change(self, before: Floats, after: Floats) -> Evidence:
        """The reply is not read. Otherwise a kind of reply could be credited with rises that nobody showed."""
        evidence = self._evidence("judge", before, after)
        step = self.weights["judge.step"] * log_steps(before, after)
        return evidence._replace(logits=evidence.logits + step)

    def prospect(self, before: Floats, reply: Floats) -> Evidence:
        """No rise, or a rise: the odds of the starting mood, and what the reply adds to them."""
        lift = self._evidence("scorer", before, reply)
        return lift._replace(logits=lift.logits + self._evidence("start", before).logits)

    def p_outcomes(self, before: Floats, after: Floats) -> Floats:
        return self.change(before, after).probabilities(self.corrections.get("judge"))

    def expected_rise(self, before: Floats, reply: Floats) -> Floats:
        return self.prospect(before, reply).probabilities(self.corrections.get("scorer"))[:, 1]

    def usual_rise(self, before: Floats) -> Floats:
        """The chance of a rise from this starting mood, whatever the reply."""
        return self._evidence("start", before).probabilities()[:, 1]

    def moods(self, turns: Floats) -> Floats:
        """The probabilities on each of `MOOD_SCALES`, and their logits, both scaled as the other heads read them."""
        scales = np.split(self._head("moods", turns[:, MOOD_COLUMNS])[1], np.cumsum(MOOD_SCALES)[:-1], 1)
        logits = [scale - scale.mean(1, keepdims=True) for scale in scales]
        return np.hstack([*(3 * _softmax(scale) for scale in logits), *(0.3 * scale for scale in logits)])

    def _evidence(self, head: str, *parts: Floats) -> Evidence:
        moods = list(map(self.moods, parts))
        read = np.hstack(
            [each for part, mood in zip(parts, moods, strict=True) for each in (part[:, MOOD_COLUMNS], mood)]
        )
        hidden, logits = self._head(head, read)
        return Evidence(logits, np.hstack([*parts, *moods, hidden, logits, np.full((len(read), 1), 5, np.float32)]))

    def _head(self, head: str, read: Floats) -> tuple[Floats, Floats]:
        """Its hidden layer, and its logits."""

        def dense(name: str, rows: Floats) -> Floats:
            return rows @ self.weights[f"{head}.{name}.weight"].T + self.weights[f"{head}.{name}.bias"]

        inner = dense("hidden", read)
        # GELU, in its tanh form.
        hidden = inner / 2 * (1 + np.tanh(0.7978846 * inner * (1 + 0.044715 * inner * inner)))
        return hidden, dense("out", hidden) + dense("direct", read)


def _softmax(logits: Floats) -> Floats:
    scaled = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(scaled / scaled.sum(1, keepdims=True), np.float32)


def log_steps(before: Floats, after: Floats) -> Floats:
    """The classifier's own log chance of a step down and of a step up, around a zero. It carries over to
    unfamiliar talk.
    """
    first, second = (np.where(part[:, :3].any(1, keepdims=True), part[:, :3], 1 / 3) for part in (before, after))
    pairs = first[:, :, None] * second[:, None, :]
    steps = [np.tril(pairs, -1).sum((1, 2)), np.ones(len(pairs)), np.triu(pairs, 1).sum((1, 2))]
    return np.asarray(np.log(np.stack(steps, 1) + 0.01), np.float32)


@cache
def default_judge() -> Judge:
    content = HEADS.read_bytes()
    return Judge(load(content), hashlib.sha256(content).hexdigest()[:16])


def judge_encoder(settings: Sentiment) -> ModelSpec:
    """The default classifier with the judge's readout, whichever model labels the turns."""
    return resolve_model(settings.model_copy(update={"model": "default", "labels": {}})).with_readout(ENCODER)
