import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from upturn.sentiment.cpu.int8 import Inputs, quantise, smoothing

weights = arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.floats(-50, 50, width=32))


@given(weights)
def test_weights_are_within_half_a_step_and_no_pair_can_saturate(weight):
    integers, scales = quantise(weight)
    assert (abs(integers * scales - weight) <= 0.501 * scales).all()
    for sign in (1, -1):
        worst = 255 * np.maximum(sign * integers.astype(int), 0)
        assert np.add.reduceat(worst, np.arange(0, len(worst), 2)).max() < 2**15


@given(weights)
def test_dead_channels_can_be_smoothed(weight):
    nothing = np.zeros(len(weight), np.float32)
    assert np.isfinite(1 / smoothing(weight, Inputs(nothing, nothing))).all()
