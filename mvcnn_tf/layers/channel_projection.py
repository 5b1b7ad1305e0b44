"""One learned map from wide channels to a narrow vector."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.operation import Operation

_DROPOUT_MASKS = 509


@keras.saving.register_keras_serializable("mvcnn_tf")
class ChannelProjection(keras.layers.Layer):
    """Projects each input and sums the results, which is one projection of them side by side.

    Kept apart, a frozen input costs nothing in the backward pass.

    Input a list of `[words, widths[i]]`, output `[words, dim]`.

    Args:
        widths: Of the inputs.
        dim: Of the output.

    Call arguments:
        dropout: The share of each word's input dimensions to hide.
    """

    def __init__(self, widths: Sequence[int], dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(widths)
        self.dim = dim
        self.seed_generator = keras.random.SeedGenerator()
        self.kernels = [
            self.add_weight(name=f"kernel_{number}", shape=(width, dim))
            for number, width in enumerate(widths)
        ]
        self.built = True

    def call(self, inputs: Sequence[tf.Tensor], dropout: float = 0) -> tf.Tensor:
        if dropout:
            inputs = [self._dropped(x, dropout) for x in inputs]
        return tf.add_n([x @ kernel for x, kernel in zip(inputs, self.kernels, strict=True)])

    def _dropped(self, x: tf.Tensor, rate: float) -> tf.Tensor:
        """Each word draws one of many fixed masks; fresh ones would cost more than the product."""
        kept = np.random.default_rng(0).random((_DROPOUT_MASKS, x.shape[1])) >= rate
        masks = (kept / np.maximum(kept.mean(0), 1e-3)).astype(np.float32)
        drawn = keras.random.randint((tf.shape(x)[0],), 0, len(masks), seed=self.seed_generator)
        return x * tf.gather(masks, drawn)

    def fold(self, position: int) -> list[Operation]:
        """For one of the inputs."""
        arrays = {"kernel": self.kernels[position].value}
        return [Operation("affine", arrays, {"activation": "linear"})]

    def compute_mask(self, inputs: Sequence[tf.Tensor], previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, inputs_shape: Sequence[Shape]) -> Shape:
        return (*inputs_shape[0][:-1], self.dim)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "widths": list(self.widths), "dim": self.dim}
