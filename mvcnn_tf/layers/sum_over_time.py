"""The bag-of-words model's pooling."""

import keras
import tensorflow as tf

from mvcnn_tf.layers.mask_reading import MaskReader
from mvcnn_tf.layers.masks import Mask, Shape, read_mask
from mvcnn_tf.layers.operation import Operation


@keras.saving.register_keras_serializable("mvcnn_tf")
class SumOverTime(MaskReader):
    """Sums the unmasked steps: `[batch, time, features]` to `[batch, features]`."""

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return sum_over_time(inputs, read_mask(inputs, mask))

    def fold(self) -> list[Operation]:
        return [Operation("sum_over_time")]

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[2])


def sum_over_time(x: tf.Tensor, mask: Mask) -> tf.Tensor:
    return tf.reduce_sum(tf.where(mask.over(x), x, 0), 1)
