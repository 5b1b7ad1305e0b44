"""Scores from several splits, for data too small to spare a test set."""

import warnings
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import validation_examples
from mvcnn_tf.datasets.split import text_key
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.intervals import WORTH_OUT_OF_FOLD, rows_behind_macro_f1, wilson
from mvcnn_tf.evaluation.scores import Scores, answer, marks, read_rows


class CrossValidation(TypedDict):
    """Means over the folds, and the standard deviation of their accuracies."""

    accuracy: float
    accuracy_deviation: float
    accuracy_interval: list[float]
    macro_f1: float
    macro_f1_interval: list[float]
    examples: int
    folds: list[Scores]


def cross_validate(
    build: Callable[[], Classifier], data: Any, folds: int = 5, **fit_options: Any
) -> CrossValidation:
    """Trains a fresh model from `build` for each fold of `data`: a dataset, or (texts, labels).

    The folds have like shares of each class, and repeats of a text stay in one of them.
    """
    from sklearn.model_selection import StratifiedGroupKFold  # which is slow to import

    texts, labels = read_rows(data)
    chunks = validation_examples(data).chunks
    weights = np.concatenate([c.get("weight", tf.ones(len(c["text"]))) for c in chunks])
    classes = [str(label[:1] if isinstance(label, tuple) else label) for label in labels]
    groups = [str(text_key(text)) for text in texts]
    if not 2 <= folds <= min(len(set(groups)), max(np.unique(classes, return_counts=True)[1])):
        raise InputError(
            f"Cannot cut {len(texts)} texts into {folds} folds. Ask for 2 or a few more."
        )
    with warnings.catch_warnings(action="ignore"):  # that a class has fewer texts than folds
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
        splits = list(splitter.split(texts, classes, groups))

    def part(rows: np.ndarray) -> tuple[list[str], list[Any]]:
        return [texts[row] for row in rows], [labels[row] for row in rows]

    scores, truth, predicted = [], [], []
    for train, test in splits:
        model = build()
        model.fit(*part(train), sample_weight=weights[train], **{"verbose": 0, **fit_options})
        answers = answer(model, part(test), notice=False)
        scores.append(answers.scores())
        truth += answers.truth
        predicted += answers.predicted
    accuracies = [fold["accuracy"] for fold in scores]
    accuracy, macro_f1 = float(np.mean(accuracies)), float(np.mean([x["macro_f1"] for x in scores]))
    worth = WORTH_OUT_OF_FOLD * len(set(groups)) / len(texts)
    return CrossValidation(
        accuracy=accuracy,
        accuracy_interval=wilson(accuracy, worth * len(texts)),
        accuracy_deviation=float(np.std(accuracies, ddof=1)),
        macro_f1=macro_f1,
        macro_f1_interval=wilson(
            macro_f1, worth * rows_behind_macro_f1(*marks(truth, predicted)[1:])
        ),
        examples=len(texts),
        folds=scores,
    )
