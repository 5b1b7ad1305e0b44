"""Class labels, their columns in a model's output, and the decisions made from probabilities."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, unknown_name

Label = str | int | float | bool
Threshold = float | Mapping[Any, float] | None

MAX_LABELS = 20_000


def label_name(label: Label) -> str:
    """How a label is written. Labels with one name are one class: 1, 1.0 and "1"."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def as_set(label: Label | tuple[Label, ...]) -> tuple[Label, ...]:
    return label if isinstance(label, tuple) else (label,)


class Labels:
    """A list of labels that never changes, in the order of the output's columns.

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

    def __contains__(self, label: Label) -> bool:
        return label_name(label) in self._columns

    def column(self, label: Label) -> int:
        if label not in self:
            raise unknown_name("label (the model was not trained on it)", label, self.names)
        return self._columns[label_name(label)]

    def decide(
        self, probabilities: np.ndarray, threshold: Threshold = None, default: float = 0.5
    ) -> list[Any]:
        """Each text's most probable label, or None if its probability is below `threshold`.

        With `multi`, a list of the labels that reach `threshold`, the most probable first. It may
        then be a dictionary by label, and `default` serves wherever it gives none.
        """
        if not self.multi:
            tops = [self.values[column] for column in probabilities.argmax(1).tolist()]
            if threshold is None:
                return tops
            sure = (probabilities.max(1) >= checked_threshold(threshold)).tolist()
            return [top if is_sure else None for top, is_sure in zip(tops, sure, strict=True)]
        thresholds = self._thresholds(threshold, default)
        decisions = []
        for row in probabilities:
            columns = np.flatnonzero(row >= thresholds)
            order = np.argsort(-row[columns], kind="stable")
            decisions.append([self.values[column] for column in columns[order]])
        return decisions

    def ranked(self, probabilities: np.ndarray, k: int) -> list[list[tuple[Label, float]]]:
        """Each text's `k` most probable labels, with their probabilities."""
        if k < 1:
            raise InputError(f"k must be 1 or more, got {k}.")
        orders = np.argsort(-probabilities, 1, kind="stable")[:, :k]
        pairs = zip(probabilities, orders, strict=True)
        return [[(self.values[c], float(row[c])) for c in order] for row, order in pairs]

    def _thresholds(self, threshold: Threshold, default: float) -> np.ndarray:
        """One for each column."""
        thresholds = np.full(len(self), default, np.float32)
        if isinstance(threshold, Mapping):
            for label, value in threshold.items():
                thresholds[self.column(label)] = checked_threshold(value)
        elif threshold is not None:
            thresholds[:] = checked_threshold(threshold)
        return thresholds


def checked_threshold(value: Any) -> float:
    """`value` as a float, if it is one number."""
    if isinstance(value, Mapping):
        raise InputError(
            "This threshold is one number. Only classify takes one for each label, and only on a "
            "multi-label model."
        )
    if not isinstance(np.asarray(value)[()], numbers.Real) or value != value:
        raise InputError(f"A threshold is a number from 0 to 1, not {value!r:.60}.")
    return float(value)
