"""Accuracy, F1, calibration and per-class scores."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np
from sklearn import preprocessing

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels, as_set, label_name
from mvcnn_tf.datasets.examples import to_python, validation_examples
from mvcnn_tf.datasets.spool import TextSpool
from mvcnn_tf.evaluation.interface import Classifier
from mvcnn_tf.evaluation.reliability import calibration_error

logger = logging.getLogger(__name__)

_RANKS = (1, 3, 5)

Names = tuple[str, ...]  # a text's labels; one, unless the model is multi-label


class ClassScores(TypedDict):
    precision: float
    recall: float
    f1: float
    examples: int


class Scores(TypedDict):
    """For multi-label data, `accuracy` is the share of texts with exactly the right labels."""

    accuracy: float
    macro_f1: float
    examples: int
    classes: dict[str, ClassScores]
    calibration_error: NotRequired[float]
    micro_f1: NotRequired[float]
    precision_at_k: NotRequired[dict[str, float]]
    recall_at_k: NotRequired[dict[str, float]]


@dataclass(frozen=True)
class Answers:
    """A model's answers on labelled texts. `names` are the columns of `probabilities`."""

    texts: TextSpool
    truth: list[Names]
    predicted: list[Names]
    probabilities: np.ndarray
    names: Names
    multi_label: bool

    def top_is_right(self) -> np.ndarray:
        tops = zip(self.probabilities.argmax(1), self.truth, strict=True)
        return np.array([self.names[column] in truth for column, truth in tops])

    def scores(self) -> Scores:
        result = score(self.truth, self.predicted, self.multi_label)
        result["calibration_error"] = calibration_error(
            self.probabilities.max(1), self.top_is_right()
        )
        if self.multi_label:
            ranked = np.argsort(-self.probabilities, 1)[:, : max(_RANKS)]
            pairs = zip(ranked, self.truth, strict=True)
            hits = np.array([[self.names[c] in truth for c in row] for row, truth in pairs])
            # Totals over all texts, as fastText reports them.
            true = max(sum(map(len, self.truth)), 1)
            result["precision_at_k"] = {str(k): float(hits[:, :k].mean()) for k in _RANKS}
            result["recall_at_k"] = {str(k): float(hits[:, :k].sum() / true) for k in _RANKS}
        return result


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


def answer(model: Classifier, rows: Any, notice: bool = True) -> Answers:
    """A label that the model lacks counts as a wrong answer."""
    texts, labels = spooled_rows(rows)
    if not model.multi_label and any(isinstance(row, tuple) and len(row) != 1 for row in labels):
        raise InputError("This model gives each text one label, but these texts have several.")
    classes = Labels(model.labels, model.multi_label)
    known = classes.names
    spelling = {name.casefold(): name for name in known} | {name: name for name in known}

    def named(row: Any) -> Names:
        names = map(label_name, as_set(tuple(row) if isinstance(row, list) else row))
        return tuple(spelling.get(name) or spelling.get(name.casefold(), name) for name in names)

    truth = list(map(named, labels))
    found = {name for names in truth for name in names}
    if notice and (unseen := sorted(found - set(known))):
        if found.isdisjoint(known):
            raise InputError(
                f"The data's labels, such as {unseen[:5]}, are none of the model's "
                f"{list(known[:20])}."
            )
        logger.warning("The model was not trained on %s; those texts count as wrong.", unseen[:20])
    probabilities = model.predict(texts.dataset(), verbose=0)
    predicted = list(map(named, classes.decide(probabilities, default=model.threshold)))
    return Answers(texts, truth, predicted, probabilities, known, model.multi_label)


def score_model(model: Classifier, rows: Any) -> Scores:
    """Scores on a dataset of (text, label), or on (texts, labels)."""
    return answer(model, rows).scores()


def score(truth: Sequence[Names], predicted: Sequence[Names], multi_label: bool = False) -> Scores:
    """Scores over the classes that occur in `truth` or in `predicted`."""
    marks = preprocessing.MultiLabelBinarizer(sparse_output=True).fit([*truth, *predicted])
    true, chosen = marks.transform(truth), marks.transform(predicted)
    hits, wanted, given = (np.ravel(part.sum(0)) for part in (true.multiply(chosen), true, chosen))
    columns = [
        hits / np.maximum(given, 1),
        hits / np.maximum(wanted, 1),
        2 * hits / (wanted + given),
    ]
    result = Scores(
        accuracy=float(np.mean([set(a) == set(b) for a, b in zip(truth, predicted, strict=True)])),
        macro_f1=float(columns[2].mean()) if len(hits) else 0.0,
        examples=len(truth),
        classes={
            name: ClassScores(precision=float(p), recall=float(r), f1=float(f), examples=int(n))
            for name, p, r, f, n in zip(marks.classes_, *columns, wanted, strict=True)
        },
    )
    if multi_label:
        result["micro_f1"] = float(2 * hits.sum() / max(wanted.sum() + given.sum(), 1))
    return result
