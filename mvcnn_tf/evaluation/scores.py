"""Accuracy, F1, calibration and per-class scores."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np
from scipy import sparse

from mvcnn_runtime.abstention import Assessment, checked_confidence
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels, as_set, label_name
from mvcnn_tf.datasets.duplicates import duplicate_keys
from mvcnn_tf.datasets.examples import to_python, validation_examples
from mvcnn_tf.datasets.files.places import Place
from mvcnn_tf.datasets.official import is_official
from mvcnn_tf.datasets.spool import TextSpool
from mvcnn_tf.evaluation import intervals
from mvcnn_tf.evaluation.coverage import point_at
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


@dataclass(frozen=True)
class Answers:
    """A model's answers on labelled texts. `names` are the columns of `probabilities`.

    Attributes:
        folds: If the answers are out of fold, each row's fold.
        place: Where a row stands in the user's files, if that is known.
        cut: The model's `threshold`, for multi-label.
        abstain_below: The confidence under which an answer is withheld, if any is.
        familiar: Whether each text is like the model's own, if the model tests that.
        rows: Which of the rows that were answered these are, if they are not all of them.
        overlap: How many of those the model was trained on.
    """

    texts: TextSpool
    truth: list[Names]
    predicted: list[Names]
    probabilities: np.ndarray
    names: Names
    multi_label: bool
    folds: np.ndarray | None = None
    place: Callable[[int], Place] | None = None
    cut: float = 0.5
    abstain_below: float | None = None
    familiar: np.ndarray | None = None
    rows: np.ndarray | None = None
    overlap: int = 0

    def without(self, trained_on: np.ndarray) -> "Answers":
        """Leaves out the rows that the model was trained on, unless that would leave none."""
        counted = dataclasses.replace(self, overlap=int(trained_on.sum()))
        if trained_on.all() or not trained_on.any():
            return counted
        rows, place = np.flatnonzero(~trained_on), self.place
        return dataclasses.replace(
            counted,
            texts=TextSpool(itertools.compress(self.texts, ~trained_on)),
            truth=[self.truth[row] for row in rows],
            predicted=[self.predicted[row] for row in rows],
            probabilities=self.probabilities[rows],
            folds=None if self.folds is None else self.folds[rows],
            place=(lambda row: place(rows[row])) if place else None,
            familiar=None if self.familiar is None else self.familiar[rows],
            rows=rows,
        )

    @property
    def is_training_data(self) -> bool:
        return self.rows is None and self.overlap > 0

    def confidence(self) -> np.ndarray:
        classes = Labels(self.names, self.multi_label)
        return Assessment(self.probabilities, self.familiar).confidence(classes, self.cut)

    def is_right(self) -> np.ndarray:
        return np.array([set(a) == set(b) for a, b in zip(self.truth, self.predicted, strict=True)])

    def top_is_right(self) -> np.ndarray:
        tops = zip(self.probabilities.argmax(1), self.truth, strict=True)
        return np.array([self.names[column] in truth for column, truth in tops])

    def scores_of(self, predicted: Sequence[Names]) -> Scores:
        """Scores any model's answers for these texts, or for all the rows that they are among."""
        if self.rows is not None and len(predicted) > len(self.rows):
            predicted = [predicted[row] for row in self.rows]
        if self.folds is None:
            return score(self.truth, predicted, self.multi_label)
        distinct = len(set(duplicate_keys(self.texts))) / len(self.texts)
        worth = distinct * intervals.WORTH_OUT_OF_FOLD
        result = score(self.truth, predicted, self.multi_label, worth)
        result["folds"] = int(self.folds.max()) + 1
        sizes = (scores["examples"] for scores in result["classes"].values())
        result["macro_f1_interval"] = intervals.allowing_for_rare_classes(
            result["macro_f1_interval"], sizes, result["folds"]
        )
        return result

    def scores(self) -> Scores:
        result = self.scores_of(self.predicted)
        result["calibration_error"] = calibration_error(
            self.probabilities.max(1), self.top_is_right()
        )
        if self.overlap:
            result["overlap"], result["is_training_data"] = self.overlap, self.is_training_data
        if self.abstain_below is not None:
            point = point_at(self.abstain_below, self.confidence(), self.is_right())
            result["coverage"], result["precision"] = point.coverage, point.precision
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


