"""Hashes of words and of their character n-grams, in integer arithmetic that any runtime has.

The hash of code points c1 ... cn is h(n), where h(0) = 0 and h(i) = (h(i-1) * BASE + ci) mod PRIME.
A word is its first `LONGEST_WORD` characters between the marks `START` and `END`. Saved models
depend on all of this.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

BASE = 1_500_450_271
PRIME = 2**31 - 1
LONGEST_WORD = 256
GRAM_SIZES = (2, 3, 4, 5)
START, END = "\x02", "\x03"  # controls, which no token holds

_POWERS = np.array([pow(BASE, n, PRIME) for n in range(LONGEST_WORD + 2)], np.int64)


class Spelling(NamedTuple):
    """The hashes of a batch of tokens. Each distinct word is hashed once.

    Attributes:
        places: `[batch, time]`, each token's position among the distinct words; 0 is padding.
        words: `[distinct]`, the hash of each whole word; padding's is 0.
        grams: `[n]`, the hashes of the n-grams of all words of two or more characters.
        owners: `[n]`, ascending: the position of each n-gram's word.
    """

    places: tf.Tensor
    words: tf.Tensor
    grams: tf.Tensor
    owners: tf.Tensor


def distinct_words(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct ones of `[batch, time]` tokens, padding ("") first, and each token's place."""
    words, places = tf.unique(tf.concat([[""], tf.reshape(tokens, [-1])], 0))
    return words, tf.reshape(places[1:], tf.shape(tokens))


def spell(words: tf.Tensor, places: tf.Tensor) -> Spelling:
    """Takes what `distinct_words` gives."""
    marked = START + tf.strings.substr(words, 0, LONGEST_WORD, unit="UTF8_CHAR") + END
    splits, flat = tf.raw_ops.UnicodeDecode(input=marked, input_encoding="UTF-8", Tsplits=tf.int32)
    lengths = splits[1:] - splits[:-1]
    owners = row_numbers(splits)
    left = tf.gather(splits[1:], owners) - tf.range(tf.size(flat))  # this character and the rest
    codes = tf.cast(flat, tf.int64)

    weighted = codes * tf.gather(_POWERS, left - 1) % PRIME
    whole = tf.math.segment_sum(weighted, owners) % PRIME
    # Column n - 1 is the hash of the n characters from each position on.
    padded, runs = tf.pad(codes, [[0, max(GRAM_SIZES)]]), [codes]
    for size in range(2, max(GRAM_SIZES) + 1):
        runs.append((runs[-1] * BASE + padded[size - 1 : size - 1 + tf.size(flat)]) % PRIME)
    fits = (left * tf.gather(tf.cast(lengths > 3, tf.int32), owners))[:, None] >= GRAM_SIZES
    chosen = tf.where(fits)
    grams = tf.gather_nd(tf.stack([runs[size - 1] for size in GRAM_SIZES], 1), chosen)
    whole *= tf.cast(lengths > 2, tf.int64)
    return Spelling(places, whole, grams, tf.gather(owners, chosen[:, 0]))


def row_numbers(splits: tf.Tensor) -> tf.Tensor:
    """The row of each value of a ragged tensor. `tf.repeat` does this through a padded mask."""
    return tf.cumsum(tf.math.bincount(splits[1:], minlength=splits[-1] + 1))[:-1]
