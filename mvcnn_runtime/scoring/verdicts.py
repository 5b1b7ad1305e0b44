"""Whether one model's answers are better than another's on the same rows."""

import math
from typing import Literal, NamedTuple

import numpy as np

from mvcnn_runtime.scoring.answers import Answers
from mvcnn_runtime.scoring.intervals import Z
from mvcnn_runtime.scoring.marks import Marks, Names

Verdict = Literal["better", "worse", "unclear"]


class Ratio(NamedTuple):
    """A score that is the sum of what the rows have `gained`, over the sum of what they could."""

    gained: np.ndarray
    possible: np.ndarray

    @property
    def value(self) -> float:
        return float(self.gained.sum() / max(self.possible.sum(), 1))


class Difference(NamedTuple):
    """The `interval` is the range in which `new - old` lies on many new texts, in 95% of cases."""

    old: float
    new: float
    interval: list[float]

    @property
    def verdict(self) -> Verdict:
        return "better" if self.interval[0] > 0 else "worse" if self.interval[1] < 0 else "unclear"


class Judgement(NamedTuple):
    """`precision` is there if a model abstains, and each of the two answers some rows."""

    measure: str
    score: Difference
    precision: Difference | None
    verdict: Verdict


def judge(old: Answers, new: Answers, copies: np.ndarray, promised: float | None) -> Judgement:
    """A row on which a model abstains counts as not right, so answering less is no gain.

    Nor is answering more at the cost of precision, unless that stays above what the old model
    `promised`. Where the two pull apart, the verdict is unclear. Where the right answers differ
    too little to decide, precision may. Rows with one value in `copies` are the same text again,
    and so count as one observation.
    """
    multi_label = old.multi_label or new.multi_label
    measure, of = ("micro_f1", _micro_f1) if multi_label else ("accuracy", _accuracy)
    score = difference(of(old), of(new), copies)
    answered = [answers.is_answered() for answers in (old, new)]
    if all(marks.all() for marks in answered):
        return Judgement(measure, score, None, score.verdict)
    measure = "micro_f1_of_answers" if multi_label else "answered_rightly"
    if not all(marks.any() for marks in answered):
        return Judgement(measure, score, None, score.verdict)

    precision = difference(_precision(old), _precision(new), copies)
    agree = score.new >= score.old if precision.verdict == "better" else score.new <= score.old
    if score.verdict == "unclear" != precision.verdict and agree:
        return Judgement("precision", precision, precision, precision.verdict)
    keeps_the_promise = promised is not None and precision.new >= promised
    pulls = (score.verdict, precision.verdict)
    is_a_trade = pulls == ("worse", "better") or (
        pulls == ("better", "worse") and not keeps_the_promise
    )
    return Judgement(measure, score, precision, "unclear" if is_a_trade else score.verdict)


def difference(old: Ratio, new: Ratio, copies: np.ndarray) -> Difference:
    """The variance is by the delta method, and as if the two were equal, as in McNemar's test.

    As in Bonett and Price (2012), it counts one more row for each side, so that a few rows on which
    the models differ do not give a narrow interval.
    """
    middle = (old.value + new.value) / 2
    before, after = (
        (x.gained - middle * x.possible) / max(x.possible.sum(), 1) for x in (old, new)
    )
    by_text = np.bincount(np.unique(copies, return_inverse=True)[1], after - before)
    half = Z * math.sqrt(np.square(by_text).sum() + 2 / len(by_text) ** 2)
    change = new.value - old.value
    return Difference(old.value, new.value, [max(change - half, -1.0), min(change + half, 1.0)])


def decisions(answers: Answers) -> list[Names | None]:
    """Returns each row's labels, or None where the model abstains."""
    pairs = zip(answers.predicted, answers.is_answered().tolist(), strict=True)
    return [tuple(sorted(names)) if is_answered else None for names, is_answered in pairs]


def _accuracy(answers: Answers) -> Ratio:
    return Ratio(answers.is_right() & answers.is_answered(), np.ones(len(answers.truth)))


def _precision(answers: Answers) -> Ratio:
    return Ratio(_accuracy(answers).gained, answers.is_answered())


def _micro_f1(answers: Answers) -> Ratio:
    marks = Marks(answers.truth, [names or () for names in decisions(answers)])
    return Ratio(
        2 * marks.by_row(marks.hits), marks.by_row(marks.true) + marks.by_row(marks.chosen)
    )
