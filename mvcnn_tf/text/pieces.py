"""The search of `mvcnn_runtime.pieces`, in TensorFlow ops. `keys` are int32, and ascending."""

from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.hashing import BASE, LONGEST_WORD, PRIME, START, joined
from mvcnn_runtime.pieces import LONGEST_PHRASE, LONGEST_PIECE
from mvcnn_tf.graph_ops import row_numbers

Found = tuple[tf.Tensor, tf.Tensor]  # whose each row is, and the rows; in no order

_SIZES = np.arange(1, LONGEST_PIECE + 1, dtype=np.int32)
# Code points times this matrix are the hashes of their prefixes. No sum reaches 2 ** 56.
_PREFIX_POWERS = np.triu(
    [[pow(BASE, last - at, PRIME) for last in range(LONGEST_PIECE)] for at in range(LONGEST_PIECE)]
).astype(np.int64)


def piece_rows(words: tf.Tensor, keys: Any) -> Found:
    """Each round cuts one piece from every word that has characters left."""
    marked = START + tf.strings.substr(words, 0, LONGEST_WORD, unit="UTF8_CHAR")
    splits, flat = tf.raw_ops.UnicodeDecode(input=marked, input_encoding="UTF-8", Tsplits=tf.int32)
    codes = tf.pad(tf.cast(flat, tf.int64), [[0, LONGEST_PIECE]])

    def cut(at: tf.Tensor, ends: tf.Tensor, owners: tf.Tensor, *done: tf.Tensor) -> list[tf.Tensor]:
        windows = tf.gather(codes, at[:, None] + (_SIZES - 1))
        rows, is_known = _search(keys, tf.matmul(windows, _PREFIX_POWERS) % PRIME)
        fits = is_known & ((ends - at)[:, None] >= _SIZES)
        sizes = tf.reduce_max(tf.cast(fits, tf.int32) * _SIZES, 1)
        steps = tf.maximum(sizes, 1)
        longest = tf.gather(rows, steps - 1, batch_dims=1)
        left = _where(at + steps < ends, at + steps, ends, owners)
        return [*left, *_appended(done, _where(sizes > 0, owners, longest))]

    return _in_rounds(cut, [splits[:-1], splits[1:], tf.range(tf.size(words))])


def phrase_rows(hashes: tf.Tensor, splits: tf.Tensor, keys: Any) -> Found:
    """Text i is the tokens with `hashes[splits[i] : splits[i + 1]]`. Each round adds a token."""
    texts, seconds = row_numbers(splits), tf.range(1, tf.size(hashes) + 1)
    ends = tf.minimum(tf.gather(splits[1:], texts), seconds + (LONGEST_PHRASE - 1))

    def grow(
        at: tf.Tensor, ends: tf.Tensor, owners: tf.Tensor, so_far: tf.Tensor, *done: tf.Tensor
    ) -> list[tf.Tensor]:
        longer = joined(so_far, tf.gather(hashes, at))
        rows, is_known = _search(keys, longer)
        left = _where(is_known & (at + 1 < ends), at + 1, ends, owners, longer)
        return [*left, *_appended(done, _where(is_known, owners, rows))]

    return _in_rounds(grow, _where(seconds < ends, seconds, ends, texts, hashes))


def _search(keys: Any, hashes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each hash's row, and whether it has one."""
    wanted = tf.cast(hashes, tf.int32)
    after = tf.raw_ops.UpperBound(sorted_inputs=keys[None], values=tf.reshape(wanted, [1, -1]))
    rows = tf.reshape(tf.maximum(after - 1, 0), tf.shape(wanted))
    return rows, tf.equal(tf.gather(keys, rows), wanted)


def _in_rounds(one_round: Any, searches: list[tf.Tensor]) -> Found:
    """`one_round` takes and gives the columns of the open searches, and then what was found."""
    state = [*searches, tf.zeros([0], tf.int32), tf.zeros([0], tf.int32)]
    *_, owners, rows = tf.while_loop(
        lambda at, *_: tf.size(at) > 0,
        one_round,
        state,
        shape_invariants=[tf.TensorShape([None])] * len(state),
        parallel_iterations=1,
    )
    return owners, rows


def _where(marks: tf.Tensor, *columns: tf.Tensor) -> list[tf.Tensor]:
    chosen = tf.reshape(tf.where(marks), [-1])
    return [tf.gather(column, chosen) for column in columns]


def _appended(columns: tuple[tf.Tensor, ...], more: list[tf.Tensor]) -> list[tf.Tensor]:
    return [tf.concat(pair, 0) for pair in zip(columns, more, strict=True)]
