"""The last step to a classifier's logits."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.operation import Operation

USUAL_MIXTURE = (0.6, 0.9)  # of the convolutional and the linear logits


class Calibration(keras.layers.Layer):
    """Mixes the logits of one path or two, and divides them by a temperature.

    Both are fitted on validation data after training. Input a list of `[batch, classes]`.
    """

    def __init__(self, two_paths: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = self.add_weight(name="temperature", shape=(), trainable=False)
        self.mixture = None
        if two_paths:
            self.mixture = self.add_weight(name="mixture", shape=(2,), trainable=False)
        self.reset()
        self.built = True

    def reset(self, trust: float = 1.0) -> None:
        """`trust` scales the ratio of the convolutional logits to the linear ones."""
        self.temperature.assign(1.0)
        if self.mixture is not None:
            self.mixture.assign([USUAL_MIXTURE[0] * trust**0.5, USUAL_MIXTURE[1] / trust**0.5])

    def call(self, paths: Sequence[tf.Tensor]) -> tf.Tensor:
        return calibrated(paths, self.temperature, self.mixture)

    def fold(self) -> list[Operation]:
        return [Operation("calibrate", {weight.name: weight.value for weight in self.weights})]

    def compute_output_shape(self, paths_shape: Sequence[Shape]) -> Shape:
        return paths_shape[0]


def calibrated(paths: Sequence[tf.Tensor], temperature: Any, mixture: Any = None) -> tf.Tensor:
    if mixture is None:
        return paths[0] / temperature
    return (mixture[0] * paths[0] + mixture[1] * paths[1]) / temperature
