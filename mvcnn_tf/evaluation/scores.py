"""Accuracy, macro-F1 and per-class scores."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

import tensorflow as tf
from sklearn import metrics

from mvcnn_tf.datasets.examples import as_examples, to_python
from mvcnn_tf.errors import InputError
from mvcnn_tf.models.labels import label_name

if TYPE_CHECKING:
    from mvcnn_tf.models.classifier import TextClassifier

logger = logging.getLogger(__name__)


class ClassScores(TypedDict):
    precision: float
    recall: float
    f1: float
    examples: int


class Scores(TypedDict):
    accuracy: float
    macro_f1: float
    examples: int
    classes: dict[str, ClassScores]


def score_model(model: "TextClassifier", rows: tf.data.Dataset) -> Scores:
    """Scores on (text, label) pairs. A label that the model lacks counts as a wrong answer."""
    predicted = [label_name(label) for label in model.classify(rows)]
    chunks = as_examples(rows).chunks.as_numpy_iterator()
    truth = [label_name(label) for chunk in chunks for label in to_python(chunk["label"])]
    known = [label_name(label) for label in model.labels]
    if unseen := sorted(set(truth) - set(known)):
        if set(truth).isdisjoint(known):
            raise InputError(
                f"The data's labels, such as {unseen[:5]}, are none of the model's {known[:20]}."
            )
        logger.warning("The model was not trained on %s; those texts count as wrong.", unseen[:20])
    return score(truth, predicted)


def score(truth: Sequence[str], predicted: Sequence[str]) -> Scores:
    """Scores over the classes that occur in `truth` or in `predicted`."""
    names = sorted({*truth, *predicted})
    columns = metrics.precision_recall_fscore_support(
        truth, predicted, labels=names, zero_division=0
    )
    return Scores(
        accuracy=float(metrics.accuracy_score(truth, predicted)),
        macro_f1=float(columns[2].mean()),
        examples=len(truth),
        classes={
            name: ClassScores(precision=float(p), recall=float(r), f1=float(f), examples=int(n))
            for name, p, r, f, n in zip(names, *columns, strict=True)
        },
    )
