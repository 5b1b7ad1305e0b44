"""The arithmetic of wide convolution, which `WideConv2D` and a folded network share."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers.masks import Mask, flatten_features

Activation = Callable[[tf.Tensor], tf.Tensor]

# From this many filters on, a matrix product for each tap beats one for all of them.
MANY_FILTERS = 32


def convolve(
    x: tf.Tensor,
    mask: Mask,
    kernels: Sequence[Any],
    bias: Any,
    activation: Activation,
    places: tf.Tensor | None = None,
) -> tf.Tensor:
    """The MVCNN's form: each kernel, `[size, depth, filters]`, spans all features.

    With `places`, `x` has a row for each distinct word, and the input is `x[places]`. Each row
    is then multiplied once, however often the batch repeats its word. Row 0 has to be zero.
    """
    sizes, filters = [kernel.shape[0] for kernel in kernels], kernels[0].shape[2]
    if filters >= MANY_FILTERS:
        x = _zeroed(x if places is None else tf.gather(x, places), mask)
        reached = _reached(mask, sizes, 1, x.dtype)
        return _tap_by_tap(x, kernels, bias, activation, reached)
    y = _all_taps_at_once(_zeroed(x, mask) if places is None else x, kernels, places)
    return activation(y if bias is None else y + bias) * _reached(mask, sizes, filters, x.dtype)


def convolve_rows(
    x: tf.Tensor, mask: Mask, kernel: Any, bias: Any, activation: Activation, banded: bool = True
) -> tf.Tensor:
    """The DCNN's form: `kernel` is `[size, rows, depth, filters]`, and rows do not mix.

    The sentences lie in one line, with zeros between them, which is cut into blocks. A block of
    outputs depends on two blocks of inputs, so each row takes one matrix product. That copies
    each input twice, where a window for each output would copy it `size` times.

    Without `banded`, each output does get its window. Its terms then stand in the same places of
    the product wherever it is in the text. The product has the precision of `kernel`.
    """
    size, rows, depth, filters = kernel.shape
    block, spanned = (max(size - 1, 1), 2) if banded else (1, size)
    batch, time = tf.shape(x)[0], tf.shape(x)[1] + size - 1
    line = tf.reshape(tf.pad(_zeroed(x, mask), [[0, 0], [size - 1, 0], [0, 0]]), [-1, rows, depth])
    steps = batch * time
    blocks = (steps + block - 1) // block
    line = tf.pad(line, [[0, (blocks + spanned - 1) * block - steps], [0, 0], [0, 0]])
    by_row = tf.reshape(tf.transpose(line, [1, 0, 2]), [rows, blocks + spanned - 1, block * depth])
    # `tf.slice`, because the gradient of slicing with brackets is ten times slower.
    shifted = [tf.slice(by_row, [0, first, 0], [-1, blocks, -1]) for first in range(spanned)]
    matrix = _banded(kernel, block, spanned * block)
    y = tf.cast(tf.cast(tf.concat(shifted, 2), matrix.dtype) @ matrix, x.dtype)
    y = tf.reshape(y, [rows, blocks * block, filters])
    y = tf.slice(tf.transpose(y, [1, 0, 2]), [0, 0, 0], [steps, -1, -1])
    y = tf.reshape(y, [batch, time, rows, filters])
    if bias is None and activation is keras.activations.linear:
        return y  # which is zero already where no real step reaches
    reached = tf.expand_dims(_reached(mask, [size], 1, x.dtype), 3)
    return activation(y if bias is None else y + bias) * reached


def convolved_mask(mask: Mask, sizes: Sequence[int], filters: int) -> Mask:
    """The outputs that a real step reaches. Each size's maps end at a time of their own."""
    features = _reached(mask, sizes, filters, tf.bool) if len(set(sizes)) > 1 else None
    return Mask(_overhang(mask.steps, max(sizes)) < max(sizes), features)


def _zeroed(x: tf.Tensor, mask: Mask) -> tf.Tensor:
    return flatten_features(x) * tf.cast(mask.over(x), x.dtype)


def _banded(kernel: Any, block: int, steps: int) -> tf.Tensor:
    """`[rows, steps * depth, block * filters]`: the kernel, moved on a step for each output."""
    size, rows, depth, filters = kernel.shape
    flat = tf.reshape(tf.transpose(kernel, [1, 0, 2, 3]), [rows, size * depth, filters])
    margins = [[step * depth, (steps - size - step) * depth] for step in range(block)]
    return tf.concat([tf.pad(flat, [[0, 0], margin, [0, 0]]) for margin in margins], 2)


