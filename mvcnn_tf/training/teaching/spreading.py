"""From a few labelled texts to the class probabilities of many others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from mvcnn_tf.training.calibration import fit_temperature
from mvcnn_tf.training.teaching.regression import (
    LabelledRows,
    leave_one_out,
    ridge_scores,
    similarities,
)
from mvcnn_tf.training.teaching.views import View

_BLOCK = 4000  # Only texts in one block are compared, so that time grows in step with the texts.
_ROUNDS = 3
_NEIGHBOURS = 10
_SHARE_OF_NEIGHBOURS = 0.35
_PENALTY_ON_GUESSES = 3.0
_SHARPNESS = 3.0
_SHARPNESS_OF_A_COUNT = 4.0
_MOST_FAITH_IN_OTHERS = 0.65
_LABELS_A_CLASS_THAT_HALVE_IT = 100
_BALANCING_STEPS = 30


@dataclass(frozen=True)
class Balance:
    """How far the unlabelled texts' class shares are drawn to `shares`, those of the labels."""

    shares: np.ndarray
    strength: float
    multi_label: bool

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits, bias = _SHARPNESS * _standardised(scores), np.zeros(len(self.shares), np.float32)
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


def probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return special.expit(logits) if multi_label else special.softmax(logits, 1)


def spread(
    views: Sequence[View],
    labelled: LabelledRows,
    unlabelled: np.ndarray,
    variants: np.ndarray,
    progress: Callable[[int], object] = lambda texts: None,
) -> Guesses:
    """For the `unlabelled` rows of the views, and then for the `variants`.

    A regression on the labels gives each text a first score. Then, round after round, that is
    mixed with what the other texts say of it. A text's own guess is no evidence for itself, so a
    mistake cannot simply harden. The variants would only echo their originals, so they have no
    say, and are scored at the end by a regression on all the others.
    """
    first = ridge_scores(views, labelled.rows, labelled.targets, labelled.weights)[unlabelled]
    sample = labelled.sample
    checked = sample.left_out_scores(similarities(views, sample.rows))
    strength = 1.0 if labelled.multi_label else _likeness_of_shares(checked, first)
    balance = Balance(labelled.targets.mean(0), strength, labelled.multi_label)

    logits = np.zeros_like(first)
    order = np.random.default_rng(0).permutation(len(unlabelled))
    for block in np.array_split(order, -(-len(order) // _BLOCK)):
        alike = similarities(views, np.append(unlabelled[block], sample.rows))
        logits[block] = _after_rounds(_standardised(first[block]), alike, labelled, balance)
        progress(len(block))
    if len(variants):
        targets = np.concatenate([labelled.targets, probabilities(logits, labelled.multi_label)])
        rows = np.append(labelled.rows, unlabelled)
        scores = ridge_scores(views, rows, targets, np.ones(len(rows))) + targets.mean(0)
        slope, offset = np.polyfit(scores[unlabelled].ravel(), logits.ravel(), 1)
        logits = np.concatenate([logits, slope * scores[variants] + offset], dtype=np.float32)
        progress(len(variants))
    temperature = fit_temperature(
        balance.logits(checked) / _SHARPNESS, sample.targets, sample.weights, labelled.multi_label
    )
    return Guesses(logits, _SHARPNESS * temperature)


def _after_rounds(
    first: np.ndarray, alike: np.ndarray, labelled: LabelledRows, balance: Balance
) -> np.ndarray:
    """`alike` has the rows of the `first` scores, and then those of `labelled.sample`."""
    faith = _MOST_FAITH_IN_OTHERS / (1 + labelled.rows_per_class / _LABELS_A_CLASS_THAT_HALVE_IT)
    regression, neighbours = leave_one_out(alike, _PENALTY_ON_GUESSES), _neighbours(alike)
    scores, own = first, slice(len(first))
    for _ in range(_ROUNDS):
        guessed = probabilities(balance.logits(scores), labelled.multi_label)
        votes = np.concatenate([guessed, labelled.sample.targets])
        mean = votes.mean(0)
        # A large class has more voters everywhere, and would swallow the small ones.
        votes = (votes - mean) * np.sqrt(balance.shares / mean.clip(1e-6))
        by_all, by_near = (_standardised((v @ votes)[own] + mean) for v in (regression, neighbours))
        others = (1 - _SHARE_OF_NEIGHBOURS) * by_all + _SHARE_OF_NEIGHBOURS * by_near
        scores = (1 - faith) * first + faith * _standardised(others)
    return balance.logits(scores)


def _likeness_of_shares(checked: np.ndarray, unlabelled: np.ndarray) -> float:
    """1 if the classes seem as frequent among the unlabelled texts as among the labelled ones.

    People often label as many texts of each class, however rare it is. So it falls towards 0 as
    the predicted shares differ by more than chance would have them.
    """
    scale = _SHARPNESS_OF_A_COUNT / max(unlabelled.std(), 1e-9)
    ours, theirs = (special.softmax(scale * scores, 1) for scores in (checked, unlabelled))
    gap = 4 * np.mean((np.sqrt(ours.mean(0)) - np.sqrt(theirs.mean(0))) ** 2)
    chance = np.mean(ours.var(0) / ours.mean(0).clip(1e-9)) * (1 / len(ours) + 1 / len(theirs))
    return float(min(chance / max(gap, 1e-9), 1) ** 2)


def _neighbours(alike: np.ndarray) -> sparse.csr_array:
    """The matrix that averages over each row's nearest others, and over those it is nearest to."""
    count = min(_NEIGHBOURS, len(alike) - 1)
    distances = -alike
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, count - 1, 1)[:, :count].ravel()
    starts = np.arange(len(alike) + 1) * count
    links = sparse.csr_array((np.ones(len(nearest), np.float32), nearest, starts), alike.shape)
    links = links + links.T
    return sparse.csr_array(links / links.sum(1)[:, None])


def _standardised(scores: np.ndarray) -> np.ndarray:
    scores = scores - scores.mean()
    return scores / max(scores.std(), 1e-9)
