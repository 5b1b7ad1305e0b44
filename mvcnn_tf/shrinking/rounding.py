"""Rounds a matrix as coarsely as the price of a bit makes worthwhile."""

import math
from dataclasses import dataclass

import numpy as np

from mvcnn_runtime.planning.packing import LAST_LEVEL, LEVELS_IN_A_DOUBLING, Basis, Rounded
from mvcnn_tf.quantization import quantize

_LARGEST_VALUE = 127
_DEAD_ZONE = 0.65  # In a table, a value of fewer steps is not worth its bits.
_BITS_OF_A_VALUE = 4  # for its place and its sign; its size takes more


@dataclass
class Matrix:
    """Rows whose errors cost `weights` times their squared length.

    Attributes:
        values: `[rows, width]`, or the rows' coordinates in `basis`.
        weights: `[rows]`.
        if_dropped: `[rows]`, the cost of leaving each row out. By default it is then zero.
        bits: What listing a row takes, beside its values; one number, or one for each row.
            With 0, no row is left out.
        coarsest: The largest step.
    """

    values: np.ndarray
    weights: np.ndarray
    basis: Basis | None = None
    if_dropped: np.ndarray | None = None
    bits: np.ndarray | float = 0
    coarsest: float = math.inf

    def __post_init__(self) -> None:
        as_zeros = self.weights * np.einsum("rc,rc->r", self.values, self.values)
        self._costs = as_zeros if self.if_dropped is None else self.if_dropped

    def rounded(self, price: float) -> Rounded:
        bits = np.broadcast_to(self.bits, len(self.values))
        rows = np.flatnonzero(self._costs >= price * bits)
        values, weights = self.values[rows], self.weights[rows]
        # Halving a step takes a bit, and removes three quarters of its error of step² / 12.
        steps = np.minimum(np.sqrt(6 / math.log(2) * price / (weights + 1e-30)), self.coarsest)
        steps = np.maximum(steps, np.abs(values).max(1, initial=0) / _LARGEST_VALUE)
        finest = float(np.float32(steps.min(initial=1)))
        levels = np.ceil(LEVELS_IN_A_DOUBLING * np.log2(steps / finest) - 1e-6).clip(0, LAST_LEVEL)
        steps = finest * 2 ** (levels / LEVELS_IN_A_DOUBLING)
        exact = values / steps[:, None].astype(np.float32)
        whole = np.rint(exact).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
        whole *= np.abs(exact) >= (_DEAD_ZONE if bits.any() else 0.5)

        errors = weights * steps**2 * np.square(exact - whole).sum(1)
        spent = _BITS_OF_A_VALUE * (whole != 0).sum(1) + np.log2(np.abs(whole).clip(1)).sum(1)
        is_kept = (self._costs[rows] - errors > price * (bits[rows] + spent)) | (bits[rows] == 0)
        whole, basis = whole[is_kept].astype(np.int8), self.basis
        if basis is not None:
            rank = np.flatnonzero(whole.any(0)).max(initial=0) + 1
            whole = whole[:, :rank]
            basis = Basis(basis.vectors[:rank], basis.scales[:rank], basis.offset)
        return Rounded(rows[is_kept], levels[is_kept].astype(np.uint8), whole, finest, basis)


def in_basis(
    table: np.ndarray, usage: np.ndarray, metric: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, Basis]:
    """Coordinates in which `metric` is plain length, and in which the first vary the most."""
    root, centred = np.linalg.cholesky(metric), table - offset
    weighted = centred * (usage**0.25).astype(np.float32)[:, None]
    axes = np.linalg.eigh(root.T @ (weighted.T @ weighted) @ root)[1][:, ::-1]
    vectors, scales = quantize(np.linalg.inv(root @ axes), 1)
    coordinates = centred @ np.linalg.pinv(vectors * scales.astype(np.float64)).astype(np.float32)
    return coordinates, Basis(vectors, scales[:, 0], offset.astype(np.float32))
