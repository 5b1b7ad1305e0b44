"""The kernel's steps, as `kernel.h` declares them, and the layout of their weights."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvcnn_runtime.planning.stored import BadContents

PANEL = 16
SPAN = 64

_CACHE_LINE = 64
_FEW_COLUMNS = 6
_MOST_NUMBERS = 1 << 28  # A small file must not be able to ask for all of the memory.


class Filter(NamedTuple):
    """Reads `depth` features from column `input` on, and writes `columns` from `output` on."""

    size: int
    depth: int
    columns: int
    input: int
    output: int
    weights: np.ndarray | None = None
    scales: np.ndarray | None = None
    bytes: np.ndarray | None = None
    totals: np.ndarray | None = None


class Step(NamedTuple):
    """`kind` and `activation` are names in `kernel.h`, in lower case. `width` is the output's."""

    kind: str
    width: int
    widest: int = 1
    filters: Sequence[Filter] = ()
    bias: np.ndarray | None = None
    activation: str = "linear"
    short_by: np.ndarray | None = None
    filler: float = 0
    k_top: int = 1
    layer: int = 1
    total_layers: int = 1
    text_lengths: bool = False


def padded(width: int, unit: int = PANEL) -> int:
    return -(-width // unit) * unit


def zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """It starts on a cache line, so that no vector of a panel straddles two."""
    size = math.prod(shape)
    if size > _MOST_NUMBERS:
        raise BadContents(f"a layer needs {size:,} numbers, and the limit is {_MOST_NUMBERS:,}")
    memory: np.ndarray = np.zeros(size + _CACHE_LINE, dtype)
    start = -memory.__array_interface__["data"][0] % _CACHE_LINE // memory.itemsize
    return memory[start : start + size].reshape(shape)


def identity(width: int) -> np.ndarray:
    matrix = zeros(width, width)
    np.fill_diagonal(matrix, 1)
    return matrix


def widened(array: np.ndarray, width: int) -> np.ndarray:
    """With zeros after its last column."""
    wider = zeros(*array.shape[:-1], width)
    wider[..., : array.shape[-1]] = array
    return wider


def in_panels(weights: np.ndarray) -> np.ndarray:
    """From `[..., columns]` to `[panels, rows, PANEL]`."""
    columns = padded(weights.shape[-1])
    by_panel = widened(weights, columns).reshape(-1, columns // PANEL, PANEL).swapaxes(0, 1)
    return widened(by_panel, PANEL)


def as_bias(bias: np.ndarray) -> np.ndarray:
    """A whole vector may be read from any of its columns on."""
    return widened(bias.reshape(-1), bias.size + PANEL)


def convolution(kernels: Sequence[np.ndarray], reads_in_turn: bool = False) -> Step:
    """Each kernel is `[size, depth, columns]`, and their outputs lie side by side.

    They all read the same features, or with `reads_in_turn` each the next `depth` of them.
    """
    filters, read, written = [], 0, 0
    for kernel in kernels:
        size, depth, columns = kernel.shape
        filters.append(Filter(size, depth, columns, read, written, in_panels(kernel)))
        read, written = read + depth * reads_in_turn, written + columns
    return Step("convolve", written, max(map(len, kernels)), filters)


def product(matrix: np.ndarray, groups: int = 1) -> Step:
    """Multiplies each of so many equal groups of a step's features."""
    depth, columns = matrix.shape
    if groups == 1 and columns <= _FEW_COLUMNS:
        by_column = Filter(1, depth, columns, 0, 0, widened(matrix.T, depth))
        return Step("few_products", columns, 1, [by_column])
    weights = in_panels(matrix)
    filters = [Filter(1, depth, columns, n * depth, n * columns, weights) for n in range(groups)]
    return Step("convolve", groups * columns, 1, filters)
