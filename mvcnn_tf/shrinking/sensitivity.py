"""How far a model's answers move with its weights, measured by nudging them in the kernel.

Distances are in Fisher's metric, in which the square of a small one is twice the divergence.
"""

import numpy as np

from mvcnn_runtime import Model
from mvcnn_runtime.model_file import Contents

_NUDGE = 0.05  # of the weights' spread
_MOST_CLASSES = 64  # More are projected to so many dimensions, which keeps distances on average.
_FLOOR = 0.02  # of the mean sensitivity, for the directions that these texts happen not to show
_SOFTENING = 0.5  # The texts may be ones that the model was trained on, and is too sure of.


class Probe:
    """Holds `contents`, whose arrays it changes for a moment and then puts back."""

    def __init__(self, contents: Contents, texts: list[str]) -> None:
        self._contents, self._texts = contents, texts
        self._chance = np.random.default_rng(0)
        self._start = self._position(self._contents)

    def distance_to(self, other: Contents) -> float:
        return float(np.linalg.norm(self._position(other) - self._start))

    def of_weights(self, name: str) -> float:
        """The squared distance for a squared error of 1 in each of an array's columns in turn."""
        array = self._contents.arrays[name]
        matrix = array.reshape(-1, array.shape[-1])
        rows = np.flatnonzero(matrix.any(1))
        if not len(rows):
            return 0.0
        size = _NUDGE * spread(matrix[rows])
        noise = self._chance.standard_normal(matrix[rows].shape, np.float32)
        moves = self._moves(matrix, (rows,), size * noise) / size
        return float(moves @ moves) / matrix.shape[1]

    def of_columns(self, name: str, usage: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`[width, width]`: the metric of the errors in one read of a table's row.

        `rows` are those that the texts read, and `usage` how often one text reads each of them.
        """
        table = self._contents.arrays[name]
        size = _NUDGE * spread(table[rows])
        nudges = size * self._chance.choice([-1, 1], len(rows)).astype(np.float32)
        moves = np.array([self._moves(table, (rows, at), nudges) for at in range(table.shape[1])])
        metric = moves @ moves.T / (size**2 * max(usage[rows].sum(), 1e-9))
        return metric + np.eye(len(metric)) * (_FLOOR * metric.diagonal().mean() + 1e-20)

    def _moves(self, array: np.ndarray, where: tuple, change: np.ndarray) -> np.ndarray:
        before = array[where]
        array[where] = before + change
        try:
            return self._position(self._contents) - self._start
        finally:
            array[where] = before

    def _position(self, contents: Contents) -> np.ndarray:
        model = Model(contents, threads=1)
        chances = model.predict(self._texts).astype(np.float64)
        chances = np.stack([chances, 1 - chances], 2) if model.multi_label else chances
        softer = chances**_SOFTENING
        roots = np.sqrt(softer / softer.sum(-1, keepdims=True)).reshape(len(chances), -1)
        if roots.shape[1] > _MOST_CLASSES:
            sketch = np.random.default_rng(0).standard_normal((roots.shape[1], _MOST_CLASSES))
            roots = roots @ sketch / _MOST_CLASSES**0.5
        return 2 * roots.reshape(-1) / len(roots) ** 0.5


def spread(values: np.ndarray) -> float:
    """Their root mean square, or 1 if all are zero."""
    return float(np.sqrt(np.square(values).mean())) or 1.0
