"""Reads sentence lengths off a mask."""

import keras
import tensorflow as tf

from mvcnn_tf.layers.mask_reading import MaskReader
from mvcnn_tf.layers.masks import read_mask


@keras.saving.register_keras_serializable("mvcnn_tf")
class SentenceLengths(MaskReader):
    """Counts each sentence's unmasked steps, for `DynamicKMaxPooling`'s `sentence_lengths`.

    Input `[batch, time, ...]`, output int32 `[batch]`.
    """

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return read_mask(inputs, mask).lengths()

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_spec(
        self, inputs: keras.KerasTensor, mask: keras.KerasTensor | None = None
    ) -> keras.KerasTensor:
        return keras.KerasTensor(inputs.shape[:1], "int32")
