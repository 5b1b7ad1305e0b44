"""Class labels, and their columns in the model's output."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mvcnn_tf.datasets.examples import to_python
from mvcnn_tf.errors import InputError, unknown_name

Label = str | int | float | bool


def label_name(label: Label) -> str:
    """How a label is written. Labels with one name are one class: 1, 1.0 and "1"."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


class Labels:
    """An immutable list of labels, in the order of the output's columns."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        if isinstance(values, str):
            raise InputError(f"Expected a list of labels, got the string {values!r}.")
        self.values = tuple(v.item() if isinstance(v, np.generic) else v for v in values)
        self.names = tuple(map(label_name, self.values))
        self._columns = {name: column for column, name in enumerate(self.names)}
        if len(self._columns) < len(self.values):
            raise InputError(f"The labels {list(self.values)} hold one twice. Give each once.")
        if len(self.values) == 1:
            raise InputError(
                f"There is only one class, {self.values[0]!r}. A classifier needs at least two."
            )

    def __len__(self) -> int:
        return len(self.values)

    def extended(self, labels: np.ndarray) -> "Labels":
        """With the new ones among `labels` appended in sorted order, and in their type."""
        if labels.ndim > 1:
            return self or Labels(range(labels.shape[1]))
        found = sorted(set(to_python(labels)))
        return Labels({label_name(label): label for label in (*self.values, *found)}.values())

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """Column numbers for labels. Rows of class probabilities are checked and kept."""
        if labels.ndim > 1:
            return self._checked_distributions(labels)
        values = to_python(labels)
        columns = {label: self.column(label) for label in dict.fromkeys(values)}
        return np.array([columns[label] for label in values], np.int32)

    def column(self, label: Label) -> int:
        if label_name(label) not in self._columns:
            raise unknown_name("label (the model was not trained on it)", label, self.names)
        return self._columns[label_name(label)]

    def weights(self, class_weight: Mapping[Any, float], targets: np.ndarray) -> np.ndarray:
        """Each example's weight; a class that `class_weight` leaves out has 1."""
        by_column = np.ones(len(self), np.float32)
        for label, weight in class_weight.items():
            by_column[self.column(label.item() if hasattr(label, "item") else label)] = weight
        return by_column[targets] if targets.ndim == 1 else targets @ by_column

    def _checked_distributions(self, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float32)
        fits = rows.shape[1:] == (len(self),)
        if not (fits and (rows >= 0).all() and np.allclose(rows.sum(1), 1, atol=0.01)):
            raise InputError(
                f"Each text takes one label, or {len(self)} class probabilities that sum to 1."
            )
        return rows
