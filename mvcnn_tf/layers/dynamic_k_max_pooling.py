"""Dynamic k-max pooling."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.k_max import dynamic_k_max
from mvcnn_tf.layers.mask_reading import MaskReader
from mvcnn_tf.layers.masks import Shape, read_mask, with_mask
from mvcnn_tf.layers.operation import Operation


@keras.saving.register_keras_serializable("mvcnn_tf")
class DynamicKMaxPooling(MaskReader):
    """Keeps each feature's k largest values, in their order (Kalchbrenner et al., 2014).

    In layer i of L, k = max(k_top, ceil((L - i) / L * s)), where s is the sentence's own length.
    Ties go to the earlier position, masked steps never compete, and fewer than k values are
    followed by zeros.

    Input `[batch, time, ...]`. The top layer's output is `[batch, k_top, ...]`, with no mask.
    A lower layer's is padded on axis 1, and masked past each sentence's k.

    Args:
        k_top: k in the top layer, and the least k in the others.
        layer: i, counted from 1.
        total_layers: L.

    Call arguments:
        sentence_lengths: s, `[batch]`. The default is the number of unmasked steps, which after
            a wide convolution is more than s; take `SentenceLengths` of the word vectors.

    >>> x = tf.constant([[[3.0], [1.0], [5.0], [4.0]]])
    >>> DynamicKMaxPooling(k_top=3)(x).numpy().ravel().tolist()
    [3.0, 5.0, 4.0]
    """

    def __init__(self, k_top: int, layer: int = 1, total_layers: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if k_top < 1 or not 1 <= layer <= total_layers:
            raise ValueError(
                f"Need k_top >= 1 and 1 <= layer <= total_layers, got {k_top=}, {layer=} and "
                f"{total_layers=}."
            )
        self.k_top = k_top
        self.layer = layer
        self.total_layers = total_layers
        self.input_spec = keras.InputSpec(min_ndim=2)

    def call(
        self,
        inputs: tf.Tensor,
        sentence_lengths: tf.Tensor | None = None,
        mask: tf.Tensor | None = None,
        inputs_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        # Keras fills in `mask` for a call with one tensor, and `inputs_mask` for one with two.
        real = read_mask(inputs, inputs_mask if mask is None else mask)
        # Only a graph for inference is ever converted for another runtime.
        settings: dict[str, Any] = {**self._settings(), "portable": not training}
        pooled, kept = dynamic_k_max(inputs, real, sentence_lengths, **settings)
        # Masked here because compute_mask is not given the sentence lengths.
        return pooled if kept is None else with_mask(pooled, kept)

    def fold(self) -> list[Operation]:
        return [Operation("k_max", settings=self._settings())]

    def _settings(self) -> dict[str, int]:
        return {"k_top": self.k_top, "layer": self.layer, "total_layers": self.total_layers}

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_spec(
        self, inputs: keras.KerasTensor, *args: Any, **kwargs: Any
    ) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        width = self.k_top if self.layer == self.total_layers else None
        return (input_shape[0], width, *input_shape[2:])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._settings()}
