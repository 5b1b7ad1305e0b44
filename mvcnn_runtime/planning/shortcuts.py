"""Rearranges weights so that the kernel does less arithmetic for the same answers."""

from collections.abc import Sequence

import numpy as np

from mvcnn_runtime.planning import steps
from mvcnn_runtime.planning.steps import PANEL, SPAN, Filter, Step

LARGEST_TOOM_COOK_FILTER = 3

_RECENT_WORDS = 6
_FLOATS_OF_A_NARROW_SPAN = 9 * SPAN // 4 + PANEL
# No sum of kernel/byte_product.h leaves 16 bits. Each limit leaves room for the rounding.
_LONGEST_HALF, _LARGEST_PAIR, _LARGEST_WEIGHT = 176, 127, 127
# For each filter size and point, the weights of the filter's taps, the latest step's first. They
# evaluate its polynomial there, and divide by what interpolation would. The points are 0, 1, -1,
# 2, infinity and -2, as in kernel/toom_cook.h.
_AT_POINTS = {
    1: np.array([[1]]),
    2: np.array([[1, 0], [1, 1], [1, -1], [1, 2], [0, 1]]) / np.array([[2, -2, -6, 6, 1]]).T,
    3: np.array([[1, 0, 0], [1, 1, 1], [1, -1, 1], [1, 2, 4], [0, 0, 1], [1, -2, 4]])
    / np.array([[4, -6, -6, 24, 1, 24]]).T,
}


def gate_in_two(kernel: np.ndarray, bias: np.ndarray, in_bytes: bool) -> tuple[Step, Step]:
    """A product that depends on one word alone, and then the step of gate.h or byte_gate.h."""
    width = len(bias) // 2
    stride = steps.padded(width, SPAN if in_bytes else PANEL)
    halves = np.concatenate([kernel, bias[None]]).reshape(-1, 2, width)  # values, then gates
    rows = steps.widened(halves, stride).reshape(len(halves), -1)
    before, own, after, recent, of_position = np.split(rows, width * np.arange(1, 5))
    # The layer takes twice the mean of the recent words, and the kernel their sum.
    roles = np.hstack([before, own, after, recent * (2 / _RECENT_WORDS)])
    if not in_bytes:
        itself = steps.widened(steps.identity(width), stride)
        over_time = Step("gate", width, bias=steps.as_bias(of_position))
        return steps.product(np.hstack([roles, itself])), over_time
    spans = stride // SPAN
    panels = roles.reshape(width, -1, spans, SPAN).transpose(2, 1, 0, 3).reshape(-1, width, SPAN)
    rounded = _in_bytes(Filter(1, width, roles.shape[1], 0, 0), panels)
    by_span = steps.as_bias(of_position.reshape(-1, spans, SPAN).swapaxes(0, 1))
    narrow_roles = Step("narrow_roles", spans * _FLOATS_OF_A_NARROW_SPAN, 1, [rounded])
    return narrow_roles, Step("narrow_gate", width, bias=by_span)


def convolution_in_two(kernels: Sequence[np.ndarray]) -> tuple[Step, Step]:
    """A product that depends on one word alone, and then a step that only adds."""
    (_, depth, filters), widest = kernels[0].shape, max(map(len, kernels))
    width = filters * len(kernels)
    by_lag = steps.zeros(depth, widest, steps.padded(width))
    for at, kernel in zip(range(0, width, filters), kernels, strict=True):
        by_lag[:, : len(kernel), at : at + filters] = kernel[::-1].swapaxes(0, 1)
    return steps.product(by_lag.reshape(depth, -1)), Step("add_taps", width, widest)


def pooled_convolution(kernels: Sequence[np.ndarray], bias: np.ndarray) -> Step:
    """The step of kernel/toom_cook.h."""
    at_points = [np.einsum("pt,tdc->pdc", _AT_POINTS[len(each)], each[::-1]) for each in kernels]
    spread = steps.convolution(at_points)
    pairs = zip(spread.filters, kernels, strict=True)
    filters = [each._replace(size=len(kernel)) for each, kernel in pairs]
    widest = max(map(len, kernels))
    return Step("convolve_and_pool", 2 * spread.width, widest, filters, steps.as_bias(bias))


def pooled_convolution_in_bytes(kernels: Sequence[np.ndarray], bias: np.ndarray) -> Step:
    """The step of kernel/byte_convolution.h."""
    filters = []
    for number, kernel in enumerate(kernels):
        size, depth, columns = kernel.shape
        by_lag = steps.widened(kernel[::-1], steps.padded(columns, SPAN))
        panels = np.moveaxis(by_lag.reshape(size, depth, -1, SPAN), 2, 0).reshape(-1, depth, SPAN)
        filters.append(_in_bytes(Filter(size, depth, columns, 0, number * columns), panels))
    widest = max(map(len, kernels))
    return Step("convolve_bytes_and_pool", 2 * len(bias), widest, filters, steps.as_bias(bias))


def _in_bytes(empty: Filter, panels: np.ndarray) -> Filter:
    """Rounds `[panels, depth, SPAN]` as finely as the kernel's 16-bit sums allow."""
    columns = steps.widened(panels.swapaxes(1, 2), steps.padded(empty.depth, SPAN))
    pairs = columns.reshape(len(panels), SPAN, -1, SPAN // 4, 2, 2)  # a column's spans and quads
    limits = (
        np.sqrt(np.square(pairs).sum((3, 5))) / _LONGEST_HALF,
        np.abs(pairs.sum(5)) / _LARGEST_PAIR,
        np.abs(pairs) / _LARGEST_WEIGHT,
    )
    scales = np.max([each.reshape(len(panels), SPAN, -1).max(2) for each in limits], 0) + 1e-30
    whole = np.moveaxis(np.rint(pairs / scales[:, :, None, None, None, None]), 1, 3)
    rounded = steps.zeros(*whole.shape, dtype=np.int8)
    rounded[:] = whole
    totals = np.ascontiguousarray(rounded.sum((2, 5), np.int16))
    return empty._replace(scales=steps.widened(scales, SPAN), bytes=rounded, totals=totals)
