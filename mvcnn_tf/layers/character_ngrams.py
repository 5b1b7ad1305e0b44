"""A channel that is made from a word's spelling."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.text.spelling import Spelling


@keras.saving.register_keras_serializable("mvcnn_tf")
class CharacterNGrams(keras.layers.Layer):
    """Gives any word a vector, from the rows that it and its character n-grams hash to.

    The vector is the sum of those n rows over √n. Rows start at zero, so an n-gram that training
    never met adds nothing.

    Inputs a `Spelling` and which of its distinct words are `wanted`. Output `[distinct, dim]`, with
    zeros for the others.

    Args:
        dim: The width of a vector.
        buckets: The number of rows.
    """

    def __init__(self, dim: int, buckets: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dim = dim
        self.buckets = buckets
        self.table = self.add_weight(name="table", shape=(buckets, dim), initializer="zeros")
        self.built = True

    def call(self, spelling: Spelling, wanted: tf.Tensor) -> tf.Tensor:
        return spelled_vectors(spelling, wanted, self._rows, self.buckets)

    def _rows(self, numbers: tf.Tensor) -> tf.Tensor:
        # At least one is read: TensorFlow crashes when it joins replicas' gradients of no rows.
        count = tf.size(numbers)
        padded = tf.pad(numbers, [[0, tf.maximum(1 - count, 0)]])
        return tf.gather(self.table.value, padded)[:count]

    def compute_output_spec(self, spelling: Any, wanted: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((*wanted.shape, self.dim))

    def fold(self, known_words: bool) -> list[Operation]:
        """`known_words` is whether the words of the vocabulary are wanted too."""
        return [Operation("spell", {"table": self.table.value}, {"known_words": known_words})]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dim": self.dim, "buckets": self.buckets}


def spelled_vectors(
    spelling: Spelling, wanted: tf.Tensor, rows: Callable[[tf.Tensor], tf.Tensor], buckets: int
) -> tf.Tensor:
    """What the layer gives, from a table that `rows` reads."""
    count = tf.size(spelling.words)
    hashes = tf.concat([spelling.words, spelling.grams], 0)
    owners = tf.concat([tf.range(count), spelling.owners], 0)
    kept = tf.where(tf.gather(wanted, owners))[:, 0]
    found = rows(tf.gather(hashes, kept) % buckets)
    return tf.math.unsorted_segment_sqrt_n(found, tf.gather(owners, kept), count)
