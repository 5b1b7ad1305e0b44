import numpy as np
import pytest
import tensorflow as tf

from mvcnn_tf.quantization import quantize, take_rows


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_value_comes_back_within_half_a_step(axis):
    table = np.random.default_rng(0).normal(size=(9, 4)) * np.logspace(-3, 1, 9)[:, None]
    table[4] = 0
    stored = quantize(table, axis)
    assert stored.values.dtype == np.int8
    half_step = np.abs(table).max(axis, keepdims=True) / 254
    assert (np.abs(take_rows(stored, tf.range(9)) - table) <= 1.001 * half_step).all()
