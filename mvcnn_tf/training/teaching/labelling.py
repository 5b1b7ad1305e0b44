"""Guesses the labels of many texts from those of a few, and gives each text a weight."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from mvcnn_tf.datasets.targets import as_matrix
from mvcnn_tf.training.calibration import fit_temperature
from mvcnn_tf.training.teaching.material import Material
from mvcnn_tf.training.teaching.progress import progress_bar
from mvcnn_tf.training.teaching.regression import (
    LabelledRows,
    leave_one_out,
    name_scores,
    ridge_scores,
    similarities,
    trust_in_names,
    weight_factors,
)
from mvcnn_tf.training.teaching.views import View, dense_view, one_blas_thread

logger = logging.getLogger(__name__)

_TEACHERS_WEIGHT = 1.5
_FACTOR_OF_AN_UNHELPFUL_TEACHER = 0.6
_WEIGHT_OF_A_GUESS = 0.5
_WEIGHT_OF_A_VARIANT = 0.2
_FEWEST_UNLABELLED_TEXTS = 100

_BLOCK = 4000  # Only texts in one block are compared, so that time grows in step with the texts.
_ROUNDS = 3
_NEIGHBOURS = 10
_SHARE_OF_NEIGHBOURS = 0.35
_PENALTY_ON_GUESSES = 3.0
_SHARPNESS = 3.0
_SHARPNESS_OF_A_COUNT = 4.0
_MOST_WEIGHT_OF_VOTES = 0.65
_LABELS_PER_CLASS_AT_HALF_WEIGHT = 100  # With more labels, the other texts' votes count less.
_BALANCING_STEPS = 30
_SHARE_OF_A_TUNED_TEACHER = 0.55
# With only names, nothing says how frequent each class is, nor how often a guess is right.
_BALANCE_OF_NAMES = 0.5
_TEMPERATURE_OF_NAMES = 2.25


@dataclass(frozen=True)
class Lesson:
    """`targets` and `weights` are for `Material.texts`.

    Attributes:
        guessed: The rows of some texts that had no label.
        calibrated: Their probabilities, no surer than they are right. Their targets are surer.
    """

    targets: np.ndarray
    weights: np.ndarray
    guessed: np.ndarray
    calibrated: np.ndarray


def make_lesson(
    material: Material,
    own: list[View],
    teachers: np.ndarray | None,
    tuned: np.ndarray | None = None,
    notice: bool = True,
    verbose: bool = False,
) -> Lesson:
    """Guesses a label for each text of the material that has none.

    `own` are the student's views of `material.texts` and then of its `names`, and `teachers` the
    encoder's vectors for them. `tuned` has a fine-tuned teacher's logits for the texts to guess.
    `notice` warns of a teacher that does not help, and `verbose` shows a progress bar.
    """
    data = material.data
    multi_label = data.labels.multi
    truth = as_matrix(data.targets, len(data.labels)).astype(np.float32)
    given, is_named = data.train.weights, np.array(material.names) != ""
    rows, name_rows = np.flatnonzero(given > 0), len(material.texts) + np.arange(len(is_named))
    # The name of a class that has no example stands in for one. With neither, it is not guessed.
    lacking = ~truth[rows].any(0) & is_named & (not multi_label)
    present = truth[rows].any(0) | lacking
    labelled = LabelledRows(
        np.append(rows, name_rows[lacking]),
        np.concatenate([truth[rows], np.eye(len(lacking), dtype="f")[lacking]])[:, present],
        np.append(given[rows] / given[rows].mean(), np.ones(lacking.sum(), "f")),
        multi_label,
    )

    views = list(own)
    with one_blas_thread():
        if teachers is not None:
            views.append(dense_view(teachers, _TEACHERS_WEIGHT, material.real))
        factors = [1.0] * len(views) if material.has_only_names else weight_factors(views, labelled)
    if notice and teachers is not None and factors[-1] < _FACTOR_OF_AN_UNHELPFUL_TEACHER:
        logger.warning(
            "The teacher does not help on the labelled texts, so it gets %.0f%% of its usual "
            "weight, and the model's own view of the texts counts for more.",
            100 * factors[-1],
        )
    views = [view.scaled(factor) for view, factor in zip(views, factors, strict=True)]

    guessed = np.arange(len(truth), len(material.texts))
    real = len(material.unlabelled)
    if real < _FEWEST_UNLABELLED_TEXTS:  # The variants have to stand in for unlabelled texts.
        real = len(guessed)
    with one_blas_thread(), progress_bar("Labelling", len(guessed), verbose) as bar:
        of_names = name_scores(views, name_rows[present], is_named[present])
        if material.has_only_names:
            start = _start_from_names(of_names[guessed[:real]])
        else:
            start = start_from_labels(views, labelled, of_names, guessed[:real])
        if tuned is not None:
            theirs = tuned[:real, present] if multi_label else _centred(tuned[:real, present])
            gap = _standardised(theirs) - _standardised(start.scores)
            start = start._replace(
                scores=_standardised(start.scores) + _SHARE_OF_A_TUNED_TEACHER * gap
            )
        guesses = spread(views, labelled, start, guessed[:real], guessed[real:], bar.update)

    def widened(temperature: float) -> np.ndarray:
        every_class = np.zeros((len(guessed), len(data.labels)), np.float32)
        every_class[:, present] = probabilities(guesses.logits / temperature, multi_label)
        return every_class

    shares = np.where(guessed < material.real, _WEIGHT_OF_A_GUESS, _WEIGHT_OF_A_VARIANT)
    weights = np.append(given, shares * given[rows].mean())
    targets = np.concatenate([truth, widened(1)])
    calibrated = widened(guesses.temperature)[:real]
    return Lesson(targets, weights.astype(np.float32), guessed[:real], calibrated)


@dataclass(frozen=True)
class Balance:
    """Draws the guesses' class shares towards `shares`, those of the labels, by `strength`."""

    shares: np.ndarray
    strength: float
    multi_label: bool

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = _SHARPNESS * _standardised(scores)
        bias = np.zeros(len(self.shares), np.float32)
        for _ in range(_BALANCING_STEPS):
            found = probabilities(logits + bias, self.multi_label).mean(0)
            bias += self._level(self.shares) - self._level(found)
        return logits + self.strength * bias

    def _level(self, shares: np.ndarray) -> np.ndarray:
        shares = shares.clip(1e-6, 1 - 1e-6)
        return special.logit(shares) if self.multi_label else np.log(shares)


