"""The input of Kim's multichannel CNN."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.operation import Operation


@keras.saving.register_keras_serializable("mvcnn_tf")
class SumChannels(keras.layers.Layer):
    """Sums equally wide channels: `[batch, time, channels * dim]` to `[batch, time, dim]`.

    A convolution of the sum applies each filter to every channel and adds the results (Kim, 2014).
    """

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels
        self.supports_masking = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return sum_channels(inputs, self.channels)

    def fold(self) -> list[Operation]:
        return [Operation("sum_channels", settings={"channels": self.channels})]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        *leading, width = input_shape
        return (*leading, width and width // self.channels)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "channels": self.channels}


def sum_channels(x: tf.Tensor, channels: int) -> tf.Tensor:
    return tf.add_n(tf.split(x, channels, -1))
