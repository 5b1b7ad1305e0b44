"""A classifier's answers and scores, on anything that `fit` takes as validation data."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

from mvcnn_runtime.abstention import checked_confidence
from mvcnn_runtime.examples.places import Place
from mvcnn_runtime.labels import Labels
from mvcnn_runtime.scoring.answers import Answers, answers_from, overlap_notice
from mvcnn_runtime.scoring.scores import Scores
from mvcnn_runtime.spool import TextSpool
from mvcnn_tf.datasets.duplicates import duplicate_keys
from mvcnn_tf.datasets.examples import as_dataset, to_python, validation_examples
from mvcnn_tf.datasets.official import is_official
from mvcnn_tf.evaluation.interface import Classifier

logger = logging.getLogger(__name__)


def read_rows(rows: Any) -> tuple[list[str], list[Any]]:
    """The texts and labels of a dataset or of (texts, labels); a list of labels is a tuple."""
    texts, labels = spooled_rows(rows)
    return list(texts), labels


def spooled_rows(rows: Any) -> tuple[TextSpool, list[Any]]:
    """The same, with the texts on disk if they are many."""
    texts, labels = TextSpool(), []
    for chunk in validation_examples(rows).chunks.as_numpy_iterator():
        texts.extend(text.decode(errors="replace") for text in chunk["text"])
        labels += to_python(chunk["label"])
    return texts, labels


def answer(model: Classifier, rows: Any, notice: bool = True, fitted: Any = None) -> Answers:
    """A label that the model lacks counts as a wrong answer.

    `fitted` is the history of a `fit` that validated on `rows`, or trained on them in folds. Its
    answers are then taken.
    """
    texts, labels = spooled_rows(rows)
    folds = getattr(fitted, "folds", None)
    source = "validation_probabilities" if folds is None else "out_of_fold"
    probabilities = getattr(fitted, source, None)
    if probabilities is None or len(probabilities) != len(texts):
        probabilities = model.predict(as_dataset(texts), verbose=0)
    classes = Labels(model.labels, model.multi_label)
    who = "The model" if notice else None
    answers = answers_from(probabilities, classes, model.threshold, texts, labels, who)
    if folds is None:
        return answers
    return dataclasses.replace(answers, folds=folds, copies=duplicate_keys(texts))


def unseen_answers(
    model: Classifier,
    rows: Any,
    notice: bool = True,
    fitted: Any = None,
    place: Callable[[int], Place] | None = None,
) -> Answers:
    """Returns `answer` for the rows that the model was not trained on, if it has a record of them.

    Out of fold, those are the rows that it had not been trained on before that `fit`.
    """
    answers = dataclasses.replace(answer(model, rows, notice, fitted), place=place)
    if answers.folds is not None:
        return answers.without(~fitted.unseen)
    if is_official(rows) or not hasattr(model, "was_trained_on"):
        return answers
    return answers.without(model.was_trained_on(as_dataset(answers.texts)))


def judged(model: Classifier, answers: Answers) -> Answers:
    """With what decides which of them the model withholds."""
    below = getattr(model, "abstain_below", None)  # A user's own wrapper may have no such thing.
    if below is None:
        return answers
    familiar = model.assess(as_dataset(answers.texts)).familiar
    return dataclasses.replace(answers, abstain_below=below, familiar=familiar)


def score_model(model: Classifier, rows: Any, threshold: float | None = None) -> Scores:
    """Scores on a dataset of (text, label), or on (texts, labels).

    With a `threshold`, by default the model's `abstain_below`, they include the `coverage` and the
    `precision` of abstaining below it. The other scores are of every text, except those that the
    model was trained on. A benchmark's own split is scored whole.
    """
    below, answers = checked_confidence(threshold), judged(model, unseen_answers(model, rows))
    if answers.overlap:
        logger.warning(overlap_notice(answers, "these"))
    if below is not None:
        answers = dataclasses.replace(answers, abstain_below=below)
    return answers.scores()
