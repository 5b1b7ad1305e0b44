"""Length-bucketed `tf.data` batches of word ids."""

from collections import Counter

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.text.vocabulary import Vocabulary

# 4, 8, 12, 16, 24, 32, 48, ...: few shapes for XLA to compile, and little padding.
_WIDTHS = np.array([4, *(step << power for power in range(2, 28) for step in (2, 3))])


class Batches:
    """Cuts examples into (ids, targets, weights) batches, padded to their length bucket.

    Examples are sorted by bucket and then cut, so an epoch has `ceil(examples / batch_size)`
    steps, as it would without buckets.
    """

    def __init__(
        self, examples: Tokenized, vocabulary: Vocabulary, targets: np.ndarray, batch_size: int
    ) -> None:
        self.batch_size = batch_size
        self.steps = -(-len(examples) // batch_size)
        self._widths = _WIDTHS[np.searchsorted(_WIDTHS, examples.lengths)]
        ids = vocabulary.ids(examples.words)[examples.tokens]
        self._ids = tf.constant(np.append(np.int32(0), ids))  # padding gathers position 0
        columns = (examples.starts + 1, examples.lengths, self._widths, targets, examples.weights)
        self._columns = [tf.constant(column) for column in columns]

    def full_batches_by_width(self) -> Counter[int]:
        """How many full batches of each width a shuffled epoch has."""
        return Counter(np.sort(self._widths)[self.batch_size - 1 :: self.batch_size].tolist())

    def shuffled(self, seed: int, first_epoch: int = 0) -> tf.data.Dataset:
        """Epoch after epoch, without end. Each epoch's order follows from its number and `seed`."""
        widths = tf.constant(self._widths, tf.float64)

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            seeds = tf.random.split(tf.stack([tf.constant(seed, tf.int64), number]))
            jitter = tf.random.stateless_uniform(widths.shape, seeds[0], dtype=tf.float64)
            rows = tf.argsort(widths + jitter)
            steps = tf.argsort(tf.random.stateless_uniform([self.steps], seeds[1]))
            return self._cut(rows, steps)

        return tf.data.Dataset.counter(first_epoch).flat_map(epoch).prefetch(4)

    def in_order(self) -> tf.data.Dataset:
        """One epoch, in the examples' own order."""
        return self._cut(tf.range(len(self._widths)), tf.range(self.steps)).prefetch(4)

    def by_length(self) -> tf.data.Dataset:
        """One epoch, shortest first."""
        rows = tf.constant(np.argsort(self._widths, kind="stable"))
        return self._cut(rows, tf.range(self.steps)).prefetch(4)

    def _cut(self, rows: tf.Tensor, steps: tf.Tensor) -> tf.data.Dataset:
        def batch(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            chosen = rows[step * self.batch_size : (step + 1) * self.batch_size]
            starts, lengths, widths, targets, weights = (
                tf.gather(column, chosen) for column in self._columns
            )
            offsets = tf.range(tf.reduce_max(widths))
            positions = tf.where(offsets < lengths[:, None], starts[:, None] + offsets, 0)
            return tf.gather(self._ids, positions), targets, weights

        return tf.data.Dataset.from_tensor_slices(steps).map(batch)
