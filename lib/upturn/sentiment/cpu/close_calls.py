"""Which 8-bit scores are too close to call. Distances are in log-odds, where errors vary least."""

import numpy as np
from numpy.typing import NDArray

from upturn.labels import LABELS
from upturn.sentiment.classifier import Probabilities

_MAX_MEAN_ERROR = 0.02
# Set so that more than 99% of labels come out as in full precision. benchmarks/precision.py checks that.
_MARGIN_FOR_EACH_ERROR = 10


def is_close(scores: Probabilities, margin: float, threshold: float | None) -> NDArray[np.bool_]:
    """Whether an error of `margin` could change the best label, or which side of the threshold it is on."""
    second, best = np.sort(scores)[:, -2:].T
    close = _log(best) - _log(second) < margin
    if threshold is not None:
        close |= abs(_log(best) - _log(1 - best) - _log(threshold) + _log(1 - threshold)) < margin
    return np.asarray(close | ~np.isfinite(best))


def choose_margin(exact: Probabilities, rough: Probabilities) -> float | None:
    """The margin for a model, from its scores for the same texts in both precisions; None if it errs too much."""
    error = float(abs(exact - rough)[:, : len(LABELS)].max(1).mean())
    return _MARGIN_FOR_EACH_ERROR * error if error <= _MAX_MEAN_ERROR else None


def _log(probability: NDArray[np.float32] | float) -> NDArray[np.float32]:
    return np.asarray(np.log(np.maximum(probability, 1e-12)))
