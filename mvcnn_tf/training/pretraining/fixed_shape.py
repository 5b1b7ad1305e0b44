"""The DCNN's blocks for texts that all have one short length, as the language model's windows do.

They read the layers' own weights and give the layers' results, several times as fast. A
convolution is one matrix product, pooling is a fixed list of comparisons, and the batch is the
last axis, along which a processor's vector instructions then run. The cost of both steps grows with
the square of the length, so whole sentences are faster in the layers.
"""

from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers import DynamicKMaxPooling, Folding, RowBias, WideConv2D
from mvcnn_tf.layers.k_max import share_of_length
from mvcnn_tf.network.chain import as_chain

_BLOCK = [WideConv2D, Folding, DynamicKMaxPooling, RowBias]


class Block(NamedTuple):
    convolution: WideConv2D
    pooling: DynamicKMaxPooling
    bias: RowBias


class FixedShapeDCNN(NamedTuple):
    """An encoder that is some DCNN blocks, then `Flatten`, then the layers in `top`."""

    blocks: list[Block]
    top: list[keras.layers.Layer]

    def encode(self, vectors: tf.Tensor) -> tf.Tensor:
        """What the encoder gives for `vectors`, `[batch, time, rows]`, with no step masked."""
        length = vectors.shape[1]
        x = tf.transpose(vectors, [2, 1, 0])[:, :, None]  # [rows, time, maps, batch]
        for convolution, pooling, bias in self.blocks:
            x = _convolve_and_fold(x, convolution.kernels[0].value)
            x = _k_max(x, _k(pooling, length))
            x = bias.activation(x + bias.bias.value[:, None, :, None])
        rows, time, maps, _ = x.shape
        x = tf.reshape(tf.transpose(x, [3, 1, 0, 2]), [-1, time * rows * maps])
        for layer in self.top:
            x = layer(x)
        return x


def as_fixed_shape(encoder: keras.Model) -> FixedShapeDCNN | None:
    """None if the encoder is no DCNN."""
    links, blocks = as_chain(encoder) or [], []
    while [type(link.layer) for link in links[: len(_BLOCK)]] == _BLOCK:
        convolution, _, pooling, bias = (link.layer for link in links[: len(_BLOCK)])
        is_linear = convolution.activation is keras.activations.linear and not convolution.use_bias
        if not (convolution.rowwise and is_linear and links[2].takes_lengths):
            return None
        blocks.append(Block(convolution, pooling, bias))
        links = links[len(_BLOCK) :]
    if not blocks or not links or type(links[0].layer) is not keras.layers.Flatten:
        return None
    return FixedShapeDCNN(blocks, [link.layer for link in links[1:]])


def _convolve_and_fold(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`kernel` is `[size, rows, maps, filters]`. Each pair of rows has one banded matrix."""
    if x.shape[0] % 2:
        x = tf.pad(x, [[0, 1], [0, 0], [0, 0], [0, 0]])
        kernel = tf.pad(kernel, [[0, 0], [0, 1], [0, 0], [0, 0]])
    size, rows, maps, filters = kernel.shape
    pairs, time = rows // 2, x.shape[1]
    outputs = time + size - 1
    taps = np.arange(time) - np.arange(outputs)[:, None] + size - 1  # from each step to each output
    band = np.float32(taps[:, :, None] == np.arange(size))
    by_pair = tf.reshape(kernel, [size, pairs, 2, maps, filters])
    matrices = tf.einsum("ots,sprmf->pofrtm", band, by_pair)
    matrices = tf.reshape(matrices, [pairs, outputs * filters, 2 * time * maps])
    y = matrices @ tf.reshape(x, [pairs, 2 * time * maps, -1])
    return tf.reshape(y, [pairs, outputs, filters, -1])


def _k(pooling: DynamicKMaxPooling, length: int) -> int:
    return max(pooling.k_top, share_of_length(length, pooling.layer, pooling.total_layers))


def _k_max(x: tf.Tensor, k: int) -> tf.Tensor:
    rows, time, maps, _ = x.shape

    @tf.custom_gradient  # or each comparison's result would be kept for the way back
    def pool(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        places = _places(tf.unstack(x, axis=1), min(k, time))
        slots = np.arange(1, k + 1, dtype=np.float32)[:, None]
        # Not `places[:, t, None]`: the graph optimizer loses the new axis of a slice of a stack.
        by_step = [_only_at(places[:, t : t + 1], slots, x[:, t : t + 1]) for t in range(time)]

        def gradient(of_pooled: tf.Tensor) -> tf.Tensor:
            return tf.add_n([_only_at(places, slots[n], of_pooled[:, n : n + 1]) for n in range(k)])

        return tf.add_n(by_step), gradient

    return tf.reshape(pool(tf.reshape(x, [rows, time, -1])), [rows, k, maps, -1])


def _only_at(places: tf.Tensor, slots: np.ndarray, values: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(places, slots), values, 0.0)


def _places(steps: list[tf.Tensor], k: int) -> tf.Tensor:
    """Numbers the k largest of `steps` from 1, in their order, and gives the others 0."""
    least = _kth_largest(steps, k)
    # What the larger values leave goes to the earliest of those that tie with the least.
    ties_left = k - tf.add_n([tf.cast(step > least, tf.float32) for step in steps])
    count, places = tf.zeros_like(least), []
    for step in steps:
        is_tied = tf.equal(step, least)
        ties_left -= tf.cast(is_tied, tf.float32)
        kept = tf.cast((step > least) | (is_tied & (ties_left >= 0)), tf.float32)
        count += kept
        places.append(count * kept)
    return tf.stack(places, 1)


def _kth_largest(steps: list[tf.Tensor], k: int) -> tf.Tensor:
    """An insertion sort that keeps only the k largest."""
    largest: list[tf.Tensor] = []
    for step in steps:
        for rank, held in enumerate(largest):
            largest[rank], step = tf.maximum(held, step), tf.minimum(held, step)
        if len(largest) < k:
            largest.append(step)
    return largest[-1]
