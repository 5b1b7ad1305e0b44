"""The bag-of-words model's pooling."""

import keras
import tensorflow as tf

from mvcnn_tf.layers._masks import Shape, feature_mask


@keras.saving.register_keras_serializable("mvcnn_tf")
class SumOverTime(keras.layers.Layer):
    """Sums the unmasked steps: `[batch, time, features]` to `[batch, features]`."""

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return tf.reduce_sum(tf.where(feature_mask(inputs, mask), inputs, 0), 1)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[2])
