"""Length-bucketed `tf.data` batches of word ids."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.graph_ops import padded_rows
from mvcnn_tf.text.word_list import WordBatch, WordList

Batch = tuple[WordBatch, tf.Tensor, tf.Tensor]  # words, targets, weights

# 4, 8, 12, 16, 24, 32, 48, ..., and for a network that spells, 2, 4, 6, 8, 10, 12, 14, 16, 20, ...
# The widths decide which texts share a batch, so a checkpoint depends on them.
_WIDTHS = np.array([4, *(step << power for power in range(2, 28) for step in (2, 3))])
_FINE_WIDTHS = np.array(
    [2, 4, 6, *(step << power for power in range(1, 27) for step in range(4, 8))]
)
_MOST_TOKENS_KEPT = 100_000
_LONGEST_SHORT_TEXT = 512
MOST_PADDED_TOKENS = 32_768
_BATCHES_THAT_REPAY_TRACING = 25


class Batches:
    """Cuts examples into (words, targets, weights) batches, padded to their length bucket.

    Examples are sorted by bucket and then cut, so an epoch has `ceil(examples / batch_size)`
    steps, as it would without buckets. Only long texts can make more, as `batch_bounds` says.

    Args:
        examples: With their weights.
        word_list: A network's method of that name, which turns their words into numbers.
        targets: One for each example.
        batch_size: How many examples a batch has.
        most_tokens: As for `batch_bounds`.
    """

    def __init__(
        self,
        examples: Tokenized,
        word_list: Callable[[tf.Tensor], WordList],
        targets: np.ndarray,
        batch_size: int,
        most_tokens: int | None = MOST_PADDED_TOKENS,
    ) -> None:
        self.batch_size = batch_size
        self._own_bounds = batch_bounds(examples.lengths, batch_size, most_tokens)
        self._bounds = batch_bounds(np.sort(examples.lengths), batch_size, most_tokens)
        self.steps = len(self._bounds) - 1
        self._words = word_list(tf.constant(["", *examples.words]))
        widths = _FINE_WIDTHS if self._words.spelled else _WIDTHS
        self._widths = widths[np.searchsorted(widths, examples.lengths)]
        self._tokens_at = _reader(examples.tokens)
        columns = (examples.starts, examples.lengths, self._widths, targets, examples.weights)
        self._columns = [tf.constant(column) for column in columns]

    def shuffled(self, seed: int, first_epoch: int = 0) -> tf.data.Dataset:
        """Epoch after epoch, without end. Each epoch's order follows from its number and `seed`."""
        epochs = tf.data.Dataset.counter(first_epoch)
        return prefetched(epochs.flat_map(lambda number: self._cut(*self._order(seed, number))))

    def first_epoch(self, seed: int) -> Iterator[Batch]:
        """What `shuffled` starts with, without the cost of setting up a pipeline."""
        rows, spans = self._order(seed, tf.constant(0, tf.int64))
        return (self._batch(rows[start:end]) for start, end in spans.numpy().tolist())

    def first(self) -> Batch:
        """The first `batch_size` examples, again without a pipeline."""
        return self._batch(tf.range(min(len(self._widths), self.batch_size)))

    def in_order(self) -> tf.data.Dataset:
        """One epoch, in the examples' own order."""
        return prefetched(self._cut(tf.range(len(self._widths)), _spans(self._own_bounds)))

    def by_length(self) -> tf.data.Dataset:
        """One epoch, shortest first."""
        rows = tf.constant(np.argsort(self._widths, kind="stable"))
        return prefetched(self._cut(rows, _spans(self._bounds)))

    def map(self, function: Callable[[WordBatch], Any]) -> Iterator[tuple[Any, Any, Any]]:
        """Yields the batches of `by_length`, with `function`'s result in place of the words."""
        if self.steps <= _BATCHES_THAT_REPAY_TRACING:
            batches: Any = self.eagerly()
        else:
            batches = self.by_length()
            spec = batches.element_spec[0]
            function = tf.function(function, autograph=False).get_concrete_function(spec)
        return ((function(words), targets, weights) for words, targets, weights in batches)

    def eagerly(self) -> Iterator[Batch]:
        """Yields what `by_length` does, without the cost of setting up a pipeline."""
        rows = tf.constant(np.argsort(self._widths, kind="stable"))
        return (self._batch(rows[start:end]) for start, end in itertools.pairwise(self._bounds))

    def for_every_epoch(self) -> tf.data.Dataset:
        """As `by_length`. If they are few they are kept, since a pipeline is slow to start."""
        is_small = self._widths.sum() <= _MOST_TOKENS_KEPT
        return self.by_length().cache() if is_small else self.by_length()

    def _order(self, seed: int, epoch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The rows, shuffled within their buckets, and the span of each batch in its turn."""
        seeds = tf.random.split(tf.stack([tf.constant(seed, tf.int64), epoch]))
        jitter = tf.random.stateless_uniform(self._widths.shape, seeds[0], dtype=tf.float64)
        rows = tf.argsort(tf.cast(self._columns[2], tf.float64) + jitter)
        steps = tf.argsort(tf.random.stateless_uniform([self.steps], seeds[1]))
        return rows, tf.gather(_spans(self._bounds), steps)

    def _cut(self, rows: tf.Tensor, spans: tf.Tensor) -> tf.data.Dataset:
        each = tf.data.Dataset.from_tensor_slices(spans)
        return each.map(lambda span: self._batch(rows[span[0] : span[1]]))

    def _batch(self, chosen: tf.Tensor) -> Batch:
        starts, lengths, widths, targets, weights = (tf.gather(c, chosen) for c in self._columns)
        numbers = padded_rows(self._tokens_at, starts, lengths, tf.reduce_max(widths), -1)
        return self._words.batch(numbers + 1), targets, weights


def for_each_text(
    texts: Tokenized,
    word_list: Callable[[tf.Tensor], WordList],
    function: Callable[[WordBatch], tf.Tensor],
    batch_size: int,
) -> np.ndarray:
    """Runs `function` on batches of like lengths, and returns its rows in the texts' own order."""
    batches = Batches(texts, word_list, np.arange(len(texts)), batch_size)
    by_length, rows, _ = map(np.concatenate, zip(*batches.map(function), strict=True))
    return by_length[np.argsort(rows)]


def batch_bounds(lengths: np.ndarray, batch_size: int, most_tokens: int | None) -> np.ndarray:
    """Returns where each batch of texts of these lengths starts, and where the last one ends.

    A batch ends early if padding would take it past both `most_tokens` and the size of a full
    batch of short texts. With None, none does.
    """
    if most_tokens is None or lengths.max(initial=0) <= _LONGEST_SHORT_TEXT:
        return np.append(np.arange(0, len(lengths), batch_size), len(lengths))
    room = max(most_tokens, batch_size * _LONGEST_SHORT_TEXT)
    # Powers of two, which are the same for a whole bucket, whatever order its texts come in.
    widths = 2 ** np.ceil(np.log2(np.maximum(lengths, 1)))
    bounds = [0]
    while bounds[-1] < len(lengths):
        widest = np.maximum.accumulate(widths[bounds[-1] : bounds[-1] + batch_size])
        fitting = np.count_nonzero(widest * np.arange(1, len(widest) + 1) <= room)
        bounds.append(bounds[-1] + max(int(fitting), 1))
    return np.array(bounds)


def _spans(bounds: np.ndarray) -> tf.Tensor:
    return tf.constant(np.stack([bounds[:-1], bounds[1:]], 1), tf.int32)


def prefetched(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Without autotuning, whose thread can miss the signal to stop and hold `fit` up a minute."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.prefetch(4).with_options(options)


def _reader(tokens: np.ndarray) -> Callable[[tf.Tensor], tf.Tensor]:
    if isinstance(tokens, np.memmap):
        return lambda at: tf.ensure_shape(tf.numpy_function(tokens.take, [at], tf.int32), at.shape)
    return functools.partial(
        tf.gather, tf.constant(tokens if len(tokens) else np.zeros(1, np.int32))
    )
