"""Wide convolution over time, in the MVCNN's and the DCNN's forms."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers.convolution import MANY_FILTERS, convolve, convolve_rows, convolved_mask
from mvcnn_tf.layers.mask_reading import MaskReader
from mvcnn_tf.layers.masks import Mask, Shape, keras_mask, read_mask, with_mask
from mvcnn_tf.layers.operation import Operation, activation_name
from mvcnn_tf.layers.weight_options import WithBias, stored_options


@keras.saving.register_keras_serializable("mvcnn_tf")
class WideConv2D(WithBias, MaskReader):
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
        kernel_initializer: As in `Conv1D`, like the other initializers, regularizers and
            constraints. It is called for each size, or each row, on `[size, depth, filters]`.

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
        kernel_constraint: Any = None,
        bias_initializer: Any = None,
        bias_regularizer: Any = None,
        bias_constraint: Any = None,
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
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.take_bias_options(bias_initializer, bias_regularizer, bias_constraint)
        self.input_spec = keras.InputSpec(min_ndim=3, max_ndim=4)

    def build(self, input_shape: tuple[int, ...]) -> None:
        rows = input_shape[2] if self.rowwise else 1
        depth = math.prod(input_shape[2:]) // rows
        self.kernels = []  # each [size, depth, filters], or rowwise [size, rows, depth, filters]
        for number, size in enumerate(self.filter_sizes):
            # Drawing a row at a time keeps the rows out of the fan-in.
            draws = [self._draw((size, depth, self.filters), number + row) for row in range(rows)]
            start = tf.stack(draws, 1) if self.rowwise else draws[0]
            kernel = self.add_weight(
                name=f"kernel_{number}",
                shape=start.shape,
                initializer="zeros",
                regularizer=self.kernel_regularizer,
                constraint=self.kernel_constraint,
            )
            kernel.assign(start)
            self.kernels.append(kernel)
        if self.use_bias:
            self.bias = self.add_bias(self.compute_output_shape(input_shape)[2:])

    def _draw(self, shape: tuple[int, ...], number: int) -> tf.Tensor:
        """A Keras initializer that is called twice repeats its values, so each call gets a copy."""
        initializer = self.kernel_initializer
        config = initializer.get_config() if hasattr(initializer, "from_config") else {}
        if "seed" in config:
            seed = config["seed"] + number if isinstance(config["seed"], int) else config["seed"]
            initializer = type(initializer).from_config(config | {"seed": seed})
        return tf.cast(initializer(shape, dtype=self.variable_dtype), self.variable_dtype)

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        real, bias = read_mask(inputs, mask), self.bias if self.use_bias else None
        if self.rowwise:
            return convolve_rows(inputs, real, self.kernels[0], bias, self.activation)
        return convolve(inputs, real, self.kernels, bias, self.activation)

    @property
    def gains_from_distinct_words(self) -> bool:
        return self.filters < MANY_FILTERS and not self.rowwise

    def call_on_distinct_words(self, rows: tf.Tensor, places: tf.Tensor, mask: Mask) -> tf.Tensor:
        """The layer's output for `rows[places]`, where masked steps point at a row of zeros."""
        bias = self.bias if self.use_bias else None
        maps = convolve(rows, mask, self.kernels, bias, self.activation, places)
        return with_mask(maps, convolved_mask(mask, self.filter_sizes, self.filters))

    def fold(self) -> list[Operation]:
        arrays = {weight.name: weight.value for weight in self.weights}
        kind = "row_convolution" if self.rowwise else "convolution"
        return [Operation(kind, arrays, {"activation": activation_name(self.activation)})]

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> tf.Tensor | None:
        if isinstance(inputs, keras.KerasTensor):
            return None  # A functional model computes its masks again from real tensors.
        real = read_mask(inputs, previous_mask)
        return keras_mask(convolved_mask(real, self.filter_sizes, self.filters))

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
            **stored_options(self, "kernel_constraint"),
            **self.bias_config(),
        }