def _tap_by_tap(
    x: tf.Tensor, kernels: Sequence[Any], bias: Any, activation: Activation, reached: tf.Tensor
) -> tf.Tensor:
    """The whole layer, on all sentences as one line with zeros between them."""
    widest, filters = max(kernel.shape[0] for kernel in kernels), kernels[0].shape[2]
    line = tf.reshape(tf.pad(x, [[0, 0], [0, widest - 1], [0, 0]]), [-1, x.shape[2]])
    lagged = [line]
    for lag in range(1, widest):
        lagged.append(tf.slice(tf.pad(line, [[lag, 0], [0, 0]]), [0, 0], [tf.shape(line)[0], -1]))
    maps = []
    for kernel in kernels:
        taps = tf.unstack(kernel)[::-1]
        maps.append(tf.add_n([lagged[lag] @ tap for lag, tap in enumerate(taps)]))
    y = tf.concat(maps, 1)
    y = activation(y if bias is None else tf.nn.bias_add(y, bias))
    y = tf.reshape(y, [-1, filters]) * tf.reshape(reached, [-1, 1])
    return tf.reshape(y, [*tf.unstack(tf.shape(reached))[:2], len(kernels) * filters])


def _all_taps_at_once(x: tf.Tensor, kernels: Sequence[Any], places: tf.Tensor | None) -> tf.Tensor:
    """One matrix product for all taps of all sizes, then shifted sums.

    With few filters this is much faster on a CPU than a convolution op for each size.
    """
    given, filters = [kernel.shape[0] for kernel in kernels], kernels[0].shape[2]
    by_size = np.argsort(given, kind="stable")
    sizes, ends = np.array(given)[by_size], np.cumsum(given)[by_size]
    # For each lag, the taps of the filters that are long enough to have one there.
    taps = [ends[sizes > lag] - 1 - lag for lag in range(sizes[-1])]
    matrix = _matrix_of_taps(kernels, np.concatenate(taps))
    products = tf.matmul(tf.reshape(x, [-1, x.shape[-1]]), matrix, transpose_b=True)
    if places is None:
        products = tf.reshape(products, [tf.shape(x)[0], tf.shape(x)[1], matrix.shape[0]])
    else:
        products = tf.gather(products, places)

    by_lag = tf.split(products, [len(some) * filters for some in taps], 2)
    shifted = [
        tf.pad(part, [[0, 0], [lag, len(taps) - 1 - lag], [0, 0]])
        for lag, part in enumerate(by_lag)
    ]
    sums = []
    for width, alike in itertools.groupby(shifted, lambda part: part.shape[2]):
        shorter_filters = len(sizes) * filters - width
        sums.append(tf.pad(tf.add_n(list(alike)), [[0, 0], [0, 0], [shorter_filters, 0]]))
    y = tf.add_n(sums)
    if list(by_size) == sorted(by_size):
        return y
    maps = tf.split(y, len(sizes), 2)
    return tf.concat([maps[rank] for rank in np.argsort(by_size)], 2)


def _matrix_of_taps(kernels: Sequence[Any], taps: np.ndarray) -> tf.Tensor:
    """`[taps * filters, depth]`, where `taps` count through all the kernels."""
    _, depth, filters = kernels[0].shape
    stacked = tf.reshape(tf.concat(list(kernels), 0), [-1, filters])
    # A transpose by multiplying. oneDNN's own takes several times as long.
    by_filter = tf.matmul(tf.eye(filters, dtype=stacked.dtype), stacked, transpose_b=True)
    order = (taps[:, None] + len(taps) * np.arange(filters)).ravel().astype(np.int32)
    return tf.gather(tf.reshape(by_filter, [-1, depth]), order)


def _overhang(real: tf.Tensor, widest: int) -> tf.Tensor:
    """How far each output lies past the last real step; `widest` where no filter reaches."""
    time = tf.shape(real)[1]
    first = tf.reduce_min(tf.where(real, tf.range(time), time), 1, keepdims=True)
    last = tf.reduce_max(tf.where(real, tf.range(time), -widest), 1, keepdims=True)
    steps = tf.range(time + widest - 1)
    # No `minimum` or `maximum`: LiteRT turns them into ReLUs, which it lacks for integers.
    past = tf.where(steps > last, steps - last, 0)
    return tf.where((steps < first) | (past > widest), widest, past)


def _reached(mask: Mask, sizes: Sequence[int], repeats: int, dtype: tf.DType) -> tf.Tensor:
    """Whether a filter of each size reaches each output, `[batch, time, sizes * repeats]`."""
    reaches = np.arange(max(sizes) + 1)[:, None] < np.repeat(sizes, repeats)
    return tf.gather(reaches.astype(dtype.as_numpy_dtype), _overhang(mask.steps, max(sizes)))
