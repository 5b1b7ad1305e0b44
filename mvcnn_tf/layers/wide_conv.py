"""Wide convolution over time, in the MVCNN's and the DCNN's forms."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers._masks import Shape, feature_mask, flatten_features, spread, time_mask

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
        reached = tf.cast(self._reached(inputs, mask), x.dtype)
        if self.filters >= _MANY_FILTERS and not self.rowwise:
            return self._end_to_end(x, reached)
        y = self._convolve_rows(x) if self.rowwise else self._convolve(x)
        y = self.activation(y + self.bias if self.use_bias else y)
        return y * (tf.expand_dims(reached, 3) if self.rowwise else spread(reached, self.filters))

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

    def _convolve(self, x: tf.Tensor) -> tf.Tensor:
        """One matrix product for all taps of all sizes, then shifted sums.

        With few filters this is much faster on a CPU than a convolution op for each size.
        """
        widest = max(self.filter_sizes)
        # A transpose by gathering. oneDNN's own takes longer than the product does.
        taps = tf.reshape(tf.concat(self.kernels, 0), [-1, self.filters])
        order = np.arange(taps.shape[0], dtype=np.int32).reshape(-1, x.shape[-1]).T
        matrix = tf.reshape(tf.gather(taps, order), [x.shape[-1], -1])
        products = tf.reshape(x, [-1, x.shape[-1]]) @ matrix
        products = tf.reshape(products, [tf.shape(x)[0], tf.shape(x)[1], matrix.shape[1]])
        by_tap = iter(tf.split(products, sum(self.filter_sizes), 2))
        maps = []
        for size in self.filter_sizes:
            lags = reversed(range(size))
            shifted = [tf.pad(next(by_tap), [[0, 0], [n, widest - 1 - n], [0, 0]]) for n in lags]
            maps.append(tf.add_n(shifted))
        return tf.concat(maps, 2)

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

    def _reached(self, inputs: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
        """Outputs from the first real step to l - 1 past the last, `[batch, time, sizes]`."""
        real = tf.reduce_any(feature_mask(inputs, mask), 2, keepdims=True)
        time = tf.shape(inputs)[1]
        steps = tf.range(time + max(self.filter_sizes) - 1)[:, None]
        input_steps = tf.range(time)[:, None]
        first = tf.reduce_min(tf.where(real, input_steps, time), 1, keepdims=True)
        last = tf.reduce_max(tf.where(real, input_steps, -1), 1, keepdims=True)
        return (first <= last) & (first <= steps) & (steps < last + self.filter_sizes)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> tf.Tensor | None:
        if isinstance(inputs, keras.KerasTensor):
            return None  # A functional model computes its masks again from real tensors.
        return time_mask(self._reached(inputs, previous_mask), self.filters)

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
