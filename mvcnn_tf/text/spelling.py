"""The hashes of `mvcnn_runtime.hashing`, in TensorFlow ops."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mvcnn_runtime.hashing import (
    BASE,
    END,
    GRAM_SIZES,
    LONGEST_WORD,
    PRIME,
    START,
    UNSPACED,
    joined,
)
from mvcnn_tf.graph_ops import distinct_in_each, if_any, row_numbers, spread

_POWERS = np.array([pow(BASE, n, PRIME) for n in range(LONGEST_WORD + 2)], np.int64)


class Spelling(NamedTuple):
    """The hashes of some distinct words.

    Attributes:
        words: `[words]`, the hash of each whole word. That of "", which is padding, is 0.
        grams: `[n]`, the hashes of the n-grams of all words of two or more characters.
        owners: `[n]`, ascending: the position of each n-gram's word.
        clusters: `[words]`, what `Tokenizer.clusters` says of them.
    """

    words: tf.Tensor
    grams: tf.Tensor
    owners: tf.Tensor
    clusters: tf.Tensor | None = None


def spell(words: tf.Tensor) -> Spelling:
    """Hashes a vector of strings."""
    marked = START + tf.strings.substr(words, 0, LONGEST_WORD, unit="UTF8_CHAR") + END
    splits, flat = tf.raw_ops.UnicodeDecode(input=marked, input_encoding="UTF-8", Tsplits=tf.int32)
    lengths = splits[1:] - splits[:-1]
    owners = row_numbers(splits)
    left = tf.gather(splits[1:], owners) - tf.range(tf.size(flat))  # this character and the rest
    codes = tf.cast(flat, tf.int64)

    weighted = codes * tf.gather(_POWERS, left - 1) % PRIME
    of_words = tf.math.segment_sum(weighted, owners) % PRIME
    # Column n - 1 is the hash of the n characters from each position on.
    padded, runs = tf.pad(codes, [[0, max(GRAM_SIZES)]]), [codes]
    for size in range(2, max(GRAM_SIZES) + 1):
        runs.append((runs[-1] * BASE + padded[size - 1 : size - 1 + tf.size(flat)]) % PRIME)
    fits = (left * tf.gather(tf.cast(lengths > 3, tf.int32), owners))[:, None] >= GRAM_SIZES
    chosen = tf.where(fits)
    grams = tf.gather_nd(tf.stack([runs[size - 1] for size in GRAM_SIZES], 1), chosen)
    of_words *= tf.cast(lengths > 2, tf.int64)
    return Spelling(of_words, grams, tf.gather(owners, chosen[:, 0]))


def pairs_and_triples(
    hashes: tf.Tensor, places: tf.Tensor, splits: tf.Tensor, clusters: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each text's distinct pairs of words, and triples of unspaced ones: its number, their hash.

    Text i is the words whose hashes are at `places[splits[i] : splits[i + 1]]`. `clusters` is
    what `Tokenizer.clusters` says of those words.
    """
    count, texts = tf.size(splits) - 1, row_numbers(splits)
    # The words' hashes in a line, with a 0 before, between and after the texts.
    slots = tf.range(1, tf.size(texts) + 1) + texts
    line = spread(tf.gather(hashes, places), slots, tf.size(texts) + count + 1)
    pairs = joined(line[:-1], line[1:])
    owners = row_numbers(splits + tf.range(count + 1))

    of_words = _is_unspaced(hashes) if clusters is None else _is_unspaced(hashes) | clusters
    any_unspaced = tf.cast(of_words, tf.int32)

    def with_triples() -> tuple[tf.Tensor, tf.Tensor]:
        unspaced = spread(tf.gather(any_unspaced, places), slots, tf.size(line)) > 0
        at = tf.where(unspaced[:-2] & unspaced[1:-1] & unspaced[2:])[:, 0]
        triples = joined(tf.gather(pairs, at), tf.gather(line, at + 2))
        return tf.concat([owners, tf.gather(owners, at)], 0), tf.concat([pairs, triples], 0)

    owners, pairs = distinct_in_each(*if_any(any_unspaced, with_triples, lambda: (owners, pairs)))
    # An empty text has only the pair of its two ends, which does not count.
    kept = tf.where(tf.gather(splits[1:] > splits[:-1], owners))[:, 0]
    return tf.gather(owners, kept), tf.gather(pairs, kept)


def _is_unspaced(hashes: tf.Tensor) -> tf.Tensor:
    """Whether a word's hash is that of one `UNSPACED` character."""
    marks = (ord(START) * BASE**2 + ord(END)) % PRIME
    code = (hashes + (PRIME - marks)) * pow(BASE, -1, PRIME) % PRIME
    return (code >= UNSPACED.start) & (code < UNSPACED.stop)
