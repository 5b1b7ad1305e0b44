"""Words and their ids."""

import functools
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from mvcnn_tf.text.tables import position_table

UNKNOWN = 1
RESERVED = 2  # id 0 is padding
RESERVED_NAMES = ("", "[UNK]")  # as Keras lists them

_RESERVED_TOKENS = ("", " ")  # which no text gives


class Vocabulary:
    """An immutable list of distinct words; the first has id `RESERVED`."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = tuple(dict.fromkeys(words))

    def __len__(self) -> int:
        """The number of ids, the reserved ones included."""
        return RESERVED + len(self.words)

    @functools.cached_property
    def table(self) -> tf.lookup.StaticHashTable:
        return position_table((*_RESERVED_TOKENS, *self.words), UNKNOWN)

    @functools.cached_property
    def tokens(self) -> tf.Tensor:
        """The word of each id."""
        with tf.init_scope():
            return tf.constant((*_RESERVED_TOKENS, *self.words))

    def ids(self, words: Iterable[str]) -> np.ndarray:
        return self.table.lookup(tf.constant(list(words), tf.string)).numpy()

    def extended(self, words: Iterable[str]) -> "Vocabulary":
        """A vocabulary with the new ones among `words` appended."""
        return Vocabulary((*self.words, *words))
