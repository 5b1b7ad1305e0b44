"""Finds the labels that are probably wrong, by what models that never saw them answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels, as_set
from mvcnn_tf.datasets import Splits
from mvcnn_tf.datasets.duplicates import duplicate_keys, with_groups
from mvcnn_tf.datasets.examples import validation_examples
from mvcnn_tf.datasets.folds import assign_folds
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.scores import spooled_rows

# On easy data the average is nearly 1, and half of the wrong labels would just fall short of it.
_SURE_ENOUGH = 0.9


class AuditedRow(TypedDict):
    """For multi-label data, `label` and `suggested_label` are lists.

    `line` is the row's line in its file. For data that came from no file, it is the row's
    position, counted from 1.
    """

    text: str
    label: Any
    line: int
    suggested_label: Any
    label_probability: float
    suspect: bool


@dataclass(frozen=True)
class Findings:
    """`order` has the rows, the most suspect first. The others have a value for each row."""

    order: np.ndarray
    suggested_labels: list[Any]
    label_probabilities: np.ndarray
    suspects: np.ndarray


def audit(
    build: Callable[[], Classifier], data: Any, folds: int = 5, **fit_options: Any
) -> list[AuditedRow]:
    """Every row of `data`, the one whose label is least probable first.

    Args:
        build: Makes a model that has not been trained on `data`.
        data: (texts, labels), a dataset of such pairs, or what `datasets.load` returns.
        folds: Each row is answered by a model that trained on the other folds.
        **fit_options: Passed to `fit`.
    """
    places = data.places.get("train") if isinstance(data, Splits) else None
    examples = validation_examples(data.train if isinstance(data, Splits) else data)
    if examples.chunks.element_spec["label"].shape.rank == 2:
        raise InputError("To audit, give each text its label or a list of them, not a matrix.")
    rows = examples.chunks.cache().unbatch()  # in one order, even if they are shuffled
    spool, labels = spooled_rows(rows)
    chosen = by_group(spool, data.groups, folds) if isinstance(data, Splits) else folds
    found, texts = examine(build(), rows, labels, chosen, **fit_options), list(spool)
    return [
        AuditedRow(
            text=texts[row],
            label=list(labels[row]) if isinstance(labels[row], tuple) else labels[row],
            line=places.lines[row] if places else row + 1,
            suggested_label=found.suggested_labels[row],
            label_probability=float(found.label_probabilities[row]),
            suspect=bool(found.suspects[row]),
        )
        for row in found.order.tolist()
    ]


def by_group(texts: Iterable[str], groups: np.ndarray | None, folds: int) -> int | np.ndarray:
    """Returns the `folds` of `fit`, such that the rows of each group share one."""
    if groups is None:
        return folds
    return assign_folds(with_groups(duplicate_keys(texts), groups), np.zeros_like(groups), folds)


def examine(
    model: Classifier, rows: Any, labels: list[Any], folds: int | np.ndarray, **fit_options: Any
) -> Findings:
    """Trains `model` in folds of the dataset `rows`, whose labels are `labels`."""
    if hasattr(model, "was_trained_on") and (seen := model.was_trained_on(rows).sum()):
        raise InputError(
            f"The model was trained on {seen:,} of these rows, so it would back their labels, "
            "right or wrong. Start from weights that have not seen them: leave --weights out."
        )
    history = model.fit(rows, folds=folds, refit=False, **{"keep_best": True, **fit_options})
    classes, probabilities = Labels(model.labels, model.multi_label), history.out_of_fold
    marks = np.zeros(probabilities.shape, bool)
    for row, given in zip(marks, labels, strict=True):
        row[[classes.column(label) for label in as_set(given)]] = True
    return findings(probabilities, marks, classes, model.threshold)


def findings(
    probabilities: np.ndarray, marks: np.ndarray, classes: Labels, threshold: float = 0.5
) -> Findings:
    """From out-of-fold probabilities, and the given labels as marks of the same shape.

    The number of suspects is that of confident learning (Northcutt et al., 2021): the rows for
    which another label is as probable as it is, on average, for the rows that have it.
    """
    usual = np.clip(_mean_where(probabilities, marks), 0.5 if classes.multi else 0, _SURE_ENOUGH)
    contradicts = ((probabilities >= usual) & ~marks).any(1)
    if classes.multi:  # Each label's absence is a claim too, and the weakest claim counts.
        absences = 1 - probabilities
        own = np.where(marks, probabilities, absences).min(1)
        contradicts |= ((absences >= _mean_where(absences, ~marks)) & marks).any(1)
        disagrees = ((probabilities >= threshold) != marks).any(1)
    else:
        own = probabilities[marks]
        disagrees = probabilities.argmax(1) != marks.argmax(1)
    order, suspects = np.argsort(own, kind="stable"), np.zeros(len(own), bool)
    suspects[order[: (contradicts & disagrees).sum()]] = True
    suggested = classes.decide(probabilities, default=threshold)
    return Findings(order, suggested, own, suspects & disagrees)


def _mean_where(values: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """For each column; infinite where nothing is marked."""
    counts = marks.sum(0)
    return np.where(counts, values.sum(0, np.float64, where=marks) / np.maximum(counts, 1), np.inf)
