"""Fitting a head to a warehouse's own examples: a linear correction of its logits, kept small by a penalty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold

from upturn.exchanges.features import Floats
from upturn.exchanges.judge import Evidence

FOLDS = 5
# Choosing this anew for each sample did no better on average, and made a few hundred reviews more of a gamble.
_PENALTY = 500


class Adaptation(NamedTuple):
    correction: Floats
    # Each example's chance of a rise, by a correction that was fitted without its dialogue.
    held_out: Floats
    # The average precision for rises, without and with such a correction.
    before: float
    after: float
    is_better: bool


def adapt(evidence: Evidence, targets: Floats, dialogues: NDArray[np.str_], weights: Floats) -> Adaptation:
    """`targets` are probabilities, with a rise's last. `weights` say how many of the corpus each example stands for."""
    held_out = np.zeros_like(targets)
    for train, test in GroupKFold(FOLDS).split(targets, groups=dialogues):
        correction = _fit(_rows(evidence, train), targets[train])
        held_out[test] = _rows(evidence, test).probabilities(correction)
    unadapted, is_rise = evidence.probabilities(), targets[:, -1] > 0.5
    before, after = (
        float(average_precision_score(is_rise, p[:, -1], sample_weight=weights)) for p in (unadapted, held_out)
    )
    # On a few hundred examples average precision is too noisy to decide by, so the log loss decides.
    gains = _losses(unadapted, targets) - _losses(held_out, targets)
    is_better = bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
    return Adaptation(_fit(evidence, targets), held_out[:, -1], before, after, is_better)


def _fit(evidence: Evidence, targets: Floats) -> Floats:
    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        p = evidence.probabilities(flat.astype(np.float32))
        loss = float(_losses(p, targets).sum(dtype=np.float64)) + _PENALTY * float(flat @ flat) / 2
        return loss, (evidence.inputs.T @ (p - targets)).ravel() + _PENALTY * flat

    start = np.zeros(evidence.inputs.shape[1] * targets.shape[1])
    return np.asarray(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x, np.float32
    )


def _rows(evidence: Evidence, rows: NDArray[np.int64]) -> Evidence:
    return Evidence(evidence.logits[rows], evidence.inputs[rows])


def _losses(p: Floats, targets: Floats) -> Floats:
    return np.asarray(-(targets * np.log(p + 1e-7)).sum(1))
