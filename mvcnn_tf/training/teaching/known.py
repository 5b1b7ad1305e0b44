"""The labelled texts, and the check of a view against them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mvcnn_tf.training.teaching.views import PENALTY, View, leaving_each_out, similarities

_MOST_CHECKED = 1000
_FACTORS = np.array([0.1, 0.3, 1, 2])
_FAITH_IN_FACTORS = np.array([1, 1, 4, 1])
_SCALES = 2 ** np.arange(-3, 2.1, 0.25)


@dataclass(frozen=True)
class Known:
    """The labelled texts' `rows` in the views, their `[rows, classes]` targets, and weights."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    multi_label: bool

    @property
    def rows_a_class(self) -> float:
        return float(self.targets.sum(0).mean())

    @functools.cached_property
    def sample(self) -> "Known":
        """Few enough to compare each with each."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.rows))[:_MOST_CHECKED])
        return Known(self.rows[kept], self.targets[kept], self.weights[kept], self.multi_label)

    def left_out_scores(self, alike: np.ndarray) -> np.ndarray:
        """Each text's scores by a regression on the others, from their similarities."""
        return leaving_each_out(alike, PENALTY) @ (self.targets - self.targets.mean(0))

    def surprise(self, alike: np.ndarray) -> float:
        """The cross-entropy, in nats, of all the labels under those scores at their best scale."""
        scores, shares = self.left_out_scores(alike), self.targets.mean(0).clip(1e-6, 1 - 1e-6)
        scores /= max(scores.std(), 1e-9)

        def loss(scale: float) -> float:
            if self.multi_label:
                logits = scale * scores + special.logit(shares)
                return (np.logaddexp(0, logits) - self.targets * logits).sum()
            return -(self.targets * special.log_softmax(scale * scores + np.log(shares), 1)).sum()

        return float(min(map(loss, _SCALES)))


def merits(views: Sequence[View], known: Known) -> list[float]:
    """A factor for each view's weight: below 1 if the labels are found better with less of it.

    It is the mean over some factors, by how probable each is given the labels. So a few labels
    move a weight a little, and many move it far.
    """
    sample = known.sample
    parts = [similarities([view], sample.rows) for view in views]
    whole, factors = sum(parts), []
    for part in parts:
        losses = np.array([sample.surprise(whole + np.float32(f - 1) * part) for f in _FACTORS])
        factors.append(float(_FACTORS @ special.softmax(np.log(_FAITH_IN_FACTORS) - losses)))
    return factors
