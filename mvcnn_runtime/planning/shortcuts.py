"""Rearranges weights so that the kernel does less arithmetic for the same answers."""

from collections.abc import Sequence

import numpy as np

from mvcnn_runtime.planning import steps
from mvcnn_runtime.planning.steps import Step

LARGEST_TOOM_COOK_FILTER = 3

_RECENT_WORDS = 6
# For each filter size and point, the weights of the filter's taps, the latest step's first. They
# evaluate its polynomial there, and divide by what interpolation would. The points are 0, 1, -1,
# 2, infinity and -2, as in kernel/toom_cook.h.
_AT_POINTS = {
    1: np.array([[1]]),
    2: np.array([[1, 0], [1, 1], [1, -1], [1, 2], [0, 1]]) / np.array([[2, -2, -6, 6, 1]]).T,
    3: np.array([[1, 0, 0], [1, 1, 1], [1, -1, 1], [1, 2, 4], [0, 0, 1], [1, -2, 4]])
    / np.array([[4, -6, -6, 24, 1, 24]]).T,
}


def gate_in_two(kernel: np.ndarray, bias: np.ndarray) -> tuple[Step, Step]:
    """A product that depends on one word alone, and then the step of kernel/gate.h."""
    width = len(bias) // 2
    halves = np.concatenate([kernel, bias[None]]).reshape(-1, 2, width)  # values, then gates
    rows = steps.widened(halves, steps.padded(width)).reshape(len(halves), -1)
    before, own, after, recent, of_position = np.split(rows, width * np.arange(1, 5))
    itself = steps.widened(steps.identity(width), steps.padded(width))
    # The layer takes twice the mean of the recent words, and the kernel their sum.
    roles = np.concatenate([before, own, after, recent * (2 / _RECENT_WORDS), itself], 1)
    return steps.product(roles), Step("gate", width, bias=steps.as_bias(of_position))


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
