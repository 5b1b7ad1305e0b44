"""Hashes of words and of their character n-grams, in integer arithmetic that any runtime has.

The hash of code points c1 ... cn is h(n), where h(0) = 0 and h(i) = (h(i-1) * BASE + ci) mod PRIME.
A word is its first `LONGEST_WORD` characters between the marks `START` and `END`. The hash of two
words a and b is (a * PAIR_BASE + b + 1) mod PRIME, where either end of a text counts as a word of
hash 0. That of three, which only Chinese and Japanese characters have, joins the first pair's to
the third word's in the same way. Saved models depend on all of this.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mvcnn_tf.graph_ops import row_numbers

BASE = 1_500_450_271
PAIR_BASE = 1_103_515_245  # not the characters' own, or shifted spellings would collide
PRIME = 2**31 - 1
LONGEST_WORD = 256
GRAM_SIZES = (2, 3, 4, 5)
START, END = "\x02", "\x03"  # controls, which no token holds

UNSPACED = range(0x3040, 0xA000)  # kana and Chinese characters, each of which is a token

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
    """The distinct ones of `[batch, time]` tokens or ids, padding first, and each one's place."""
    words, places = tf.unique(tf.concat([tf.zeros([1], tokens.dtype), tf.reshape(tokens, [-1])], 0))
    return words, tf.reshape(places[1:], tf.shape(tokens))


def spell(words: tf.Tensor, places: tf.Tensor | None = None) -> Spelling:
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


def joined(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """The hash of a word, or of a pair, that is followed by a word."""
    return (first * PAIR_BASE + second + 1) % PRIME


def is_unspaced(hashes: tf.Tensor) -> tf.Tensor:
    """Whether a word's hash is that of one `UNSPACED` character."""
    marks = (ord(START) * BASE**2 + ord(END)) % PRIME
    code = (hashes + (PRIME - marks)) * pow(BASE, -1, PRIME) % PRIME
    return (code >= UNSPACED.start) & (code < UNSPACED.stop)
