"""A model's answers on labelled texts, from which every score is made."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.places import Place
from mvcnn_runtime.labels import Labels, as_set, label_name
from mvcnn_runtime.scoring import intervals
from mvcnn_runtime.scoring.marks import Names
from mvcnn_runtime.scoring.reliability import calibration_error
from mvcnn_runtime.scoring.scores import Scores, score
from mvcnn_runtime.spool import TextSpool

logger = logging.getLogger(__name__)

_RANKS = (1, 3, 5)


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
        copies: Out of fold, a key for each row that its near-duplicates share.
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
    copies: np.ndarray | None = None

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
            copies=None if self.copies is None else self.copies[rows],
        )

    @property
    def is_training_data(self) -> bool:
        return self.rows is None and self.overlap > 0

    def confidence(self) -> np.ndarray:
        classes = Labels(self.names, self.multi_label)
        return Assessment(self.probabilities, self.familiar).confidence(classes, self.cut)

    def is_answered(self) -> np.ndarray:
        return self.confidence() >= np.float32(self.abstain_below or 0)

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
        distinct = 1 if self.copies is None else len(set(self.copies)) / len(self.copies)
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
            answered = self.is_answered()
            result["coverage"] = float(answered.mean())
            result["precision"] = float(self.is_right()[answered].sum() / max(answered.sum(), 1))
        if self.multi_label:
            ranked = np.argsort(-self.probabilities, 1)[:, : max(_RANKS)]
            pairs = zip(ranked, self.truth, strict=True)
            hits = np.array([[self.names[c] in truth for c in row] for row, truth in pairs])
            # Totals over all texts, as fastText reports them.
            true = max(sum(map(len, self.truth)), 1)
            result["precision_at_k"] = {str(k): float(hits[:, :k].mean()) for k in _RANKS}
            result["recall_at_k"] = {str(k): float(hits[:, :k].sum() / true) for k in _RANKS}
        return result


def answers_from(
    probabilities: np.ndarray,
    classes: Labels,
    cut: float,
    texts: TextSpool,
    labels: Sequence[Any],
    who: str | None = "The model",
) -> Answers:
    """A true label that is not among `classes` counts as wrong. A notice says so of `who`."""
    if not classes.multi and any(isinstance(row, tuple) and len(row) != 1 for row in labels):
        raise InputError("This model gives each text one label, but these texts have several.")
    known = classes.names
    spelling = {name.casefold(): name for name in known} | {name: name for name in known}

    def named(row: Any) -> Names:
        names = map(label_name, as_set(tuple(row) if isinstance(row, list) else row))
        return tuple(spelling.get(name) or spelling.get(name.casefold(), name) for name in names)

    truth = list(map(named, labels))
    found = {name for names in truth for name in names}
    if who and (unseen := sorted(found - set(known))):
        if found.isdisjoint(known):
            raise InputError(
                f"The data's labels, such as {unseen[:5]}, are none of the model's "
                f"{list(known[:20])}."
            )
        logger.warning("%s was not trained on %s; those texts count as wrong.", who, unseen[:20])
    predicted = list(map(named, classes.decide(probabilities, default=cut)))
    return Answers(texts, truth, predicted, probabilities, known, classes.multi, cut=cut)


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
