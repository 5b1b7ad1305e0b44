"""Accuracy, F1 and per-class scores."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from mvcnn_runtime.scoring import intervals
from mvcnn_runtime.scoring.marks import Marks, Names


class ClassScores(TypedDict):
    precision: float
    recall: float
    f1: float
    examples: int


class Scores(TypedDict):
    """For multi-label data, `accuracy` is the share of texts with exactly the right labels.

    An interval is the lowest and the highest score that many new texts would plausibly give.
    `overlap` counts the rows that the model was trained on. They are left out of the scores, unless
    there are no others, which `is_training_data` then says.
    """

    accuracy: float
    macro_f1: float
    examples: int
    classes: dict[str, ClassScores]
    accuracy_interval: list[float]
    macro_f1_interval: list[float]
    folds: NotRequired[int]
    overlap: NotRequired[int]
    is_training_data: NotRequired[bool]
    calibration_error: NotRequired[float]
    micro_f1: NotRequired[float]
    precision_at_k: NotRequired[dict[str, float]]
    recall_at_k: NotRequired[dict[str, float]]
    coverage: NotRequired[float]
    precision: NotRequired[float]


def score(
    truth: Sequence[Names], predicted: Sequence[Names], multi_label: bool = False, worth: float = 1
) -> Scores:
    """Scores over the classes that occur in `truth` or in `predicted`.

    In the intervals, a row counts as `worth` independent ones.
    """
    marked = Marks(truth, predicted)
    hits, wanted, given = map(marked.by_class, (marked.hits, marked.true, marked.chosen))
    columns = [
        hits / np.maximum(given, 1),
        hits / np.maximum(wanted, 1),
        2 * hits / (wanted + given),
    ]
    accuracy = float(np.mean([set(a) == set(b) for a, b in zip(truth, predicted, strict=True)]))
    macro_f1 = float(columns[2].mean()) if len(hits) else 0.0
    rows_for_f1 = intervals.rows_behind_macro_f1(marked)
    result = Scores(
        accuracy=accuracy,
        accuracy_interval=intervals.wilson(accuracy, worth * len(truth)),
        macro_f1=macro_f1,
        macro_f1_interval=intervals.wilson(macro_f1, worth * rows_for_f1),
        examples=len(truth),
        classes={
            name: ClassScores(precision=float(p), recall=float(r), f1=float(f), examples=int(n))
            for name, p, r, f, n in zip(marked.names, *columns, wanted, strict=True)
        },
    )
    if multi_label:
        result["micro_f1"] = float(2 * hits.sum() / max(wanted.sum() + given.sum(), 1))
    return result
