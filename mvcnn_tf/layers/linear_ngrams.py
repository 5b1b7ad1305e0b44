"""A linear model over hashed n-grams, to run beside a convolutional one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_in_each, ranges, row_numbers
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.text.spelling import pairs_and_triples
from mvcnn_tf.text.word_list import WordBatch

LEAST_SQUARED_NORM = 1e-6  # so that a text with no known feature scores 0
# A row that more of a batch's texts share than this takes a shorter step, so none overshoots.
_SHARERS_AT_FULL_STEP = 8
_STEEPEST_SLOPE = 2.0  # the hinge loss's on a wholly wrong score, which the rates suit
_KINDS = 3  # of features: pairs of words, words, and character n-grams


class _Features(NamedTuple):
    """A batch's features, and the rows of the table that they have.

    Attributes:
        rows: `[distinct]`, each row that the batch uses.
        sharers: `[distinct]`, how many features have that row.
        idf: `[distinct]`, its weight.
        weights: `[distinct, classes]`, its values in the table.
        places: `[features]`, each feature's position in `rows`.
        lists: `[features]`, ascending: its kind times the number of texts, plus its text.
        scales: `[kinds, texts]`, what gives each of a text's two groups of features the length 1.
    """

    rows: tf.Tensor
    sharers: tf.Tensor
    idf: tf.Tensor
    weights: tf.Tensor
    places: tf.Tensor
    lists: tf.Tensor
    scales: tf.Tensor


@keras.saving.register_keras_serializable("mvcnn_tf")
class LinearNGrams(keras.layers.Layer):
    """Class scores that are linear in TF-IDF features, trained as a support vector machine.

    A text has two groups of features, each scaled to length 1: its distinct words and pairs of
    words (in Chinese and Japanese, triples too), and the character n-grams of its distinct words.
    In a network with word pieces, the text's vector from those is a third group.
    `learn` is its own update, so an optimizer keeps no state for its table.

    Input a `WordBatch` with its spelling, output `[batch, classes]`.

    Args:
        classes: The number of scores.
        buckets: The number of rows that the features hash to.
        piece_dim: The width of a text's vector from its pieces; 0 if batches have none.
    """

    def __init__(self, classes: int, buckets: int, piece_dim: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes
        self.buckets = buckets
        self.piece_dim = piece_dim
        fixed = {"initializer": "zeros", "trainable": False}
        self.table = self.add_weight(name="table", shape=(buckets, classes), **fixed)
        self.idf = self.add_weight(name="idf", shape=(buckets,), **fixed)
        self.bias = self.add_weight(name="bias", shape=(classes,), **fixed)
        self.bias.assign(np.full(classes, 2 / classes - 1))
        self.kernel = None
        if piece_dim:
            self.kernel = self.add_weight(name="kernel", shape=(piece_dim, classes), **fixed)
        self.built = True

    @property
    def learned_weights(self) -> list[keras.Variable]:
        """Those that `learn` changes."""
        return [weight for weight in self.weights if weight is not self.idf]

    def call(self, batch: WordBatch) -> tf.Tensor:
        return self._scores(self._features(batch), batch)

    def learn(
        self,
        batch: WordBatch,
        targets: tf.Tensor,
        weights: tf.Tensor,
        rate: tf.Tensor,
        slope_at: Callable[[tf.Tensor], tf.Tensor] | None = None,
    ) -> tf.Tensor:
        """One descent step on the squared hinge loss of each class against the rest.

        `targets` is `[batch, classes]`, from 0 to 1, and `weights` broadcasts to that. For another
        loss, `slope_at(scores)` gives each text's gradient. Returns the scores before the step.
        """
        features = self._features(batch)
        scores = self._scores(features, batch)
        if slope_at is None:
            pull = targets * tf.nn.relu(1 - scores) - (1 - targets) * tf.nn.relu(1 + scores)
        else:
            pull = -tf.clip_by_value(slope_at(scores), -_STEEPEST_SLOPE, _STEEPEST_SLOPE)
        # Weights above 1 would overshoot, and only their ratios matter.
        pull *= rate * weights / tf.maximum(tf.reduce_max(weights), 1)
        by_list = tf.reshape(features.scales[:, :, None] * pull, [-1, self.classes])
        rows, sharers, idf, old = features.rows, features.sharers, features.idf, features.weights
        step = tf.raw_ops.SparseSegmentSumGrad(
            grad=by_list,
            indices=features.places,
            segment_ids=features.lists,
            output_dim0=tf.size(rows),
        )
        shift = tf.reduce_mean(pull, 0) / 3
        if (replica := tf.distribute.get_replica_context()).num_replicas_in_sync > 1:
            rows, step, sharers = replica.all_gather((rows, step, sharers), 0)
            rows, places = tf.unique(rows)
            step, sharers = (
                tf.math.unsorted_segment_sum(part, places, tf.size(rows))
                for part in (step, sharers)
            )
            idf, old = tf.gather(self.idf.value, rows), tf.gather(self.table.value, rows)
            shift = replica.all_reduce("MEAN", shift)
        lengths = idf / tf.maximum(tf.cast(sharers, tf.float32) / _SHARERS_AT_FULL_STEP, 1)
        # Writing the rows is several times as fast as `scatter_add`.
        self.table.value.scatter_update(tf.IndexedSlices(old + step * lengths[:, None], rows))
        self.bias.assign_add(shift)
        if self.kernel is not None:
            self.kernel.assign_add(_kernel_step(batch, pull))
        return scores

    def compute_output_spec(self, batch: Any) -> keras.KerasTensor:
        return keras.KerasTensor((None, self.classes))

    def fold(self) -> list[Operation]:
        """`kernel` is folded with the pieces."""
        weights = (self.table, self.idf, self.bias)
        return [Operation("linear_ngrams", {weight.name: weight.value for weight in weights})]

    def count(self, batch: WordBatch) -> tf.Tensor:
        """How often each row occurs in a batch, `[buckets]`."""
        return tf.math.bincount(self._entries(batch)[1], minlength=self.buckets)

    def weigh_new_rows(self, counts: np.ndarray, texts: int) -> None:
        """Sets the IDF of rows that occur for the first time; the rest have weights to match."""
        idf = np.where(counts > 0, np.log1p(texts / np.maximum(counts, 1)) + 0.5, 0)
        if self.trainable:
            known = self.idf.numpy()
            self.idf.assign(np.where(known > 0, known, idf))

    def _scores(self, features: _Features, batch: WordBatch) -> tf.Tensor:
        weighted = features.weights * features.idf[:, None]
        sums = _sums(weighted, features.places, features.lists, tf.size(features.scales))
        by_kind = tf.reshape(sums, [_KINDS, -1, self.classes])
        scores = tf.reduce_sum(by_kind * features.scales[:, :, None], 0)
        if batch.pieces is not None:
            scores += batch.pieces.texts @ self.kernel
        return scores + self.bias

    def _features(self, batch: WordBatch) -> _Features:
        lists, every_row = self._entries(batch)
        rows, places, sharers = tf.unique_with_counts(every_row)
        # Gathered first: an op that took the variable whole would copy it at each step.
        idf, weights = tf.gather(self.idf.value, rows), tf.gather(self.table.value, rows)
        squares = _sums(idf * idf, places, lists, _KINDS * tf.shape(batch.places)[0])
        of_pairs, of_words, of_grams = tf.split(squares, _KINDS)
        groups = tf.stack([of_pairs + of_words, of_pairs + of_words, of_grams])
        scales = tf.math.rsqrt(groups + LEAST_SQUARED_NORM)
        return _Features(rows, sharers, idf, weights, places, lists, scales)

    def _entries(self, batch: WordBatch) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each feature's list, as `_Features` numbers them, and its row."""
        spelling, (places, splits) = batch.spelling, batch.end_to_end()
        assert spelling is not None
        pair_texts, pairs = pairs_and_triples(spelling.words, places, splits, spelling.clusters)
        by_text = tf.argsort(pair_texts, stable=True)  # The triples come after all the pairs.
        pair_texts, pairs = tf.gather(pair_texts, by_text), tf.gather(pairs, by_text)
        word_texts, words = distinct_in_each(row_numbers(splits), tf.cast(places, tf.int64))

        sizes = tf.math.bincount(spelling.owners, minlength=tf.size(spelling.words))
        ends = tf.gather(tf.cumsum(sizes), words)
        gram_splits, grams = ranges(ends - tf.gather(sizes, words), ends)
        gram_texts = tf.gather(word_texts, row_numbers(gram_splits))

        texts = tf.size(splits) - 1
        lists = tf.concat([pair_texts, texts + word_texts, 2 * texts + gram_texts], 0)
        hashes = [pairs, tf.gather(spelling.words, words), tf.gather(spelling.grams, grams)]
        return lists, tf.cast(tf.concat(hashes, 0) % self.buckets, tf.int32)

    def get_config(self) -> dict[str, Any]:
        sizes = {"classes": self.classes, "buckets": self.buckets, "piece_dim": self.piece_dim}
        return {**super().get_config(), **sizes}


def _kernel_step(batch: WordBatch, pull: tf.Tensor) -> tf.Tensor:
    """Every text shares these weights, so a large batch takes a shorter step."""
    assert batch.pieces is not None
    step = tf.matmul(batch.pieces.texts, pull, transpose_a=True)
    sharers = tf.cast(tf.shape(pull)[0], tf.float32)
    if (replica := tf.distribute.get_replica_context()).num_replicas_in_sync > 1:
        step, sharers = replica.all_reduce("SUM", (step, sharers))
    return step / tf.maximum(sharers / _SHARERS_AT_FULL_STEP, 1)


def _sums(values: tf.Tensor, places: tf.Tensor, lists: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Returns the sum of `values[places]` over each of `count` lists."""
    return tf.raw_ops.SparseSegmentSumWithNumSegments(
        data=values, indices=places, segment_ids=lists, num_segments=count
    )
