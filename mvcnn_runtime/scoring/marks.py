"""True and predicted labels, as the cells that they mark in a table of rows by classes."""

from collections.abc import Sequence

import numpy as np

Names = tuple[str, ...]  # a text's labels; one, unless the model is multi-label


class Marks:
    """A cell is a number, `row * len(names) + column`, so the table itself takes no memory.

    Attributes:
        names: The classes that occur.
        true: The cells of the true labels.
        chosen: Those of the predicted ones.
        hits: Those that are both.
    """

    def __init__(self, truth: Sequence[Names], predicted: Sequence[Names]) -> None:
        self.rows = len(truth)
        self.names = sorted({name for row in (*truth, *predicted) for name in row})
        self.true, self.chosen = self._cells(truth), self._cells(predicted)
        self.hits = np.intersect1d(self.true, self.chosen, assume_unique=True)

    def by_class(self, cells: np.ndarray) -> np.ndarray:
        """Counts the `cells` of each class."""
        return np.bincount(cells % len(self.names), minlength=len(self.names))

    def by_row(self, cells: np.ndarray, worth: np.ndarray | None = None) -> np.ndarray:
        """Counts the `cells` of each row, or adds up the `worth` of their classes."""
        rows, columns = np.divmod(cells, len(self.names))
        return np.bincount(rows, None if worth is None else worth[columns], self.rows)

    def _cells(self, rows: Sequence[Names]) -> np.ndarray:
        width, columns = len(self.names), {name: at for at, name in enumerate(self.names)}
        cells = (at * width + columns[name] for at, row in enumerate(rows) for name in row)
        return np.unique(np.fromiter(cells, np.int64))
