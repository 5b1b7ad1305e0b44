"""The bias and non-linearity that end a DCNN block."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.operation import Operation, activation_name
from mvcnn_tf.layers.weight_options import WithBias


@keras.saving.register_keras_serializable("mvcnn_tf")
class RowBias(WithBias, keras.layers.Layer):
    """Adds one learned bias to each row of each map, then applies `activation`.

    Input and output `[batch, time, rows, maps]`. The DCNN does this after pooling. The arguments
    are as in `Dense`.
    """

    def __init__(
        self,
        activation: Any = None,
        bias_initializer: Any = None,
        bias_regularizer: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.activation = keras.activations.get(activation)
        self.take_bias_options(bias_initializer, bias_regularizer, bias_constraint)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.bias = self.add_bias(input_shape[2:])

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.activation(inputs + self.bias)

    def fold(self) -> list[Operation]:
        settings = {"activation": activation_name(self.activation)}
        return [Operation("affine", {"bias": self.bias.value}, settings)]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return {**super().get_config(), "activation": activation, **self.bias_config()}
