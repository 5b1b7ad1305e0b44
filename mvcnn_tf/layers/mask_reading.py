"""Keeps padding out of a layer's answer when something before the layer has dropped the mask."""

import threading
import warnings
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf import internals

# Ops of `keras.ops` that leave each value at its step, by the names of their classes.
_STEPWISE = frozenset(
    """Abs Absolute Add Cast Celu Clip Divide Elu Exp Gelu HardSigmoid HardSilu HardTanh LeakyRelu
    Log Log1p LogSigmoid Maximum Minimum Multiply Negative Power Relu Relu6 Selu Sigmoid Silu
    Softplus Softsign Sqrt Square Subtract Tanh TrueDivide""".split()  # noqa: SIM905
)

_last_masked = threading.local()


class MaskReader(keras.layers.Layer):
    """A layer whose answer depends on which steps are padding.

    `keras.ops` drop the mask. In a functional model, it is fetched from before those that keep the
    steps in place. Any other loss of a mask that this package's layers made gives a warning.
    """

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        is_given = kwargs.get("mask") is not None or kwargs.get("inputs_mask") is not None
        if isinstance(inputs, keras.KerasTensor):
            if not is_given and (source := _before_stepwise_ops(inputs)) is not inputs:
                inputs = RestoreMask(dtype=inputs.dtype)([inputs, source])
            return super().__call__(inputs, *args, **kwargs)
        has_mask = is_given or internals.has_mask(inputs)
        if not has_mask and getattr(_last_masked, "place", None) == _place(inputs):
            warnings.warn(
                f"{self.name} got no mask, so padding will change its answer. An op or a layer "
                "before it has dropped the mask. Use one that keeps it, such as "
                "keras.layers.Activation, or pass mask= yourself.",
                stacklevel=2,
            )
        outputs = super().__call__(inputs, *args, **kwargs)
        if not has_mask or outputs.shape.rank > 1:  # Lengths are read beside the flow.
            note_masked(outputs if has_mask and internals.has_mask(outputs) else None)
        return outputs


def note_masked(x: tf.Tensor | None) -> None:
    """Records that padding lies in tensors like `x`, or with None, in none that are to come."""
    _last_masked.place = None if x is None else _place(x)


def _place(x: Any) -> tuple[int, tuple[int | None, ...]]:
    return id(getattr(x, "graph", None)), tuple(x.shape[:2])


def _before_stepwise_ops(x: keras.KerasTensor) -> keras.KerasTensor:
    operation, inputs = internals.made_by(x)
    if isinstance(operation, keras.layers.Layer) or type(operation).__name__ not in _STEPWISE:
        return x
    return next((_before_stepwise_ops(given) for given in inputs if given.shape == x.shape), x)


@keras.saving.register_keras_serializable("mvcnn_tf")
class RestoreMask(keras.layers.Layer):
    """Gives the first of two inputs the mask of the second."""

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        return inputs[0]

    def compute_mask(self, inputs: list[tf.Tensor], previous_mask: Any) -> Any:
        return previous_mask and previous_mask[1]

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0]
