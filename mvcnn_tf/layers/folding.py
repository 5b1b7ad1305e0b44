"""The DCNN's folding."""

import math
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.operation import Operation


@keras.saving.register_keras_serializable("mvcnn_tf")
class Folding(keras.layers.Layer):
    """Sums adjacent pairs of rows (Kalchbrenner et al., 2014). An odd last row is kept as it is.

    Input `[batch, time, rows, ...]`, output `[batch, time, ceil(rows / 2), ...]`.

    >>> Folding()(tf.constant([[[1.0, 2.0, 3.0, 4.0]]])).numpy().tolist()
    [[[3.0, 7.0]]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_spec = keras.InputSpec(min_ndim=3)
        self.supports_masking = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return sum_row_pairs(inputs)

    def fold(self) -> list[Operation]:
        return [Operation("sum_row_pairs")]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, time, rows, *maps = input_shape
        return (batch, time, rows and (rows + 1) // 2, *maps)


def sum_row_pairs(x: tf.Tensor) -> tf.Tensor:
    rows, *maps = x.shape[2:]
    if rows % 2:
        x = tf.concat([x, tf.zeros_like(x[:, :, :1])], 2)
    # As a matrix product, which is several times faster than a sum over so short an axis.
    width = math.prod(maps)
    sums = tf.reshape(x, [-1, 2 * width]) @ tf.tile(tf.eye(width, dtype=x.dtype), [2, 1])
    return tf.reshape(sums, [tf.shape(x)[0], tf.shape(x)[1], (rows + 1) // 2, *maps])
