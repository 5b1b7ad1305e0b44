"""Runs a folded encoder on a padded batch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from mvcnn_tf.layers.convolution import MANY_FILTERS, convolve, convolve_rows, convolved_mask
from mvcnn_tf.layers.folding import sum_row_pairs
from mvcnn_tf.layers.gated_context import gate
from mvcnn_tf.layers.k_max import dynamic_k_max
from mvcnn_tf.layers.masks import Mask, read_mask
from mvcnn_tf.layers.max_mean_pooling import max_and_mean
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.layers.sum_channels import sum_channels
from mvcnn_tf.layers.sum_over_time import sum_over_time


class _Flow(NamedTuple):
    """What one operation hands to the next.

    Attributes:
        values: `[texts, ...]`; or with `places`, a row for each distinct word.
        mask: None once every value is real.
        lengths: Each text's number of tokens.
        portable: Whether to keep to the ops that ONNX and LiteRT have too.
        places: `[texts, time]`, until an operation has needed a vector for each token.
    """

    values: tf.Tensor
    mask: Mask | None
    lengths: tf.Tensor
    portable: bool
    places: tf.Tensor | None = None

    @property
    def x(self) -> tf.Tensor:
        return self.values if self.places is None else tf.gather(self.values, self.places)

    @property
    def real(self) -> Mask:
        return read_mask(self.values, None) if self.mask is None else self.mask

    def then(self, values: tf.Tensor, mask: Mask | None) -> "_Flow":
        return _Flow(values, mask, self.lengths, self.portable)


def encode_padded(
    operations: Sequence[Operation], rows: tf.Tensor, places: tf.Tensor, portable: bool = False
) -> tf.Tensor:
    """Sentence vectors for the texts `rows[places]`. Place 0 is padding, and its row is zero."""
    mask = Mask(places > 0)
    flow = _Flow(rows, mask, mask.lengths(), portable, places)
    for at, operation in enumerate(operations):
        run = functools.partial(_RUNNERS[operation.kind], **operation.settings)
        if keeps_an_order(operations[at + 1 :]) and _may_break_ties(operation, flow):
            flow = _in_double_precision(run, flow, operation.arrays)
        else:
            flow = run(flow, **operation.arrays)
    return flow.values


def keeps_an_order(operations: Sequence[Operation]) -> bool:
    """Returns whether k-max pooling keeps several values, so that a tie's winner matters."""
    poolings = (operation.settings for operation in operations if operation.kind == "k_max")
    return any(each["k_top"] > 1 or each["layer"] < each["total_layers"] for each in poolings)


def _may_break_ties(operation: Operation, flow: _Flow) -> bool:
    """TensorFlow's products add a row's terms in an order that depends on where the row stands.

    Equal windows then differ in their last bit, and rounding decides which one is kept.
    """
    if flow.portable:  # LiteRT and ONNX Runtime round every row alike.
        return False
    if operation.kind == "convolution" and flow.places is not None:
        # With few filters, each word is multiplied only once.
        return bool(operation.arrays["kernel_0"].shape[2] >= MANY_FILTERS)
    return operation.kind == "convolution" or "kernel" in operation.arrays


def _in_double_precision(run: Callable[..., _Flow], flow: _Flow, arrays: dict[str, Any]) -> _Flow:
    """In whichever order a sum of doubles is taken, it rounds to the same float."""
    doubles = {name: tf.cast(array, tf.float64) for name, array in arrays.items()}
    flow = run(flow._replace(values=tf.cast(flow.values, tf.float64)), **doubles)
    return flow._replace(values=tf.cast(flow.values, tf.float32))


def affine(x: tf.Tensor, activation: str, kernel: Any = None, bias: Any = None) -> tf.Tensor:
    if kernel is not None:
        x = tf.matmul(x, kernel)
    return keras.activations.get(activation)(x if bias is None else x + bias)


def _convolution(flow: _Flow, activation: str, bias: Any = None, **by_name: Any) -> _Flow:
    kernels = [by_name[f"kernel_{number}"] for number in range(len(by_name))]
    function = keras.activations.get(activation)
    maps = convolve(flow.values, flow.real, kernels, bias, function, flow.places)
    sizes = [kernel.shape[0] for kernel in kernels]
    return flow.then(maps, convolved_mask(flow.real, sizes, kernels[0].shape[2]))


def _row_convolution(
    flow: _Flow, activation: str, kernel_0: Any, bias: Any = None, sums_pairs: bool = False
) -> _Flow:
    """With `sums_pairs`, a pair of rows counts as one row with twice the input maps."""
    size, rows, depth, filters = kernel_0.shape
    if sums_pairs:
        kernel_0 = tf.reshape(kernel_0, [size, rows // 2, 2 * depth, filters])
    if not flow.portable:  # As in `_in_double_precision`, but with the copies left in floats.
        kernel_0 = tf.cast(kernel_0, tf.float64)
    function = keras.activations.get(activation)
    maps = convolve_rows(flow.x, flow.real, kernel_0, bias, function, banded=not flow.portable)
    return flow.then(maps, convolved_mask(flow.real, [size], filters))


def _k_max(flow: _Flow, text_lengths: bool = False, **settings: int) -> _Flow:
    lengths = flow.lengths if text_lengths else None
    return flow.then(*dynamic_k_max(flow.x, flow.real, lengths, portable=flow.portable, **settings))


def _flatten(flow: _Flow) -> _Flow:
    x = flow.x
    return flow.then(tf.reshape(x, [-1, x.shape[1:].num_elements()]), None)


def _call_keras(flow: _Flow, model: keras.Model) -> _Flow:
    return flow.then(model(flow.x, mask=flow.real.steps), None)


def _at_each_step(function: Callable[..., tf.Tensor]) -> Callable[..., _Flow]:
    return lambda flow, **given: flow.then(function(flow.x, **given), flow.mask)


def _pooling(function: Callable[[tf.Tensor, Mask], tf.Tensor]) -> Callable[[_Flow], _Flow]:
    return lambda flow: flow.then(function(flow.x, flow.real), None)


def _gate(flow: _Flow, kernel: Any, bias: Any) -> _Flow:
    return flow.then(gate(flow.x, flow.real, kernel, bias), flow.mask)


_RUNNERS: dict[str, Callable[..., _Flow]] = {
    "affine": _at_each_step(affine),
    "call_keras": _call_keras,
    "convolution": _convolution,
    "flatten": _flatten,
    "gate": _gate,
    "k_max": _k_max,
    "max_and_mean": _pooling(max_and_mean),
    "row_convolution": _row_convolution,
    "sum_channels": _at_each_step(sum_channels),
    "sum_over_time": _pooling(sum_over_time),
    "sum_row_pairs": _at_each_step(sum_row_pairs),
}