@dataclass(frozen=True)
class Guesses:
    """`logits` are surer than they should be, until they are divided by `temperature`."""

    logits: np.ndarray
    temperature: float


class Start(NamedTuple):
    """The unlabelled texts' first `scores`, and what the guesses that follow from them deserve."""

    scores: np.ndarray
    balance: Balance
    temperature: float


def start_from_labels(
    views: Sequence[View], labelled: LabelledRows, of_names: np.ndarray, unlabelled: np.ndarray
) -> Start:
    """A regression on the labels corrects what the classes' names say, as far as they fit."""
    sample = labelled.sample
    similarity = similarities(views, sample.rows)
    of_names = of_names - of_names[labelled.rows].mean(0)
    of_names *= trust_in_names(similarity, of_names[sample.rows], sample.targets)
    rest = labelled.targets - of_names[labelled.rows]
    scores = (of_names + ridge_scores(views, labelled.rows, rest, labelled.weights))[unlabelled]

    rest = sample.targets - of_names[sample.rows]
    checked = of_names[sample.rows] + replace(sample, targets=rest).left_out_scores(similarity)
    strength = 1.0 if labelled.multi_label else _likeness_of_shares(checked, scores)
    balance = Balance(labelled.targets.mean(0), strength, labelled.multi_label)
    temperature = fit_temperature(
        balance.logits(checked) / _SHARPNESS, sample.targets, sample.weights, labelled.multi_label
    )
    return Start(scores, balance, _SHARPNESS * temperature)


def _start_from_names(scores: np.ndarray) -> Start:
    even = np.full(scores.shape[1], 1 / scores.shape[1], np.float32)
    return Start(scores, Balance(even, _BALANCE_OF_NAMES, False), _TEMPERATURE_OF_NAMES)


def probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return special.expit(logits) if multi_label else special.softmax(logits, 1)


