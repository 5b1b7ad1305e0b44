"""Vectors for words and texts in any language, as sums of rows in a frozen table of word pieces."""

from typing import Any, NamedTuple

import tensorflow as tf

from mvcnn_tf.graph_ops import row_numbers
from mvcnn_tf.quantization import Quantized, take_rows
from mvcnn_tf.text import pieces

_LEAST_SQUARED_LENGTH = 1e-6  # so that a text with no known piece has a vector of zeros


class PieceVectors(NamedTuple):
    """`words` has a row for each distinct word of a batch, and `texts` one of length 1 for each."""

    words: tf.Tensor
    texts: tf.Tensor


class PieceTable(NamedTuple):
    """`keys` are the hashes of the pieces and phrases, ascending. `table` has a row for each."""

    keys: Any
    table: Quantized

    def cut(self, words: tf.Tensor) -> pieces.Found:
        """The pieces of a vector of strings."""
        return pieces.piece_rows(words, tf.convert_to_tensor(self.keys))

    def sums(self, found: pieces.Found, count: tf.Tensor) -> tf.Tensor:
        """The sum of the rows of each of `count` owners."""
        owners, rows = found
        return tf.math.unsorted_segment_sum(take_rows(self.table, rows), owners, count)

    def text_vectors(
        self, of_words: tf.Tensor, hashes: tf.Tensor, places: tf.Tensor, splits: tf.Tensor
    ) -> tf.Tensor:
        """Text i is the words, with their sums and hashes, at `places[splits[i]:splits[i + 1]]`."""
        count, keys = tf.size(splits) - 1, tf.convert_to_tensor(self.keys)
        of_tokens = tf.raw_ops.SparseSegmentSumWithNumSegments(
            data=of_words, indices=places, segment_ids=row_numbers(splits), num_segments=count
        )
        phrases = pieces.phrase_rows(tf.gather(hashes, places), splits, keys)
        return of_length_one(of_tokens + self.sums(phrases, count))


def of_length_one(sums: tf.Tensor) -> tf.Tensor:
    squares = tf.reduce_sum(sums * sums, 1, keepdims=True)
    return sums * tf.math.rsqrt(squares + _LEAST_SQUARED_LENGTH)
