"""Finds when a model should abstain, for its answers to reach a wanted precision."""

import dataclasses
import math
import numbers
from typing import Any, Literal, NamedTuple

import numpy as np

from mvcnn_runtime.abstention import NEVER, Abstention
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.provenance import Usual
from mvcnn_runtime.scoring.answers import Answers
from mvcnn_tf.datasets.examples import as_dataset, as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.evaluation import coverage
from mvcnn_tf.evaluation.familiarity import Familiarity
from mvcnn_tf.text import Tokenizer

# The shares of a model's own texts that are given up to keep others out. The first is the least.
# More goes where the domain is so broad that its texts score as low as those of other domains.
_UNFAMILIAR_SHARES = (0.1, 0.15, 0.2, 0.25, 0.3)
_BEYOND_OTHER_DOMAINS = 1.1  # a familiarity that few of their texts reach
_COVERAGE_TO_KEEP = 0.6
# Even a model that is always right is less sure of other texts than of nearly all its own.
_UNSURE_SHARE = 0.05
_ROWS_AT_ONCE = 8192


@dataclasses.dataclass(frozen=True)
class Goal:
    """What the user asked for. A model keeps it, to be tuned for it again after more training."""

    precision: float
    answer_unfamiliar: bool = False


class Choice(NamedTuple):
    """The threshold for a precision, with the least familiarity that is answered.

    `promised` is the `wanted` precision, or the best that the texts support if that is less.
    """

    wanted: float
    promised: float
    point: coverage.Point
    least_familiarity: float

    @property
    def is_supported(self) -> bool:
        return self.promised == self.wanted


@dataclasses.dataclass(frozen=True)
class Tuning:
    """The outcome of tuning.

    Attributes:
        status: "tuned"; "kept" if the earlier threshold stays, for want of texts to tune on; or
            "unsupported" if the model abstains on everything.
        abstention: What the model stores.
        account: Says what happened, for the user to read.
        choice: What the texts support, if there were any.
        answers: Those that it went by, as the model now judges them.
    """

    status: Literal["tuned", "kept", "unsupported"]
    abstention: Abstention
    account: str
    choice: Choice | None = None
    answers: Answers | None = None


def checked_precision(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"precision is above 0 and below 1, such as 0.95, not {value!r:.60}.")
    return float(value)


def tune(tokenizer: Tokenizer, answers: Answers, goal: Goal, own_texts: Tokenized | None) -> Tuning:
    """Finds the threshold for `goal`. It is never one for a lower precision.

    `answers` come from a model that had not learned their texts' labels. `own_texts` are those
    that the network was trained on, if they are known, and may include them.
    """
    confidence, right = answers.confidence(), answers.is_right()
    if goal.answer_unfamiliar:
        choice, points, familiar = choose(confidence, right, goal.precision), None, None
    else:
        familiarity, scores = _familiarity_scores(tokenizer, answers, own_texts)
        choice = choose(confidence, right, goal.precision, scores)
        points = familiarity.points(choice.least_familiarity)
        familiar = scores >= choice.least_familiarity
    below = choice.point.threshold if choice.is_supported else NEVER
    judged = dataclasses.replace(answers, familiar=familiar, abstain_below=below)
    status: Any = "tuned" if choice.is_supported else "unsupported"
    return Tuning(status, Abstention(below, points), account(choice, len(right)), choice, judged)


def tune_again(
    tokenizer: Tokenizer,
    answers: Answers | None,
    goal: Goal | None,
    own_texts: Tokenized | None,
    old: Abstention,
) -> Tuning:
    """Tunes a model that has been trained on. Too few texts leave it the `old` threshold.

    They are too few if they neither support the goal nor show that the old threshold misses it.
    """
    reason = "The precision that it was tuned for is not known"
    if goal is not None:
        reason = f"Too few texts that it was not trained on were held out for {goal.precision:g}"
    if goal and answers and len(answers.texts) >= coverage.fewest_answers(goal.precision):
        tuning = tune(tokenizer, answers, goal, own_texts)
        outcomes = (answers.confidence(), answers.is_right())
        is_refuted = coverage.falls_short(old.below, *outcomes, goal.precision)
        if tuning.status == "tuned" or is_refuted or old.below == NEVER:
            return tuning
    if old.below == NEVER:
        return Tuning("unsupported", old, f"The model still abstains on every text. {reason}.")
    return Tuning("kept", old, f"The model keeps its threshold of {old.below:.4f}. {reason}.")


def account(choice: Choice, texts: int) -> str:
    """Says what a choice from that many texts means."""
    point, wanted = choice.point, choice.wanted
    if choice.is_supported:
        return (
            f"The threshold is {point.threshold:.4f}. The model will answer about "
            f"{point.coverage:.0%} of texts like these, with a precision of at least {wanted:g} in "
            "about nine cases of ten."
        )
    supported = "They support no precision at all, because the model gets too few of them right."
    if choice.promised:
        supported = (
            f"The most that they support is {choice.promised:g}, at which it would answer about "
            f"{point.coverage:.0%} of them."
        )
    return (
        f"These {texts:,} texts cannot support a precision of {wanted:g}, so the model abstains on "
        f"every text. {supported} To reach {wanted:g}, label more texts: it takes "
        f"{coverage.fewest_answers(wanted):,} answers with no mistake among them, and more for "
        "each mistake."
    )


def what_is_usual(
    tokenizer: Tokenizer, answers: Answers, own_texts: Tokenized | None
) -> tuple[Usual, np.ndarray | None]:
    """Sums up validation's answers. A model with no table of familiarity gets one, for drift."""
    if answers.familiar is not None:
        return Usual.of(answers.probabilities, answers.familiar), None
    familiarity, scores = _familiarity_scores(tokenizer, answers, own_texts, with_pairs=False)
    least = float(np.quantile(scores, _UNFAMILIAR_SHARES[0], method="weibull"))
    return Usual.of(answers.probabilities, scores >= least), familiarity.points(least)


def _familiarity_scores(
    tokenizer: Tokenizer, answers: Answers, own_texts: Tokenized | None, with_pairs: bool = True
) -> tuple[Familiarity, np.ndarray]:
    texts = tokenize(as_examples(as_dataset(answers.texts)), tokenizer)
    familiarity = familiarity_of(own_texts, texts, with_pairs)
    parts = (texts[at : at + _ROWS_AT_ONCE] for at in range(0, len(texts), _ROWS_AT_ONCE))
    return familiarity, np.concatenate(list(map(familiarity.scores, parts)))


def familiarity_of(
    own_texts: Tokenized | None, tuning_texts: Tokenized, with_pairs: bool = True
) -> Familiarity:
    """The tuning texts count only where they are needed, so that they can score the model later."""
    parts = [] if own_texts is None else [own_texts]
    if own_texts is None or len(own_texts) < len(tuning_texts):
        parts.append(tuning_texts.sample())
    return Familiarity(parts, with_pairs)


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
    point = coverage.widest(points, promised) if promised else None
    return Choice(wanted, promised, point or coverage.Point(NEVER, 0, 0, 0), least)