def spread(
    views: Sequence[View],
    labelled: LabelledRows,
    start: Start,
    unlabelled: np.ndarray,
    variants: np.ndarray,
    progress: Callable[[int], object] = lambda texts: None,
) -> Guesses:
    """Guesses the labels of the `unlabelled` rows of the views, and then of the `variants`.

    Round after round, each text's first score is mixed with what the other texts say of it. A
    text's own guess is no evidence for itself, so a mistake cannot simply harden. The variants
    would only echo their originals, so they have no say, and are scored at the end by a regression
    on all the others.

    `progress` is called with the number of texts that have just been labelled.
    """
    first, balance, sample = start.scores, start.balance, labelled.sample
    logits = np.zeros_like(first)
    order = np.random.default_rng(0).permutation(len(unlabelled))
    for block in np.array_split(order, -(-len(order) // _BLOCK)):
        similarity = similarities(views, np.append(unlabelled[block], sample.rows))
        logits[block] = _refined_logits(_standardised(first[block]), similarity, labelled, balance)
        progress(len(block))
    if len(variants):
        targets = np.concatenate([labelled.targets, probabilities(logits, labelled.multi_label)])
        rows = np.append(labelled.rows, unlabelled)
        scores = ridge_scores(views, rows, targets, np.ones(len(rows))) + targets.mean(0)
        slope, offset = np.polyfit(scores[unlabelled].ravel(), logits.ravel(), 1)
        logits = np.concatenate([logits, slope * scores[variants] + offset], dtype=np.float32)
        progress(len(variants))
    return Guesses(logits, start.temperature)


def _refined_logits(
    first: np.ndarray, similarity: np.ndarray, labelled: LabelledRows, balance: Balance
) -> np.ndarray:
    """Corrects the `first` scores of one block by the votes of its other texts.

    `similarity` has the block's rows, and then those of `labelled.sample`.
    """
    weight = _MOST_WEIGHT_OF_VOTES / (
        1 + labelled.rows_per_class / _LABELS_PER_CLASS_AT_HALF_WEIGHT
    )
    neighbours = _neighbour_means(similarity)
    regression = leave_one_out(similarity, _PENALTY_ON_GUESSES)
    own = slice(len(first))
    scores = first
    for _ in range(_ROUNDS):
        guessed = probabilities(balance.logits(scores), labelled.multi_label)
        votes = np.concatenate([guessed, labelled.sample.targets])
        mean = votes.mean(0)
        # A large class has more voters everywhere, and would swallow the small ones.
        votes = (votes - mean) * np.sqrt(balance.shares / mean.clip(1e-6))
        by_all = _standardised((regression @ votes)[own] + mean)
        by_near = _standardised((neighbours @ votes)[own] + mean)
        others = (1 - _SHARE_OF_NEIGHBOURS) * by_all + _SHARE_OF_NEIGHBOURS * by_near
        scores = (1 - weight) * first + weight * _standardised(others)
    return balance.logits(scores)


def _likeness_of_shares(checked: np.ndarray, unlabelled: np.ndarray) -> float:
    """Returns 1 if the classes seem as frequent in the unlabelled texts as in the labelled.

    People often label as many texts of each class, however rare it is. So it falls towards 0 as
    the predicted shares differ by more than chance would have them.
    """
    scale = _SHARPNESS_OF_A_COUNT / max(unlabelled.std(), 1e-9)
    ours = special.softmax(scale * checked, 1)
    theirs = special.softmax(scale * unlabelled, 1)
    gap = 4 * np.mean((np.sqrt(ours.mean(0)) - np.sqrt(theirs.mean(0))) ** 2)
    chance = np.mean(ours.var(0) / ours.mean(0).clip(1e-9)) * (1 / len(ours) + 1 / len(theirs))
    return float(min(chance / max(gap, 1e-9), 1) ** 2)


def _neighbour_means(similarity: np.ndarray) -> sparse.csr_array:
    """Returns the matrix that averages over a row's nearest others and those it is nearest to."""
    count = min(_NEIGHBOURS, len(similarity) - 1)
    distances = -similarity
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count - 1, 1)[:, :count].ravel()
    starts = np.arange(len(similarity) + 1) * count
    links = sparse.csr_array((np.ones(len(nearest), np.float32), nearest, starts), similarity.shape)
    links = links + links.T
    return sparse.csr_array(links / links.sum(1)[:, None])


def _centred(logits: np.ndarray) -> np.ndarray:
    return logits - logits.mean(1, keepdims=True)


def _standardised(scores: np.ndarray) -> np.ndarray:
    scores = scores - scores.mean()
    return scores / max(scores.std(), 1e-9)
