"""Wide convolution over time, in the MVCNN's and the DCNN's forms."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers._gathered import Source, source
from mvcnn_tf.layers._masks import Shape, feature_mask, flatten_features, real_steps, time_mask

# From this many filters on, a matrix product for each tap beats one for all of them.
_MANY_FILTERS = 32


@keras.saving.register_keras_serializable("mvcnn_tf")
class WideConv2D(keras.layers.Layer):
    """Zero-padded convolution: s unmasked steps give s + l - 1 outputs for filter size l.

    By default a kernel spans all rows of all input maps (Yin and Schütze, 2015, equations 1
    and 2): `[batch, time, ...]` becomes `[batch, time + max(l) - 1, len(sizes) * filters]`,
    size by size. With `rowwise=True` each row has its own 1-D filters and rows do not mix
    (Kalchbrenner et al., 2014): `[batch, time, rows]` or `[batch, time, rows, maps]` becomes
    `[batch, time + l - 1, rows, filters]`.

    Masked inputs count as zeros. Outputs that no real step reaches are zero and masked. With
    several sizes the maps end at different times: the `[batch, time]` mask runs to the end of the
    longest, and also tells `DynamicKMaxPooling` where each one ends.

    Args:
        filters: The number of kernels of each size.
        filter_sizes: One size, or several.
        rowwise: The DCNN's form, which takes one size.
        activation: Applied after the bias.
        use_bias: Whether to add a bias to each map (rowwise: to each row of each map).
        kernel_initializer: How the kernels start.
        kernel_regularizer: A penalty on the kernels.

    >>> WideConv2D(5, (3, 5), activation="tanh")(tf.ones([2, 12, 50])).shape
    TensorShape([2, 16, 10])
    """

    def __init__(
        self,
        filters: int,
        filter_sizes: int | Sequence[int],
        rowwise: bool = False,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sizes = (filter_sizes,) if isinstance(filter_sizes, int) else tuple(filter_sizes)
        if filters < 1 or not sizes or min(sizes) < 1:
            raise ValueError(f"Need positive sizes, got {filters=} and {filter_sizes=}.")
        if rowwise and len(sizes) > 1:
            raise ValueError(f"A rowwise convolution takes one filter size, got {sizes}.")
        self.filters = filters
        self.filter_sizes = sizes
        self.rowwise = rowwise
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.input_spec = keras.InputSpec(min_ndim=3, max_ndim=4)

    def build(self, input_shape: tuple[int, ...]) -> None:
        rows = input_shape[2] if self.rowwise else 1
        depth = math.prod(input_shape[2:]) // rows
        # A Keras initializer that is called twice repeats its values, so each row and size gets a
        # copy. Drawing a row at a time also keeps the rows out of the fan-in.
        config = self.kernel_initializer.get_config()

        def draw(size: int, number: int) -> tf.Tensor:
            seed = config.get("seed")
            reseeded = {**config, "seed": seed + number} if isinstance(seed, int) else config
            return type(self.kernel_initializer).from_config(reseeded)((size, depth, self.filters))

        self.kernels = []  # each [size, depth, filters], or rowwise [size, rows, depth, filters]
        for number, size in enumerate(self.filter_sizes):
            draws = [draw(size, number + row) for row in range(rows)]
            start = tf.stack(draws, 1) if self.rowwise else draws[0]
            kernel = self.add_weight(
                name=f"kernel_{number}",
                shape=start.shape,
                initializer="zeros",
                regularizer=self.kernel_regularizer,
            )
            kernel.assign(start)
            self.kernels.append(kernel)
        if self.use_bias:
            shape = self.compute_output_shape(input_shape)[2:]
            self.bias = self.add_weight(name="bias", shape=shape, initializer="zeros")

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        x = flatten_features(inputs) * tf.cast(feature_mask(inputs, mask), inputs.dtype)
        overhang = self._overhang(inputs, mask)
        if self.filters >= _MANY_FILTERS and not self.rowwise:
            return self._end_to_end(x, self._reached(overhang, 1, x.dtype))
        if self.rowwise:
            y = self._convolve_rows(x)
            reached = tf.expand_dims(self._reached(overhang, 1, x.dtype), 3)
        else:
            y = self._convolve(x, source(inputs), real_steps(inputs, mask))
            reached = self._reached(overhang, self.filters, x.dtype)
        return self.activation(y + self.bias if self.use_bias else y) * reached

    @property
    def _multiplies_distinct_words(self) -> bool:
        return self.filters < _MANY_FILTERS and not self.rowwise

    def _end_to_end(self, x: tf.Tensor, reached: tf.Tensor) -> tf.Tensor:
        """The whole layer, on all sentences as one line with zeros between them."""
        widest = max(self.filter_sizes)
        line = tf.reshape(tf.pad(x, [[0, 0], [0, widest - 1], [0, 0]]), [-1, x.shape[2]])
        lagged = [line, *(tf.concat([line[-lag:], line[:-lag]], 0) for lag in range(1, widest))]
        y = tf.concat(
            [
                tf.add_n([lagged[lag] @ tap for lag, tap in enumerate(tf.unstack(kernel)[::-1])])
                for kernel in self.kernels
            ],
            1,
        )
        y = self.activation(tf.nn.bias_add(y, self.bias) if self.use_bias else y)
        y = tf.reshape(y, [-1, self.filters]) * tf.reshape(reached, [-1, 1])
        return tf.reshape(y, [*tf.unstack(tf.shape(reached))[:2], len(self.kernels) * self.filters])

    def _convolve(self, x: tf.Tensor, distinct: Source | None, real: tf.Tensor) -> tf.Tensor:
        """One matrix product for all taps of all sizes, then shifted sums.

        With few filters this is much faster on a CPU than a convolution op for each size.
        """
        by_size = np.argsort(self.filter_sizes, kind="stable")
        sizes, ends = np.array(self.filter_sizes)[by_size], np.cumsum(self.filter_sizes)[by_size]
        # For each lag, the taps of the filters that are long enough to have one there.
        taps = [ends[sizes > lag] - 1 - lag for lag in range(sizes[-1])]
        products = self._products(x, distinct, real, np.concatenate(taps))
        by_lag = tf.split(products, [len(some) * self.filters for some in taps], 2)
        shifted = [
            tf.pad(part, [[0, 0], [lag, len(taps) - 1 - lag], [0, 0]])
            for lag, part in enumerate(by_lag)
        ]
        y = tf.add_n(
            [
                tf.pad(tf.add_n(list(alike)), [[0, 0], [0, 0], [by_lag[0].shape[2] - width, 0]])
                for width, alike in itertools.groupby(shifted, lambda part: part.shape[2])
            ]
        )
        if list(by_size) == sorted(by_size):
            return y
        maps = tf.split(y, len(sizes), 2)
        return tf.concat([maps[rank] for rank in np.argsort(by_size)], 2)

    def _products(
        self, x: tf.Tensor, distinct: Source | None, real: tf.Tensor, taps: np.ndarray
    ) -> tf.Tensor:
        """Each step times each of `taps`, which count through all kernels, for each filter."""
        stacked = tf.reshape(tf.concat(self.kernels, 0), [-1, self.filters])
        # A transpose by multiplying. oneDNN's own takes several times as long.
        by_filter = tf.matmul(tf.eye(self.filters, dtype=x.dtype), stacked, transpose_b=True)
        order = (taps[:, None] + len(taps) * np.arange(self.filters)).ravel().astype(np.int32)
        matrix = tf.gather(tf.reshape(by_filter, [-1, x.shape[2]]), order)
        if distinct is not None:
            rows, places = distinct
            return tf.gather(tf.matmul(rows, matrix, transpose_b=True), tf.where(real, places, 0))
        products = tf.matmul(tf.reshape(x, [-1, x.shape[2]]), matrix, transpose_b=True)
        return tf.reshape(products, [*tf.unstack(tf.shape(real)), len(order)])

    def _convolve_rows(self, x: tf.Tensor) -> tf.Tensor:
        size, rows, depth, filters = self.kernels[0].shape
        batch, time = tf.shape(x)[0], tf.shape(x)[1]
        x = tf.transpose(tf.reshape(x, [batch, time, rows, depth]), [2, 0, 1, 3])
        windows = tf.concat(  # [rows, batch, time + size - 1, size * depth]
            [tf.pad(x, [[0, 0], [0, 0], [size - 1 - tap, tap], [0, 0]]) for tap in range(size)], 3
        )
        matrices = tf.reshape(tf.transpose(self.kernels[0], [1, 0, 2, 3]), [rows, -1, filters])
        y = tf.reshape(windows, [rows, -1, size * depth]) @ matrices
        return tf.transpose(tf.reshape(y, [rows, batch, time + size - 1, filters]), [1, 2, 0, 3])

    def _overhang(self, inputs: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
        """How far each output lies past the last real step; max(l) where no filter reaches."""
        real, widest = real_steps(inputs, mask), max(self.filter_sizes)
        time = tf.shape(real)[1]
        first = tf.reduce_min(tf.where(real, tf.range(time), time), 1, keepdims=True)
        last = tf.reduce_max(tf.where(real, tf.range(time), -widest), 1, keepdims=True)
        steps = tf.range(time + widest - 1)
        # No `minimum` or `maximum`: LiteRT turns them into ReLUs, which it lacks for integers.
        past = tf.where(steps > last, steps - last, 0)
        return tf.where((steps < first) | (past > widest), widest, past)

    def _reached(self, overhang: tf.Tensor, repeats: int, dtype: tf.DType) -> tf.Tensor:
        """Whether a filter of each size reaches each output, `[batch, time, sizes * repeats]`."""
        sizes = np.repeat(self.filter_sizes, repeats)
        reaches = np.arange(max(sizes) + 1)[:, None] < sizes
        return tf.gather(reaches.astype(dtype.as_numpy_dtype), overhang)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> tf.Tensor | None:
        if isinstance(inputs, keras.KerasTensor):
            return None  # A functional model computes its masks again from real tensors.
        overhang = self._overhang(inputs, previous_mask)
        by_feature = self._reached(overhang, self.filters, tf.bool)
        return time_mask(overhang < max(self.filter_sizes), by_feature)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, time, rows = input_shape[:3]
        steps = None if time is None else time + max(self.filter_sizes) - 1
        if self.rowwise:
            return (batch, steps, rows, self.filters)
        return (batch, steps, len(self.filter_sizes) * self.filters)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "filter_sizes": list(self.filter_sizes),
            "rowwise": self.rowwise,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }
