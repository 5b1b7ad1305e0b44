"""`mvcnn_runtime.normalization` in core TensorFlow ops, none of which normalizes Unicode."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mvcnn_runtime.normalization import (
    HANGUL_LEADS,
    HANGUL_SYLLABLES,
    HANGUL_TRAILS,
    HANGUL_VOWELS,
    combining_classes,
    compositions,
    folds,
    joining,
)
from mvcnn_tf.graph_ops import if_any, ranges

_TEXT_START = 0  # a control, which no decoded text holds
_CODE_POINTS = 0x110000
_RANKS = 256
_SYLLABLES_OF_A_VOWEL = len(HANGUL_TRAILS) + 1


def normalized(texts: tf.Tensor) -> tf.Tensor:
    """For a vector of strings, whose invalid bytes and controls become spaces."""
    splits, codes = tf.raw_ops.UnicodeDecode(
        input=" " + texts,
        input_encoding="UTF-8",
        replacement_char=ord(" "),
        replace_control_characters=True,
    )
    # The texts lie end to end, each after a character that joins nothing.
    starts = tf.fill(tf.shape(texts), _TEXT_START)
    codes = _folded(tf.tensor_scatter_nd_update(codes, splits[:-1, None], starts))
    ranks = _looked_up({code: combining_classes().get(code, 0) for code in joining()}, codes, -1)
    codes = if_any(ranks + 1, lambda: _composed(*_sorted(codes, ranks)), lambda: codes)
    splits = tf.where(tf.equal(tf.concat([codes, [_TEXT_START]], 0), _TEXT_START))[:, 0]
    texts = tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding="UTF-8"
    )
    return tf.strings.substr(texts, 1, -1)


def _folded(codes: tf.Tensor) -> tf.Tensor:
    changed = sorted(folds())
    parts = np.array([ord(part) for code in changed for part in folds()[code]], np.int32)
    bounds = np.cumsum([0, *(len(folds()[code]) for code in changed)], dtype=np.int32)
    rows, found = _positions(np.array(changed, np.int32), codes)
    # A character that stays is taken from the text, which is put after the table.
    own = tf.range(tf.size(codes)) + len(parts)
    bounds = tf.constant(bounds)
    starts = tf.where(found, tf.gather(bounds, rows), own)
    ends = tf.where(found, tf.gather(bounds, rows + 1), own + 1)
    return tf.gather(tf.concat([parts, codes], 0), ranges(starts, ends)[1])


def _sorted(codes: tf.Tensor, ranks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each run of marks in the order of their ranks. A character that joins nothing has rank -1."""

    def in_order() -> tuple[tf.Tensor, tf.Tensor]:
        size = tf.size(codes, tf.int64)
        keys = tf.cumsum(tf.cast(ranks <= 0, tf.int64)) * _RANKS + tf.cast(ranks, tf.int64)
        order = tf.math.top_k(-(keys * size + tf.range(size)), tf.size(codes)).indices
        return tf.gather(codes, order), tf.gather(ranks, order)

    misplaced = (ranks[1:] > 0) & (ranks[1:] < ranks[:-1])
    return if_any(tf.cast(misplaced, tf.int32), in_order, lambda: (codes, ranks))


def _composed(codes: tf.Tensor, ranks: tf.Tensor) -> tf.Tensor:
    """In each round, every letter takes in the first character that it can. Few take in three."""

    def one_round(codes: tf.Tensor, ranks: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # A mark keeps those of its own rank, and any letter, from the letter before it.
        is_letter = ranks <= 0
        free = (ranks[1:] >= 0) & (is_letter[:-1] | (ranks[:-1] < ranks[1:]))
        before = tf.where(free)[:, 0]
        letters = tf.where(is_letter)[:, 0]
        owners = tf.gather(letters, tf.searchsorted(letters, before, "right") - 1)
        joined = _joined(tf.gather(codes, owners), tf.gather(codes, before + 1))
        pairs = tf.where(joined > 0)[:, 0]
        takers = tf.gather(owners, pairs)
        firsts = tf.boolean_mask(pairs, takers > tf.pad(takers, [[1, 0]])[:-1])
        changed = tf.concat([tf.gather(owners, firsts), tf.gather(before, firsts) + 1], 0)
        values = tf.concat([tf.gather(joined, firsts), tf.fill(tf.shape(firsts), -1)], 0)
        codes = tf.tensor_scatter_nd_update(codes, changed[:, None], values)
        kept = tf.where(codes >= 0)[:, 0]
        return tf.gather(codes, kept), tf.gather(ranks, kept), tf.size(firsts) > 0

    shapes = (tf.TensorShape([None]), tf.TensorShape([None]), tf.TensorShape([]))
    return tf.while_loop(lambda *state: state[2], one_round, (codes, ranks, True), shapes)[0]


def _joined(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """The character that each pair makes, or 0."""
    pairs = {a * _CODE_POINTS + b: joined for (a, b), joined in compositions().items()}
    keys = tf.cast(first, tf.int64) * _CODE_POINTS + tf.cast(second, tf.int64)
    syllable = (first - HANGUL_LEADS.start) * len(HANGUL_VOWELS) + second - HANGUL_VOWELS.start
    with_vowel = HANGUL_SYLLABLES.start + syllable * _SYLLABLES_OF_A_VOWEL
    takes_vowel = _within(first, HANGUL_LEADS) & _within(second, HANGUL_VOWELS)
    is_open = tf.equal((first - HANGUL_SYLLABLES.start) % _SYLLABLES_OF_A_VOWEL, 0)
    takes_trail = _within(first, HANGUL_SYLLABLES) & is_open & _within(second, HANGUL_TRAILS)
    with_trail = first + second - HANGUL_TRAILS.start + 1
    return tf.where(
        takes_vowel, with_vowel, tf.where(takes_trail, with_trail, _looked_up(pairs, keys, 0))
    )


def _within(codes: tf.Tensor, span: range) -> tf.Tensor:
    return (codes >= span.start) & (codes < span.stop)


def _looked_up(table: Mapping[int, int], keys: tf.Tensor, default: int) -> tf.Tensor:
    listed = sorted(table)
    rows, found = _positions(np.array(listed, keys.dtype.as_numpy_dtype), keys)
    return tf.where(found, tf.gather([table[key] for key in listed], rows), default)


def _positions(ascending: np.ndarray, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each key is, and whether it is there at all."""
    listed = tf.constant(ascending)
    rows = tf.minimum(tf.searchsorted(listed, keys), len(ascending) - 1)
    return rows, tf.equal(tf.gather(listed, rows), keys)
