"""A dense layer's weights as 8-bit integers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# How much of a channel's range moves from the inputs into the weights. 0.75 erred least on tweets.
_SMOOTHING = 0.75
_TINY = np.float32(1e-8)


class Inputs(NamedTuple):
    """What each input channel of a layer held over the probe texts."""

    mean: Floats
    # The furthest that it lay from its mean.
    reach: Floats


def smoothing(weight: Floats, inputs: Inputs) -> Floats:
    """What to divide each input channel by, and multiply its weights by, so that outliers do not set the scale."""
    reach, largest = (np.maximum(part, np.median(part) / 10 + _TINY) for part in (inputs.reach, abs(weight).max(1)))
    factors: Floats = reach**_SMOOTHING / largest ** (1 - _SMOOTHING)
    return factors


def quantise(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integers, and a scale for each output. `weight` has a row for each input.

    Without VNNI, an x86 processor adds the products of two neighbouring inputs in 16 bits, and saturates. The usual
    cure is 7-bit weights. It is enough that each pair sums to 128 at most, which leaves steps a third finer.
    """
    neighbours = abs(np.add.reduceat(weight, np.arange(0, len(weight), 2))).max(0)
    scales = np.maximum(np.maximum(neighbours, abs(weight).max(0)) / 127, _TINY)
    return np.rint(weight / scales).astype(np.int8), scales
