"""Scores from several splits, for data too small to spare a test set."""

import warnings
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
import tensorflow as tf
from sklearn.model_selection import StratifiedGroupKFold

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import validation_examples
from mvcnn_tf.datasets.split import text_key
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.scores import Scores, answer, read_rows


class CrossValidation(TypedDict):
    """Means over the folds, and the standard deviation of their accuracies."""

    accuracy: float
    accuracy_deviation: float
    macro_f1: float
    examples: int
    folds: list[Scores]


def cross_validate(
    build: Callable[[], Classifier], data: Any, folds: int = 5, **fit_options: Any
) -> CrossValidation:
    """Trains a fresh model from `build` for each fold of `data`: a dataset, or (texts, labels).

    The folds have like shares of each class, and repeats of a text stay in one of them.
    """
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

    scores = []
    for train, test in splits:
        model = build()
        model.fit(*part(train), sample_weight=weights[train], **{"verbose": 0, **fit_options})
        scores.append(answer(model, part(test), notice=False).scores())
    accuracies = [fold["accuracy"] for fold in scores]
    return CrossValidation(
        accuracy=float(np.mean(accuracies)),
        accuracy_deviation=float(np.std(accuracies, ddof=1)),
        macro_f1=float(np.mean([fold["macro_f1"] for fold in scores])),
        examples=len(texts),
        folds=scores,
    )
