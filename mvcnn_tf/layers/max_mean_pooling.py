"""Max and mean pooling, side by side."""

import keras
import tensorflow as tf

from mvcnn_tf.layers.mask_reading import MaskReader
from mvcnn_tf.layers.masks import Mask, Shape, read_mask
from mvcnn_tf.layers.operation import Operation


@keras.saving.register_keras_serializable("mvcnn_tf")
class MaxMeanPooling(MaskReader):
    """Each feature's maximum over time, then each one's sum over the number of unmasked steps.

    It follows a `WideConv2D` with ReLU: inputs must not be negative, and masked ones must be zero.

    Input `[batch, time, features]`, output `[batch, 2 * features]`.
    """

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return max_and_mean(inputs, read_mask(inputs, mask))

    def fold(self) -> list[Operation]:
        return [Operation("max_and_mean")]

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[2] and 2 * input_shape[2])


def max_and_mean(x: tf.Tensor, mask: Mask) -> tf.Tensor:
    steps = tf.maximum(tf.reduce_sum(tf.cast(mask.steps, x.dtype), 1, keepdims=True), 1)
    return tf.concat([tf.reduce_max(x, 1), tf.reduce_sum(x, 1) / steps], 1)
