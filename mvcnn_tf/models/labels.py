"""Class labels, and their columns in the model's output."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.datasets.examples import to_python
from mvcnn_tf.datasets.label_sets import are_sets

Label = str | int | float | bool

MAX_LABELS = 20_000


def label_name(label: Label) -> str:
    """How a label is written. Labels with one name are one class: 1, 1.0 and "1"."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def as_set(label: Label | tuple[Label, ...]) -> tuple[Label, ...]:
    return label if isinstance(label, tuple) else (label,)


class Labels:
    """An immutable list of labels, in the order of the output's columns.

    With `multi`, a text has any number of them.
    """

    def __init__(self, values: Iterable[Any] = (), multi: bool = False) -> None:
        if isinstance(values, str):
            raise InputError(f"Expected a list of labels, got the string {values!r}.")
        self.values = tuple(v.item() if isinstance(v, np.generic) else v for v in values)
        self.multi = multi
        self.names = tuple(map(label_name, self.values))
        self._columns = {name: column for column, name in enumerate(self.names)}
        if len(self._columns) < len(self.values):
            raise InputError(f"The labels {list(self.values)} hold one twice. Give each once.")
        if len(self.values) == 1:
            raise InputError(
                f"There is only one class, {self.values[0]!r}. A classifier needs at least two."
            )
        if len(self.values) > MAX_LABELS:
            raise InputError(
                f"There are {len(self.values):,} labels, and the limit is {MAX_LABELS:,}. Check "
                "that they are not ids, or merge the rare ones."
            )

    def __len__(self) -> int:
        return len(self.values)

    def extended(self, labels: np.ndarray) -> "Labels":
        """With the new ones among `labels` appended in sorted order, and in their type."""
        multi = self.multi or are_sets(labels)
        if labels.ndim > 1:
            return Labels(self.values or range(labels.shape[1]), multi)
        found = sorted({label for row in set(to_python(labels)) for label in as_set(row)})
        if not (found or self):
            raise InputError("Every list of labels is empty, so there is nothing to learn.")
        return Labels({label_name(x): x for x in (*self.values, *found)}.values(), multi)

    def known(self, labels: np.ndarray) -> np.ndarray:
        """Which examples `targets` can take."""
        if labels.ndim > 1 or self.multi:
            return np.ones(len(labels), bool)
        return np.array([label_name(label) in self._columns for label in to_python(labels)])

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """Column numbers, or with `multi` rows of 0 and 1. Rows of probabilities are kept."""
        if labels.ndim > 1:
            return self._checked_rows(labels)
        values = to_python(labels)
        if self.multi:
            return self._marks(values)
        if are_sets(labels):
            raise InputError("This model gives each text one label, but these texts have lists.")
        columns = {label: self.column(label) for label in dict.fromkeys(values)}
        return np.array([columns[label] for label in values], np.int32)

    def column(self, label: Label) -> int:
        if label_name(label) not in self._columns:
            raise unknown_name("label (the model was not trained on it)", label, self.names)
        return self._columns[label_name(label)]

    def ranked(self, probabilities: np.ndarray, k: int) -> list[list[tuple[Label, float]]]:
        if k < 1:
            raise InputError(f"k must be 1 or more, got {k}.")
        orders = np.argsort(-probabilities, 1, kind="stable")[:, :k]
        pairs = zip(probabilities, orders, strict=True)
        return [[(self.values[c], float(row[c])) for c in order] for row, order in pairs]

    def totals(self, targets: np.ndarray) -> np.ndarray:
        """How many examples each class has."""
        return np.bincount(targets, minlength=len(self)) if targets.ndim == 1 else targets.sum(0)

    def weights(self, class_weight: Mapping[Any, float] | str, targets: np.ndarray) -> np.ndarray:
        """Each example's weight; a class that `class_weight` leaves out has 1."""
        by_column = np.ones(len(self), np.float32)
        if class_weight == "balanced":
            totals = self.totals(targets)
            by_column[totals > 0] = totals[totals > 0].mean() / totals[totals > 0]
        elif isinstance(class_weight, str):
            raise InputError(f"class_weight is 'balanced' or a dictionary, not {class_weight!r}.")
        else:
            for label, weight in class_weight.items():
                if not 0 <= weight < np.inf:
                    raise InputError(f"The weight of {label!r} must be 0 or more, got {weight}.")
                by_column[self.column(label.item() if hasattr(label, "item") else label)] = weight
        if targets.ndim == 1:
            return by_column[targets]
        sizes = targets.sum(1, dtype=np.float32)  # several labels give the mean of their weights
        return np.divide(targets @ by_column, sizes, np.ones_like(sizes), where=sizes > 0)

    def _marks(self, sets: list[Any]) -> np.ndarray:
        """A label that the model lacks has no column to mark; among many tags some always do."""
        marks = np.zeros((len(sets), len(self)), np.uint8)
        for row, labels in zip(marks, sets, strict=True):
            row[
                [self._columns[n] for n in map(label_name, as_set(labels)) if n in self._columns]
            ] = 1
        return marks

    def _checked_rows(self, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float32)
        fits = rows.shape[1:] == (len(self),) and ((rows >= 0) & (rows <= 1.01)).all()
        if not (fits and (self.multi or np.allclose(rows.sum(1), 1, atol=0.01))):
            raise InputError(
                f"Each text takes one label, or {len(self)} class probabilities that sum to 1."
            )
        return rows
