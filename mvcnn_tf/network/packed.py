"""Runs a folded encoder on texts that lie end to end, which is faster than on padded ones.

It serves a gate, then a convolution with ReLU, then max and mean pooling.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_tf.graph_ops import ranges, row_numbers, spread
from mvcnn_tf.layers.gated_context import RECENT_WORDS
from mvcnn_tf.layers.operation import Operation


def can_pack(operations: Sequence[Operation]) -> bool:
    if [operation.kind for operation in operations] != ["gate", "convolution", "max_and_mean"]:
        return False
    convolution = operations[1]
    return convolution.settings["activation"] == "relu" and "bias" in convolution.arrays


def encode_packed(
    operations: Sequence[Operation], vectors: tf.Tensor, places: tf.Tensor, splits: tf.Tensor
) -> tf.Tensor:
    """Sentence vectors. `vectors` has a row for each distinct word; the rest is as in `Tokens`."""
    gate, convolution, _ = (operation.arrays for operation in operations)
    kernels = [convolution[f"kernel_{number}"] for number in range(len(convolution) - 1)]
    widest, count = max(kernel.shape[0] for kernel in kernels), tf.size(splits) - 1
    texts, lengths = row_numbers(splits), splits[1:] - splits[:-1]

    # The tokens stand in one line, with a gap that no window can reach across around each text.
    gap = max(RECENT_WORDS + 1, widest - 1)
    starts = splits[:-1] + gap * tf.range(1, count + 1)
    _, slots = ranges(starts, starts + lengths)
    line_length = tf.size(places) + gap * (count + 1)
    tokens = spread(tf.range(1, tf.size(places) + 1), slots, line_length)

    length = tf.cast(tf.gather(lengths, texts), tf.float32)
    step = tf.cast(slots - tf.gather(starts, texts), tf.float32)
    position = tf.stack([(2 * step + 1) / length - 1, tf.math.log(length) / 3, tf.ones_like(step)])
    rows = _gated(_gate_matrices(**gate), vectors, places, position, slots, line_length)

    maxima, sums, filled = [], [], tf.minimum(lengths, 1)
    for kernel, bias in zip(kernels, tf.split(convolution["bias"], len(kernels)), strict=True):
        size, width, filters = kernel.shape
        windows, owners = rows[1:], texts
        if size > 1:
            window_splits, ends = ranges(starts, starts + lengths + (size - 1) * filled)
            members = _windows([tokens] * size, ends)
            windows = tf.reshape(tf.gather(rows, members), [-1, size * width])
            owners = row_numbers(window_splits)
        maps = tf.nn.relu(tf.nn.bias_add(windows @ tf.reshape(kernel, [-1, filters]), bias))
        maxima.append(tf.math.segment_max(maps, owners))
        sums.append(tf.math.segment_sum(maps, owners))

    pooled = tf.concat([*maxima, *sums], 1)  # without the empty texts at the end
    maximum, total = tf.split(tf.pad(pooled, [[0, count - tf.shape(pooled)[0]], [0, 0]]), 2, 1)
    steps = tf.cast(tf.maximum(lengths + (widest - 1), 1), tf.float32)[:, None]
    return tf.concat([maximum, total / steps], 1)


def _gate_matrices(kernel: Any, bias: Any) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """A pair of matrices for the gate's values, and a pair for its gates.

    The first of a pair, `[width, 4 * width]`, takes a word to its products in four roles. The
    second, `[3, width]`, is for its position, and its last row is the bias.
    """
    width = kernel.shape[1] // 2
    *near, recent, of_position = tf.split(kernel, [width] * 4 + [2])
    # The layer takes twice the mean of the recent words, and `_gated` their sum.
    roles = tf.stack([*near, recent * (2 / RECENT_WORDS)], 1)
    of_word = [tf.reshape(half, [width, -1]) for half in tf.split(roles, 2, 2)]
    of_position = tf.split(tf.concat([of_position, tf.reshape(bias, [1, -1])], 0), 2, 1)
    return list(zip(of_word, of_position, strict=True))


def _gated(
    matrices: list[tuple[tf.Tensor, tf.Tensor]],
    vectors: tf.Tensor,
    places: tf.Tensor,
    position: tf.Tensor,
    slots: tf.Tensor,
    line_length: tf.Tensor,
) -> tf.Tensor:
    """A row of zeros, and then one for each token. They stand in the `slots` of a line."""
    rows, numbers = tf.concat([tf.zeros([1, vectors.shape[1]]), vectors], 0), places + 1
    words = spread(numbers, slots, line_length)
    before, own, after, recent = tf.unstack(4 * words + np.arange(4, dtype=np.int32)[:, None])
    lines = [*[recent] * RECENT_WORDS, before, own, after]
    members = _windows(lines, slots + 1)
    owners = tf.broadcast_to(tf.range(1, tf.size(places) + 1)[:, None], tf.shape(members))
    members, owners = tf.reshape(members, [-1]), tf.reshape(owners, [-1])
    position, count = tf.pad(position, [[0, 0], [1, 0]]), tf.size(places) + 1

    def linear(of_word: tf.Tensor, of_position: tf.Tensor) -> tf.Tensor:
        # Each distinct word is multiplied once, and a token's products are summed where they lie.
        products = tf.reshape(rows @ of_word, [-1, rows.shape[1]])
        sums = tf.raw_ops.SparseSegmentSumWithNumSegments(
            data=products, indices=members, segment_ids=owners, num_segments=count
        )
        return sums + tf.matmul(position, of_position, transpose_a=True)

    values, gates = (linear(*pair) for pair in matrices)
    return tf.gather(rows, tf.pad(numbers, [[1, 0]])) + values * tf.sigmoid(gates)


def _windows(lines: list[tf.Tensor], ends: tf.Tensor) -> tf.Tensor:
    """`[ends, lines]`: the slots up to each end, the nth of them from the nth line.

    Gathering whole rows is several times faster than gathering single numbers.
    """
    last = len(lines) - 1
    shifted = tf.stack([line[n : n - last or None] for n, line in enumerate(lines)])
    return tf.gather(tf.transpose(shifted), ends - last)
