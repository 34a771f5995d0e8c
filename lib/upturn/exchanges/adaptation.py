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
_PENALTIES = (30, 100, 300, 1000, 3000)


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
        correction = _tuned(_rows(evidence, train), targets[train], dialogues[train])
        held_out[test] = _rows(evidence, test).probabilities(correction)
    unadapted, is_rise = evidence.probabilities(), targets[:, -1] > 0.5
    before, after = (
        float(average_precision_score(is_rise, p[:, -1], sample_weight=weights)) for p in (unadapted, held_out)
    )
    # On a few hundred examples average precision is too noisy to decide by, so the log loss decides.
    gains = _losses(unadapted, targets) - _losses(held_out, targets)
    is_better = bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
    return Adaptation(_tuned(evidence, targets, dialogues), held_out[:, -1], before, after, is_better)


def _tuned(evidence: Evidence, targets: Floats, dialogues: NDArray[np.str_]) -> Floats:
    """The penalty is chosen within these examples, so that the held-out figure is not tuned on."""
    folds = list(GroupKFold(3).split(targets, groups=dialogues))

    def loss(penalty: float) -> float:
        return sum(
            _loss(
                _rows(evidence, test).probabilities(_fit(_rows(evidence, train), targets[train], penalty)),
                targets[test],
            )
            for train, test in folds
        )

    return _fit(evidence, targets, min(_PENALTIES, key=loss))


def _fit(evidence: Evidence, targets: Floats, penalty: float) -> Floats:
    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        p = evidence.probabilities(flat.astype(np.float32))
        return _loss(p, targets) + penalty * float(flat @ flat) / 2, (
            evidence.inputs.T @ (p - targets)
        ).ravel() + penalty * flat

    start = np.zeros(evidence.inputs.shape[1] * targets.shape[1])
    return np.asarray(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x, np.float32
    )


def _rows(evidence: Evidence, rows: NDArray[np.int64]) -> Evidence:
    return Evidence(evidence.logits[rows], evidence.inputs[rows])


def _loss(p: Floats, targets: Floats) -> float:
    return float(_losses(p, targets).sum(dtype=np.float64))


def _losses(p: Floats, targets: Floats) -> Floats:
    return np.asarray(-(targets * np.log(p + 1e-7)).sum(1))
