"""The DCNN's folding."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers._masks import Shape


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

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(_pairs_of_rows(inputs), 3)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> tf.Tensor | None:
        if previous_mask is None or len(previous_mask.shape) == 2:
            return previous_mask
        return tf.reduce_any(_pairs_of_rows(previous_mask), 3)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, time, rows, *maps = input_shape
        return (batch, time, rows and (rows + 1) // 2, *maps)


def _pairs_of_rows(x: tf.Tensor) -> tf.Tensor:
    """`[batch, time, rows, ...]` to `[batch, time, ceil(rows / 2), 2, ...]`."""
    rows, *maps = x.shape[2:]
    if rows % 2:
        x = tf.concat([x, tf.zeros_like(x[:, :, :1])], 2)
    return tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1], (rows + 1) // 2, 2, *maps])
