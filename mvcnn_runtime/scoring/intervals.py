"""How far a score may be from the one that many new texts would give."""

import math
from collections.abc import Iterable

import numpy as np

from mvcnn_runtime.scoring.marks import Marks

Z = 1.96  # for 95%
# The folds' models share most of their rows, so an answer counts as less than an independent one.
WORTH_OUT_OF_FOLD = 0.7


def wilson(share: float, rows: float) -> list[float]:
    """The Wilson score interval, which stays sensible for few rows and near 0 or 1."""
    spread = Z**2 / rows
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return [min(max(middle - half, 0.0), share), max(min(middle + half, 1.0), share)]


def allowing_for_rare_classes(
    interval: list[float], class_sizes: Iterable[int], folds: int
) -> list[float]:
    """Raises the upper end of an out-of-fold macro-F1's interval.

    A fold hides more of a rare class than of a common one, and all of a class with one row. The
    model that is kept has seen every row, so it does better on such classes than the folds show.
    """
    hidden = [max(1 / size - 1 / folds, 0) for size in class_sizes if size]
    return [interval[0], min(interval[1] * (1 + sum(hidden) / max(len(hidden), 1)), 1.0)]


def rows_behind_macro_f1(marks: Marks) -> float:
    """How many rows would give an accuracy the variance that the macro-F1 of these has.

    A rare class counts as much as a common one, so this can be far fewer than there are. The
    variance is by the delta method.
    """
    rows, classes = marks.rows, len(marks.names)
    if not classes:
        return rows
    either = np.concatenate([marks.true, marks.chosen])
    sizes, right = marks.by_class(either), marks.by_class(marks.hits)
    f1 = 2 * right / sizes
    influences = (marks.by_row(marks.hits, 2 / sizes) - marks.by_row(either, f1 / sizes)) / classes

    # That sees no variance in a class whose few rows are all right or all wrong. So each class is
    # also taken alone, with one right row and one wrong row added. F1 is 2J / (1 + J).
    concerned = sizes - right + 2
    jaccard = (right + 1) / concerned
    alone = 4 * jaccard * (1 - jaccard) / (1 + jaccard) ** 4 / concerned
    variance = max(np.square(influences).sum(), alone.sum() / classes**2)
    share = np.clip(f1.mean(), 1 / (classes + 1), classes / (classes + 1))
    return float(min(rows, share * (1 - share) / variance))
