"""Scores from several splits, for data too small to spare a test set."""

import itertools
from collections.abc import Callable
from typing import Any, NotRequired, TypedDict

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.scoring.intervals import WORTH_OUT_OF_FOLD, rows_behind_macro_f1, wilson
from mvcnn_runtime.scoring.marks import Marks
from mvcnn_runtime.scoring.scores import Scores
from mvcnn_tf.datasets.duplicates import duplicate_keys, with_groups
from mvcnn_tf.datasets.examples import to_python, validation_examples
from mvcnn_tf.datasets.folds import assign_folds
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.scores import answer


class CrossValidation(TypedDict):
    """Means over the folds, and the standard deviation of their accuracies."""

    accuracy: float
    accuracy_deviation: float
    accuracy_interval: list[float]
    macro_f1: float
    macro_f1_interval: list[float]
    examples: int
    folds: list[Scores]
    micro_f1: NotRequired[float]
    precision_at_k: NotRequired[dict[str, float]]


def cross_validate(
    build: Callable[[], Classifier],
    data: Any,
    folds: int = 5,
    *,
    groups: Any = None,
    **fit_options: Any,
) -> CrossValidation:
    """Trains a fresh model from `build` for each fold of `data`: a dataset, or (texts, labels).

    The folds have like shares of each class. Near-duplicates stay in one of them, and so do the
    rows that have one value in `groups`. A row that `build`'s model was trained on is not scored.
    """
    texts, labels, weights = [], [], []
    for chunk in validation_examples(data).chunks.as_numpy_iterator():
        texts += [text.decode(errors="replace") for text in chunk["text"]]
        labels += to_python(chunk["label"])
        weights += list(chunk.get("weight", np.ones(len(chunk["text"]))))
    keys = duplicate_keys(texts)
    worth = WORTH_OUT_OF_FOLD * len(set(keys)) / len(texts)
    if groups is not None:
        keys = with_groups(keys, np.unique(groups, return_inverse=True)[1])
    names = [str(label[:1] if isinstance(label, tuple) else label) for label in labels]
    _, classes, sizes = np.unique(names, return_inverse=True, return_counts=True)
    if not 2 <= folds <= min(len(set(keys)), max(sizes)):
        raise InputError(
            f"Cannot cut {len(texts)} texts into {folds} folds. Ask for 2 or a few more."
        )
    fold_of = assign_folds(keys, classes, folds)

    def part(column: list[Any], marks: np.ndarray) -> list[Any]:
        return list(itertools.compress(column, marks))

    scores, truth, predicted = [], [], []
    for fold in range(folds):
        model, train = build(), fold_of != fold
        seen = model.was_trained_on(texts) if hasattr(model, "was_trained_on") else []
        test = ~train & ~np.isin(keys, keys[np.flatnonzero(seen)])
        if not test.any():
            raise InputError(
                "The model was trained on these texts before, so no fold can score it. Start from "
                "weights that have not seen them."
            )
        options = {"verbose": 0, "sample_weight": part(weights, train), **fit_options}
        model.fit(part(texts, train), part(labels, train), **options)
        answers = answer(model, (part(texts, test), part(labels, test)), notice=False)
        scores.append(answers.scores())
        truth += answers.truth
        predicted += answers.predicted
    accuracies = [fold["accuracy"] for fold in scores]
    accuracy, macro_f1 = float(np.mean(accuracies)), float(np.mean([x["macro_f1"] for x in scores]))
    result = CrossValidation(
        accuracy=accuracy,
        accuracy_interval=wilson(accuracy, worth * len(truth)),
        accuracy_deviation=float(np.std(accuracies, ddof=1)),
        macro_f1=macro_f1,
        macro_f1_interval=wilson(macro_f1, worth * rows_behind_macro_f1(Marks(truth, predicted))),
        examples=len(truth),
        folds=scores,
    )
    if "micro_f1" in scores[0]:
        result["micro_f1"] = float(np.mean([fold["micro_f1"] for fold in scores]))
        firsts = [fold["precision_at_k"]["1"] for fold in scores]
        result["precision_at_k"] = {"1": float(np.mean(firsts))}
    return result
