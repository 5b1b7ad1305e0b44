"""Words and their ids."""

import functools
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from mvcnn_tf.text.tables import static_table

UNKNOWN = 1
RESERVED = 2  # id 0 is padding


class Vocabulary:
    """An immutable list of distinct words; the first has id `RESERVED`."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = tuple(dict.fromkeys(words))

    def __len__(self) -> int:
        """The number of ids, the reserved ones included."""
        return RESERVED + len(self.words)

    @functools.cached_property
    def table(self) -> tf.lookup.StaticHashTable:
        # A table cannot be empty, so it also holds a key that no token can be.
        return static_table((" ", *self.words), range(UNKNOWN, len(self)), UNKNOWN)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        return self.table.lookup(tf.constant(list(words), tf.string)).numpy()

    def extended(self, words: Iterable[str]) -> "Vocabulary":
        """A vocabulary with the new ones among `words` appended."""
        return Vocabulary((*self.words, *words))
