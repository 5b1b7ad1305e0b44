"""Finds when a model should abstain, for its answers to reach a wanted precision."""

import dataclasses
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from mvcnn_runtime.abstention import Abstention
from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.evaluation import coverage
from mvcnn_tf.evaluation.familiarity import Familiarity
from mvcnn_tf.evaluation.scores import Answers
from mvcnn_tf.text import Tokenizer

# The shares of a model's own texts that are given up to keep others out. The first is the least.
# More goes where the domain is so broad that its texts score as low as those of other domains.
_UNFAMILIAR_SHARES = (0.1, 0.15, 0.2, 0.25, 0.3)
_BEYOND_OTHER_DOMAINS = 1.1  # a familiarity that few of their texts reach
_COVERAGE_TO_KEEP = 0.6
# Even a model that is always right is less sure of other texts than of nearly all its own.
_UNSURE_SHARE = 0.05
_ROWS_AT_ONCE = 8192


class Choice(NamedTuple):
    """A threshold and what it gives, with the least familiarity that is answered.

    `promised` is the `wanted` precision, or the best that the texts support if that is less.
    """

    wanted: float
    promised: float
    point: coverage.Point
    least_familiarity: float
    examples: int

    @property
    def is_supported(self) -> bool:
        return self.promised == self.wanted

    def account(self) -> str:
        """For the user to read."""
        outcome = (
            f"The threshold is {self.point.threshold:.4f}. The model will answer about "
            f"{self.point.coverage:.0%} of texts like these, with a precision of at least "
            f"{self.promised:g} in about nine cases of ten."
        )
        if self.is_supported:
            return outcome
        return (
            f"These {self.examples:,} texts cannot support a precision of {self.wanted:g}. The "
            f"most that they support is {self.promised:g}, so the model is tuned for that. "
            f"{outcome} To reach {self.wanted:g}, label more texts: it takes "
            f"{coverage.fewest_answers(self.wanted):,} answers with no mistake among them, and "
            "more for each mistake."
        )


def checked_precision(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"precision is above 0 and below 1, such as 0.95, not {value!r:.60}.")
    return float(value)


def tune(
    tokenizer: Tokenizer,
    answers: Answers,
    precision: float,
    own_texts: Tokenized | None,
    answer_unfamiliar: bool = False,
) -> tuple[Choice, Abstention, Answers]:
    """Returns the choice, what a network stores of it, and the answers as that judges them.

    `answers` come from a model that had not learned their texts' labels. `own_texts` are those
    that the network was trained on, if they are known, and may include them.
    """
    confidence, right = answers.confidence(), answers.is_right()
    if answer_unfamiliar:
        choice, points, familiar = choose(confidence, right, precision), None, None
    else:
        texts = tokenize(as_examples(answers.texts.dataset()), tokenizer)
        familiarity = familiarity_of(own_texts, texts)
        starts = range(0, len(texts), _ROWS_AT_ONCE)
        scores = np.concatenate([familiarity.scores(texts[n : n + _ROWS_AT_ONCE]) for n in starts])
        choice = choose(confidence, right, precision, scores)
        points = familiarity.points(choice.least_familiarity)
        familiar = scores >= choice.least_familiarity
    below = choice.point.threshold
    judged = dataclasses.replace(answers, familiar=familiar, abstain_below=below)
    return choice, Abstention(below, points), judged


def familiarity_of(own_texts: Tokenized | None, tuning_texts: Tokenized) -> Familiarity:
    """The tuning texts count only where they are needed, so that they can score the model later."""
    parts = [] if own_texts is None else [own_texts]
    if own_texts is None or len(own_texts) < len(tuning_texts):
        parts.append(tuning_texts.sample())
    return Familiarity(parts)


def choose(
    confidence: np.ndarray, right: np.ndarray, wanted: float, familiarity: np.ndarray | None = None
) -> Choice:
    """From each labelled text's confidence and familiarity, and whether its answer is right."""
    if familiarity is None:
        return _widest(confidence, right, wanted, -math.inf)
    confidence = confidence * (confidence >= np.quantile(confidence, _UNSURE_SHARE, method="lower"))
    # On average, as many new texts fall under Weibull's quantile as its share says.
    mildest, *stricter = np.quantile(familiarity, _UNFAMILIAR_SHARES, method="weibull").tolist()
    for least in sorted({min(x, _BEYOND_OTHER_DOMAINS) for x in stricter}, reverse=True):
        if least > mildest:
            choice = _widest(confidence * (familiarity >= least), right, wanted, least)
            if choice.is_supported and choice.point.coverage >= _COVERAGE_TO_KEEP:
                return choice
    return _widest(confidence * (familiarity >= mildest), right, wanted, mildest)


def _widest(confidence: np.ndarray, right: np.ndarray, wanted: float, least: float) -> Choice:
    points = coverage.curve(confidence, right)
    promised = wanted if coverage.widest(points, wanted) else coverage.best_precision(points)
    if not promised or not (point := coverage.widest(points, promised)):
        raise InputError(
            f"These {len(right):,} texts cannot support any precision, because the model gets "
            "too few of them right. Check their labels, or train on more texts."
        )
    return Choice(wanted, promised, point, least, len(right))
