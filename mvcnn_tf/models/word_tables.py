"""All that prediction needs to know of a word: read from a model, or folded into tables."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf

from mvcnn_tf.graph_ops import if_any
from mvcnn_tf.layers.character_ngrams import spelled_vectors
from mvcnn_tf.layers.multichannel_embedding import INT8_MAX
from mvcnn_tf.text.spelling import spell
from mvcnn_tf.text.vocabulary import UNKNOWN

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

Rows = Callable[[tf.Tensor], tf.Tensor]  # row numbers to float32 rows

_MOST_CACHED_SCORES = 2_000_000
_FOLDED_AT_ONCE = 16_384


class Described(NamedTuple):
    """Each of some distinct words.

    Attributes:
        vectors: `[words, width]`, what the encoder takes.
        hashes: `[words]`, from which those of pairs are made; None without a linear path.
        scores: `[words, 2 * (classes + 1)]`: what `WordTables.linear_rows` gives for the word
            itself, and the sum of that over its character n-grams.
    """

    vectors: tf.Tensor
    hashes: tf.Tensor | None = None
    scores: tf.Tensor | None = None


class StoredRows:
    """A table. With `scaled_along`, a value takes a byte, as does the scale that it shares."""

    def __init__(self, values: np.ndarray, scaled_along: int | None = None) -> None:
        self._by_row, self.scales = scaled_along == 1, None
        if scaled_along is not None:
            largest = np.abs(values).max(scaled_along, keepdims=True)
            self._step = max(float(largest.max()), 1e-20) / INT8_MAX**2
            scales = np.clip(np.ceil(largest / INT8_MAX / self._step), 1, INT8_MAX)
            self.scales = tf.Variable(scales.astype(np.int8), trainable=False)
            values = np.rint(values / (scales * self._step)).astype(np.int8)
        self.values = tf.Variable(values, trainable=False)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        values = tf.gather(self.values, rows)
        if self.scales is None:
            return values
        scales = tf.gather(self.scales, rows) if self._by_row else self.scales[0]
        return tf.cast(values, tf.float32) * (tf.cast(scales, tf.float32) * self._step)


class WordTables:
    """Reads a model's own variables, and so follows them as they change."""

    def __init__(self, model: "TextNetwork") -> None:
        lexicon, linear, embedding = model._lexicon, model._linear, model.embedding
        self.vocabulary = model._vocabulary.table
        self.vectors: Rows = embedding if lexicon is None else functools.partial(_projected, model)
        self.ngrams: Rows | None = None
        self.linear: Rows | None = None
        self.spells_known_words = False
        if lexicon is not None and lexicon.ngrams is not None:
            self.ngrams = functools.partial(tf.gather, lexicon.ngrams.table.value)
            self.ngram_kernel = lexicon.projection.kernels[1].value
            self.ngram_buckets = lexicon.ngrams.buckets
            self.spells_known_words = not lexicon.learns_new_words(embedding)
        if linear is not None:
            self.linear = lambda rows: tf.concat(
                [tf.gather(linear.table.value, rows), tf.gather(linear.idf.value, rows)[:, None]], 1
            )
            self.linear_buckets = linear.buckets

    def describe(self, words: tf.Tensor) -> Described:
        ids = self.vocabulary.lookup(words)
        return self._with_spelling(words, ids, self.vectors(ids))

    def linear_rows(self, rows: tf.Tensor) -> tf.Tensor:
        """For each row of the linear path, its weights times its IDF, and then its IDF squared."""
        assert self.linear is not None
        found = self.linear(rows)
        return found * found[..., -1:]

    def _with_spelling(self, words: tf.Tensor, ids: tf.Tensor, vectors: tf.Tensor) -> Described:
        if self.ngrams is None and self.linear is None:
            return Described(vectors)
        spelling = spell(words)
        if self.ngrams is not None:
            wanted = ids > 0 if self.spells_known_words else tf.equal(ids, UNKNOWN)
            spelled = spelled_vectors(spelling, wanted, self.ngrams, self.ngram_buckets)
            vectors += spelled @ self.ngram_kernel
        if self.linear is None:
            return Described(vectors)
        rows, places = tf.unique(tf.cast(spelling.grams % self.linear_buckets, tf.int32))
        of_grams = tf.raw_ops.SparseSegmentSumWithNumSegments(
            data=self.linear_rows(rows),
            indices=places,
            segment_ids=spelling.owners,
            num_segments=tf.size(words),
        )
        scores = tf.concat([self.linear_rows(spelling.words % self.linear_buckets), of_grams], 1)
        return Described(vectors, spelling.words, scores)


class FoldedTables(WordTables):
    """A copy in which a known word's channels, spelling and projection are one row.

    Args:
        model: It must not change afterwards.
        quantize: Whether the tables take a byte a value.
        cache_scores: Whether to keep the linear scores of frequent words, which is faster.
    """

    def __init__(
        self, model: "TextNetwork", quantize: bool = False, cache_scores: bool = True
    ) -> None:
        super().__init__(model)
        live, words = WordTables(model), model._vocabulary.tokens
        by_row, by_column = (1, 0) if quantize else (None, None)

        self.cache = None
        if cache_scores and self.linear is not None:
            count = max(_MOST_CACHED_SCORES // (2 * len(model.labels) + 2), UNKNOWN + 1)
            parts = [live.describe(part)[1:] for part in _in_parts(words[:count])]
            self.cache = [StoredRows(np.concatenate(column)) for column in zip(*parts, strict=True)]
        live.linear = None  # whose scores, with many classes, would dwarf the vectors
        if model._lexicon is None and not quantize:
            return  # There is nothing to fold, and the tables may be large.
        if self.spells_known_words:
            vectors = np.concatenate([live.describe(part).vectors for part in _in_parts(words)])
            vectors[UNKNOWN] = live.vectors(tf.constant([UNKNOWN]))[0]
        else:
            vectors = np.concatenate([live.vectors(i) for i in _in_parts(tf.range(len(words)))])
        self.vectors, self.spells_known_words = StoredRows(vectors, by_row), False
        if self.ngrams is not None:
            self.ngrams = StoredRows(self.ngrams(tf.range(self.ngram_buckets)).numpy(), by_row)
        if self.linear is not None:
            self.linear = StoredRows(self.linear(tf.range(self.linear_buckets)).numpy(), by_column)

    def describe(self, words: tf.Tensor) -> Described:
        if self.cache is None:
            return super().describe(words)
        ids, last = self.vocabulary.lookup(words), self.cache[0].values.shape[0] - 1
        cached = Described(self.vectors(ids), *(rows(tf.minimum(ids, last)) for rows in self.cache))
        missing = tf.equal(ids, UNKNOWN) | (ids > last)

        def completed() -> Described:
            at = tf.where(missing)
            spelled = self._with_spelling(*(tf.gather_nd(x, at) for x in (words, ids, cached[0])))
            pairs = zip(cached, spelled, strict=True)
            return Described(*(tf.tensor_scatter_nd_update(old, at, new) for old, new in pairs))

        return if_any(tf.cast(missing, tf.int32), completed, lambda: cached)


def _projected(model: "TextNetwork", ids: tf.Tensor) -> tf.Tensor:
    assert model._lexicon is not None
    return model.embedding(ids) @ model._lexicon.projection.kernels[0]


def _in_parts(values: tf.Tensor) -> list[tf.Tensor]:
    return [values[at : at + _FOLDED_AT_ONCE] for at in range(0, len(values), _FOLDED_AT_ONCE)]
