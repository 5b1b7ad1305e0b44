"""A gated convolution that lets the context change a word's vector."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.mask_reading import MaskReader
from mvcnn_tf.layers.masks import Mask, Shape, read_mask
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.layers.weight_options import WithBias, stored_options

RECENT_WORDS = 6


@keras.saving.register_keras_serializable("mvcnn_tf")
class GatedContext(WithBias, MaskReader):
    """x + a · sigmoid(b), where a and b are linear in a word's context (Dauphin et al., 2017).

    The context is the word, its two neighbours, the sum of the six words before those over three,
    the word's place in the text (-1 to 1) and a third of the logarithm of the text's length.
    A product can flip a word's sense after "not" or "but", which a sum cannot.

    Input and output `[batch, time, features]`. Masked steps come last, and count as zeros.
    The arguments are as in `Dense`.
    """

    def __init__(
        self,
        kernel_initializer: Any = None,
        kernel_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_initializer: Any = None,
        bias_regularizer: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.take_bias_options(bias_initializer, bias_regularizer, bias_constraint)
        self.supports_masking = True

    def build(self, input_shape: tuple[int, ...]) -> None:
        width = input_shape[2]
        self.kernel = self.add_weight(
            name="kernel",
            shape=(4 * width + 2, 2 * width),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias = self.add_bias((2 * width,))

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return gate(inputs, read_mask(inputs, mask), self.kernel, self.bias)

    def fold(self) -> list[Operation]:
        return [Operation("gate", {"kernel": self.kernel.value, "bias": self.bias.value})]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
        return super().get_config() | stored_options(self, *names) | self.bias_config()


def gate(inputs: tf.Tensor, mask: Mask, kernel: Any, bias: Any) -> tf.Tensor:
    real = tf.cast(tf.expand_dims(mask.steps, 2), inputs.dtype)
    x, shape = inputs * real, tf.shape(inputs)
    padded = tf.pad(x, [[0, 0], [RECENT_WORDS + 1, 1], [0, 0]])
    before, after = (tf.slice(padded, [0, RECENT_WORDS + n, 0], shape) for n in (0, 2))
    recent = tf.slice(tf.nn.avg_pool1d(padded, RECENT_WORDS, 1, "VALID"), [0, 0, 0], shape)
    length = tf.maximum(tf.reduce_sum(real, 1, keepdims=True), 1)
    steps = tf.cast(tf.range(shape[1])[:, None], x.dtype)
    place = ((2 * steps + 1) / length - 1) * real
    context = [before, x, after, 2 * recent, place, tf.math.log(length) / 3 * real]
    rows = tf.reshape(tf.concat(context, 2), [-1, kernel.shape[0]])
    values, gates = tf.split(tf.nn.bias_add(rows @ kernel, bias), 2, 1)
    return x + tf.reshape(values * tf.sigmoid(gates), shape)
