"""The encoder of `mvcnn_plus` on texts that lie end to end, with no padding.

It computes what `GatedContext`, `WideConv2D` and `MaxMeanPooling` do, from their own weights.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.graph_ops import ranges, row_numbers, spread
from mvcnn_tf.layers import GatedContext, MaxMeanPooling, WideConv2D
from mvcnn_tf.layers.gated_context import RECENT_WORDS


class PackedWeights(NamedTuple):
    """The gate's kernel in four parts, and the convolution's.

    Attributes:
        of_word: For the values and for the gates, `[width, 4 * width]`: a word's four roles.
        of_position: For each again, `[3, width]`, whose last row is the bias.
        filters: A kernel and a bias for each size.
    """

    of_word: list[tf.Tensor]
    of_position: list[tf.Tensor]
    filters: list[tuple[tf.Tensor, tf.Tensor]]


def can_pack(encoder: keras.Model) -> bool:
    _, *layers = encoder.layers
    return (
        [type(layer) for layer in layers] == [GatedContext, WideConv2D, MaxMeanPooling]
        and layers[1].activation is keras.activations.relu
        and layers[1].use_bias
    )


def packed_weights(encoder: keras.Model) -> PackedWeights:
    _, gate, convolution, _ = encoder.layers
    width = gate.kernel.shape[1] // 2
    # The layer takes twice the mean of the recent words, and `_gated` their sum.
    *near, recent, of_position = tf.split(gate.kernel, [width] * 4 + [2])
    roles = tf.stack([*near, recent * (2 / RECENT_WORDS)], 1)
    of_word = [tf.reshape(half, [width, -1]) for half in tf.split(roles, 2, 2)]
    of_position = tf.split(tf.concat([of_position, gate.bias[None]], 0), 2, 1)
    kernels = [tf.reshape(kernel, [-1, kernel.shape[2]]) for kernel in convolution.kernels]
    biases = tf.split(convolution.bias, len(kernels))
    return PackedWeights(of_word, of_position, list(zip(kernels, biases, strict=True)))


def encode_packed(
    weights: PackedWeights, vectors: tf.Tensor, places: tf.Tensor, splits: tf.Tensor
) -> tf.Tensor:
    """Sentence vectors. `vectors` has a row for each distinct word; the rest is as in `Tokens`."""
    width, count = vectors.shape[1], tf.size(splits) - 1
    sizes = [kernel.shape[0] // width for kernel, _ in weights.filters]
    texts, lengths = row_numbers(splits), splits[1:] - splits[:-1]

    # The tokens stand in one line, with a gap that no window can reach across around each text.
    gap = max(RECENT_WORDS + 1, max(sizes) - 1)
    starts = splits[:-1] + gap * tf.range(1, count + 1)
    _, slots = ranges(starts, starts + lengths)
    size = tf.size(places) + gap * (count + 1)
    tokens = spread(tf.range(1, tf.size(places) + 1), slots, size)

    length = tf.cast(tf.gather(lengths, texts), tf.float32)
    step = tf.cast(slots - tf.gather(starts, texts), tf.float32)
    position = tf.stack([(2 * step + 1) / length - 1, tf.math.log(length) / 3, tf.ones_like(step)])
    rows = _gated(weights, vectors, places, position, slots, size)

    maxima, sums, filled = [], [], tf.minimum(lengths, 1)
    for size, (kernel, bias) in zip(sizes, weights.filters, strict=True):
        windows, owners = rows[1:], texts
        if size > 1:
            window_splits, ends = ranges(starts, starts + lengths + (size - 1) * filled)
            members = _windows([tokens] * size, ends)
            windows = tf.reshape(tf.gather(rows, members), [-1, size * width])
            owners = row_numbers(window_splits)
        maps = tf.nn.relu(tf.nn.bias_add(windows @ kernel, bias))
        maxima.append(tf.math.segment_max(maps, owners))
        sums.append(tf.math.segment_sum(maps, owners))

    pooled = tf.concat([*maxima, *sums], 1)  # without the empty texts at the end
    maximum, total = tf.split(tf.pad(pooled, [[0, count - tf.shape(pooled)[0]], [0, 0]]), 2, 1)
    steps = tf.cast(tf.maximum(lengths + (max(sizes) - 1), 1), tf.float32)[:, None]
    return tf.concat([maximum, total / steps], 1)


def _gated(
    weights: PackedWeights,
    vectors: tf.Tensor,
    places: tf.Tensor,
    position: tf.Tensor,
    slots: tf.Tensor,
    size: tf.Tensor,
) -> tf.Tensor:
    """A row of zeros, and then one for each token. They stand in `slots`, in a line of `size`."""
    rows, numbers = tf.concat([tf.zeros([1, vectors.shape[1]]), vectors], 0), places + 1
    words = spread(numbers, slots, size)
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

    values, gates = map(linear, weights.of_word, weights.of_position)
    return tf.gather(rows, tf.pad(numbers, [[1, 0]])) + values * tf.sigmoid(gates)


def _windows(lines: list[tf.Tensor], ends: tf.Tensor) -> tf.Tensor:
    """`[ends, lines]`: the slots up to each end, the nth of them from the nth line.

    Gathering whole rows is several times faster than gathering single numbers.
    """
    last = len(lines) - 1
    shifted = tf.stack([line[n : n - last or None] for n, line in enumerate(lines)])
    return tf.gather(tf.transpose(shifted), ends - last)
