"""From the labels of examples, as they come out of a pipeline, to a network's targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels, as_set, label_name
from mvcnn_tf.datasets.examples import to_python
from mvcnn_tf.datasets.label_sets import are_sets


def extended_labels(labels: Labels, given: np.ndarray) -> Labels:
    """With the new ones among `given` appended in sorted order, and in their type."""
    multi = labels.multi or are_sets(given)
    if given.ndim > 1:
        return Labels(labels.values or range(given.shape[1]), multi)
    found = sorted({label for row in set(to_python(given)) for label in as_set(row)})
    if not (found or labels):
        raise InputError("Every list of labels is empty, so there is nothing to learn.")
    return Labels({label_name(x): x for x in (*labels.values, *found)}.values(), multi)


def has_target(labels: Labels, given: np.ndarray) -> np.ndarray:
    """Which examples `as_targets` can take."""
    if given.ndim > 1 or labels.multi:
        return np.ones(len(given), bool)
    return np.array([label in labels for label in to_python(given)])


def as_targets(labels: Labels, given: np.ndarray) -> np.ndarray:
    """Column numbers, or for multi-label rows of 0 and 1. Rows of probabilities are kept."""
    if given.ndim > 1:
        return _checked_rows(labels, given)
    values = to_python(given)
    if labels.multi:
        return _marks(labels, values)
    if are_sets(given):
        raise InputError("This model gives each text one label, but these texts have lists.")
    columns = {label: labels.column(label) for label in dict.fromkeys(values)}
    return np.array([columns[label] for label in values], np.int32)


def as_matrix(targets: np.ndarray, classes: int) -> np.ndarray:
    """Returns `[examples, classes]`, in which a column number has become a row with one mark."""
    return targets[:, None] == np.arange(classes) if targets.ndim == 1 else targets


def class_totals(targets: np.ndarray, classes: int) -> np.ndarray:
    """How many examples each class has."""
    return np.bincount(targets, minlength=classes) if targets.ndim == 1 else targets.sum(0)


def example_weights(
    labels: Labels, class_weight: Mapping[Any, float] | str, targets: np.ndarray
) -> np.ndarray:
    """Each example's weight; a class that `class_weight` leaves out has 1."""
    by_column = np.ones(len(labels), np.float32)
    if class_weight == "balanced":
        totals = class_totals(targets, len(labels))
        by_column[totals > 0] = totals[totals > 0].mean() / totals[totals > 0]
    elif isinstance(class_weight, str):
        raise InputError(f"class_weight is 'balanced' or a dictionary, not {class_weight!r}.")
    else:
        for label, weight in class_weight.items():
            if not 0 <= weight < np.inf:
                raise InputError(f"The weight of {label!r} must be 0 or more, got {weight}.")
            by_column[labels.column(label.item() if hasattr(label, "item") else label)] = weight
    if targets.ndim == 1:
        return by_column[targets]
    sizes = targets.sum(1, dtype=np.float32)  # several labels give the mean of their weights
    return np.divide(targets @ by_column, sizes, np.ones_like(sizes), where=sizes > 0)


def _marks(labels: Labels, sets: list[Any]) -> np.ndarray:
    """A label that the model lacks has no column to mark; among many tags some always do."""
    marks = np.zeros((len(sets), len(labels)), np.uint8)
    for row, given in zip(marks, sets, strict=True):
        row[[labels.column(label) for label in as_set(given) if label in labels]] = 1
    return marks


def _checked_rows(labels: Labels, rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    fits = rows.shape[1:] == (len(labels),) and ((rows >= 0) & (rows <= 1.01)).all()
    if not (fits and (labels.multi or np.allclose(rows.sum(1), 1, atol=0.01))):
        raise InputError(
            f"Each text takes one label, or {len(labels)} class probabilities that sum to 1."
        )
    return rows