def answer(model: Classifier, rows: Any, notice: bool = True, fitted: Any = None) -> Answers:
    """A label that the model lacks counts as a wrong answer.

    `fitted` is the history of a `fit` that validated on `rows`, or trained on them in folds. Its
    answers are then taken.
    """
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
    folds = getattr(fitted, "folds", None)
    source = "validation_probabilities" if folds is None else "out_of_fold"
    probabilities = getattr(fitted, source, None)
    if probabilities is None or len(probabilities) != len(texts):
        probabilities = model.predict(texts.dataset(), verbose=0)
    predicted = list(map(named, classes.decide(probabilities, default=model.threshold)))
    multi_label, cut = model.multi_label, model.threshold
    return Answers(texts, truth, predicted, probabilities, known, multi_label, folds, cut=cut)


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
    return answers.without(model.was_trained_on(answers.texts.dataset()))


def judged(model: Classifier, answers: Answers) -> Answers:
    """With what decides which of them the model withholds."""
    below = getattr(model, "abstain_below", None)  # A user's own wrapper may have no such thing.
    if below is None:
        return answers
    familiar = model.assess(answers.texts.dataset()).familiar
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


def overlap_notice(answers: Answers, which: str) -> str:
    if answers.is_training_data:
        return (
            f"The model was trained on all {answers.overlap:,} of {which} texts, so their scores "
            "say nothing about new texts."
        )
    return (
        f"Overlap: the model was trained on {answers.overlap:,} of {which} texts. The scores are "
        f"of the other {len(answers.texts):,}."
    )


def score(
    truth: Sequence[Names], predicted: Sequence[Names], multi_label: bool = False, worth: float = 1
) -> Scores:
    """Scores over the classes that occur in `truth` or in `predicted`.

    In the intervals, a row counts as `worth` independent ones.
    """
    names, true, chosen = marks(truth, predicted)
    hits, wanted, given = (np.ravel(part.sum(0)) for part in (true.multiply(chosen), true, chosen))
    columns = [
        hits / np.maximum(given, 1),
        hits / np.maximum(wanted, 1),
        2 * hits / (wanted + given),
    ]
    accuracy = float(np.mean([set(a) == set(b) for a, b in zip(truth, predicted, strict=True)]))
    macro_f1 = float(columns[2].mean()) if len(hits) else 0.0
    rows_for_f1 = intervals.rows_behind_macro_f1(true, chosen)
    result = Scores(
        accuracy=accuracy,
        accuracy_interval=intervals.wilson(accuracy, worth * len(truth)),
        macro_f1=macro_f1,
        macro_f1_interval=intervals.wilson(macro_f1, worth * rows_for_f1),
        examples=len(truth),
        classes={
            name: ClassScores(precision=float(p), recall=float(r), f1=float(f), examples=int(n))
            for name, p, r, f, n in zip(names, *columns, wanted, strict=True)
        },
    )
    if multi_label:
        result["micro_f1"] = float(2 * hits.sum() / max(wanted.sum() + given.sum(), 1))
    return result


def marks(truth: Sequence[Names], predicted: Sequence[Names]) -> tuple[Any, Any, Any]:
    """The classes that occur, and for each argument a sparse `[rows, classes]` of 0 and 1."""
    names = sorted({name for row in (*truth, *predicted) for name in row})
    columns = {name: column for column, name in enumerate(names)}

    def matrix(rows: Sequence[Names]) -> sparse.csr_array:
        marked = [sorted({columns[name] for name in row}) for row in rows]
        starts, flat = np.cumsum([0, *map(len, marked)]), list(itertools.chain(*marked))
        return sparse.csr_array((np.ones(len(flat), int), flat, starts), (len(rows), len(names)))

    return names, matrix(truth), matrix(predicted)
