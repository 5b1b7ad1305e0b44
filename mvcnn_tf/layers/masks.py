"""Which values of a `[batch, time, ...]` tensor are real, and which are padding."""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from mvcnn_tf import internals

Shape = tuple[int | None, ...]


class Mask(NamedTuple):
    """A mask as this package's layers read it.

    Attributes:
        steps: `[batch, time]`, true where any feature is real. Keras's own layers read this.
        features: `[batch, time, features]`, if some features end earlier than others. They do
            after a convolution with several filter sizes.
    """

    steps: tf.Tensor
    features: tf.Tensor | None = None

    def over(self, x: tf.Tensor) -> tf.Tensor:
        """`[batch, time, 1 or features]`, to go with `flatten_features(x)`."""
        if self.features is not None and self.features.shape[2] == math.prod(x.shape[2:]):
            return self.features
        return tf.expand_dims(self.steps, 2)

    def lengths(self) -> tf.Tensor:
        """The number of real steps in each sentence, `[batch]`."""
        return tf.reduce_sum(tf.cast(self.steps, tf.int32), 1)


def read_mask(x: tf.Tensor, mask: tf.Tensor | None) -> Mask:
    """From the `mask` that Keras gives a layer with `x`. Without one, all of `x` is real."""
    if mask is None:
        return Mask(tf.ones(tf.shape(x)[:2], tf.bool))
    real = tf.cast(mask, tf.bool)
    if real.shape.rank == 2:
        return Mask(real, internals.attached_feature_mask(mask))
    features = flatten_features(real)
    return Mask(tf.reduce_any(features, 2), features)


def keras_mask(mask: Mask) -> tf.Tensor:
    """What a layer's `compute_mask` returns, and `read_mask` turns back."""
    if mask.features is not None:
        internals.attach_feature_mask(mask.steps, mask.features)
    return mask.steps


def with_mask(x: tf.Tensor, mask: Mask) -> tf.Tensor:
    """`x`, from which the next Keras layer will take `mask`."""
    return _Masking(name="masking", autocast=False)([x, keras_mask(mask)])


class _Masking(keras.layers.Layer):
    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        return inputs[0]

    def compute_mask(self, inputs: list[tf.Tensor], previous_mask: Any) -> tf.Tensor:
        return inputs[1]


def flatten_features(x: tf.Tensor) -> tf.Tensor:
    """`[batch, time, ...]` to `[batch, time, features]`."""
    shape = tf.shape(x)
    return tf.reshape(x, [shape[0], shape[1], math.prod(x.shape[2:])])
