"""Runs the parts of a folded network that read its large tables: words, spellings and n-grams."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_in_each, if_any, row_numbers
from mvcnn_tf.layers.character_ngrams import spelled_vectors
from mvcnn_tf.layers.linear_ngrams import LEAST_SQUARED_NORM
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.network.folding import Folded
from mvcnn_tf.network.padded import affine
from mvcnn_tf.quantization import row_count, take_rows
from mvcnn_tf.text.piece_vectors import PieceTable
from mvcnn_tf.text.spelling import pairs_and_triples, spell
from mvcnn_tf.text.tokenizer import Tokens
from mvcnn_tf.text.vocabulary import UNKNOWN


class WordFacts(NamedTuple):
    """All that prediction needs to know of some distinct words.

    Attributes:
        vectors: `[words, width]`, what the encoder takes.
        hashes: `[words]`, from which those of pairs are made; None without a linear path.
        scores: `[words, 2 * (classes + 1)]`: what `linear_rows` gives for the word itself, and
            the sum of that over its character n-grams.
    """

    vectors: tf.Tensor
    hashes: tf.Tensor | None = None
    scores: tf.Tensor | None = None


def word_facts(folded: Folded, words: tf.Tensor) -> WordFacts:
    """For a vector of strings. What has been precomputed for a word is not worked out again."""
    ids = folded.vocabulary.table.lookup(words)
    vectors = word_vectors(folded, ids)
    if folded.linear is None or "word_scores" not in folded.linear.arrays:
        return _with_spelling(folded, words, ids, vectors)

    hashes, scores = (folded.linear.arrays[name] for name in ("word_hashes", "word_scores"))
    last = row_count(scores) - 1
    rows = tf.minimum(ids, last)
    ready = WordFacts(vectors, take_rows(hashes, rows), take_rows(scores, rows))
    missing = tf.equal(ids, UNKNOWN) | (ids > last)

    def completed() -> WordFacts:
        at = tf.where(missing)
        spelled = _with_spelling(folded, *(tf.gather_nd(x, at) for x in (words, ids, vectors)))
        pairs = zip(ready, spelled, strict=True)
        return WordFacts(*(tf.tensor_scatter_nd_update(old, at, new) for old, new in pairs))

    return if_any(tf.cast(missing, tf.int32), completed, lambda: ready)


def word_vectors(folded: Folded, ids: tf.Tensor) -> tf.Tensor:
    """Without what their spelling adds."""
    look_ups = [operation for operation in folded.words if operation.kind == "look_up"]
    channels = [take_rows(operation.arrays["table"], ids) for operation in look_ups]
    return run_affine(folded.words[len(look_ups) :], tf.concat(channels, 1))


def table_of_pieces(pieces: Operation) -> PieceTable:
    return PieceTable(pieces.arrays["keys"], pieces.arrays["table"])


def run_affine(operations: Sequence[Operation], x: tf.Tensor) -> tf.Tensor:
    for operation in operations:
        x = affine(x, **operation.arrays, **operation.settings)
    return x


def linear_rows(linear: Operation, rows: tf.Tensor) -> tf.Tensor:
    """For each row of the linear path, its weights times its IDF, and then its IDF squared."""
    idf = tf.expand_dims(take_rows(linear.arrays["idf"], rows), -1)
    return tf.concat([take_rows(linear.arrays["table"], rows), idf], -1) * idf


def linear_logits(linear: Operation, sums: tf.Tensor) -> tf.Tensor:
    """`sums` is `[texts, 2, classes + 1]`: `linear_rows`, summed over each group of features."""
    scores, squares = tf.split(sums, [sums.shape[2] - 1, 1], 2)
    normalised = scores * tf.math.rsqrt(squares + LEAST_SQUARED_NORM)
    return tf.reduce_sum(normalised, 1) + linear.arrays["bias"]


def linear_sums(
    linear: Operation, tokens: Tokens, facts: WordFacts, clusters: tf.Tensor | None
) -> tf.Tensor:
    """What `linear_logits` takes, for tokenized texts."""
    count, texts = tf.size(tokens.splits) - 1, row_numbers(tokens.splits)
    owners, places = distinct_in_each(texts, tf.cast(tokens.places, tf.int64))
    sums = tf.raw_ops.SparseSegmentSumWithNumSegments(
        data=facts.scores, indices=places, segment_ids=owners, num_segments=count
    )
    owners, pairs = pairs_and_triples(facts.hashes, tokens.places, tokens.splits, clusters)
    rows = linear_rows(linear, pairs % row_count(linear.arrays["table"]))
    of_pairs = tf.math.unsorted_segment_sum(rows, owners, count)
    sums += tf.pad(of_pairs, [[0, 0], [0, rows.shape[1]]])  # they belong to the words' group
    return tf.reshape(sums, [count, 2, rows.shape[1]])


def _with_spelling(
    folded: Folded, words: tf.Tensor, ids: tf.Tensor, vectors: tf.Tensor
) -> WordFacts:
    if not folded.spelling and folded.linear is None:
        return WordFacts(vectors)
    spelling = spell(words)
    if folded.spelling:
        first, *rest = folded.spelling
        table = first.arrays["table"]
        wanted = ids > 0 if first.settings["known_words"] else tf.equal(ids, UNKNOWN)
        spelled = spelled_vectors(spelling, wanted, lambda n: take_rows(table, n), row_count(table))
        vectors += run_affine(rest, spelled)
    if folded.linear is None:
        return WordFacts(vectors)

    buckets = row_count(folded.linear.arrays["table"])
    rows, places = tf.unique(tf.cast(spelling.grams % buckets, tf.int32))
    of_grams = tf.raw_ops.SparseSegmentSumWithNumSegments(
        data=linear_rows(folded.linear, rows),
        indices=places,
        segment_ids=spelling.owners,
        num_segments=tf.size(words),
    )
    of_words = linear_rows(folded.linear, spelling.words % buckets)
    return WordFacts(vectors, spelling.words, tf.concat([of_words, of_grams], 1))
