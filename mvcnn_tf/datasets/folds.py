"""Cuts examples into folds, each to be answered by a model that trained on the others."""

import heapq

import numpy as np

from mvcnn_runtime.errors import InputError


def assign_folds(keys: np.ndarray, targets: np.ndarray, folds: int) -> np.ndarray:
    """Each example's fold, from 0. Rows with one of the `keys` share a fold.

    The folds have like shares of each class. The order of the examples does not matter. With
    fewer distinct keys than `folds`, each key is a fold.
    """
    if isinstance(folds, bool) or not isinstance(folds, int | np.integer) or folds < 2:
        raise InputError(f"folds is a whole number, 2 or more, not {folds!r:.40}.")
    _, first_rows, groups, sizes = np.unique(keys, True, True, True)
    if len(first_rows) < 2:
        raise InputError(
            "The texts are all alike or in one group, so they cannot be cut into folds."
        )
    by_class = np.lexsort((-sizes, _classes(targets)[first_rows]))
    chosen, smallest_first = np.zeros(len(sizes), int), [(0, fold) for fold in range(folds)]
    for group in by_class.tolist():
        rows, chosen[group] = smallest_first[0]
        heapq.heapreplace(smallest_first, (rows + sizes[group], chosen[group]))
    return chosen[groups]


def checked_folds(given: np.ndarray, examples: int) -> np.ndarray:
    """Numbers from 0 the folds that someone has given, as one value for each example."""
    if given.shape != (examples,) or len(np.unique(given)) < 2:
        raise InputError(f"An array of folds needs {examples} values, not all of them the same.")
    return np.unique(given, return_inverse=True)[1]


def _classes(targets: np.ndarray) -> np.ndarray:
    """Of a text's several labels, the rarest is the one that most needs spreading evenly."""
    if targets.ndim == 1:
        return targets
    rarest_first = np.argsort(targets.sum(0), kind="stable")
    return targets[:, rarest_first].argmax(1)
