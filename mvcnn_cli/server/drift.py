"""How far the latest texts are from those that validated the model.

Each measure is in standard errors, which allow for chance in both the traffic and the validation
texts. So one limit for an alert suits a model with 100 validation texts and one with 100,000.
"""

import math
from typing import NamedTuple

import numpy as np

from mvcnn_runtime.provenance import Usual

WINDOW = 1000  # texts
FEWEST_TEXTS = 100

_FEWEST_IN_A_CLASS = 5  # expected in the smaller sample; rarer classes are counted as one


class Observed(NamedTuple):
    """For some texts: the most probable class, its probability, and whether it was familiar."""

    columns: np.ndarray
    confidence: np.ndarray
    familiar: np.ndarray

    @classmethod
    def nothing(cls) -> "Observed":
        return cls(np.zeros(0, int), np.zeros(0), np.zeros(0, bool))

    def followed_by(self, newer: "Observed") -> "Observed":
        """Returns the latest texts of the two, as many as the window holds."""
        return Observed(*(np.concatenate(pair)[-WINDOW:] for pair in zip(self, newer, strict=True)))


def drift(usual: Usual, recent: Observed) -> dict[str, float]:
    """Returns each measure by name. It is near 0 for like texts, and rises as they grow unlike."""
    before = np.array(usual.labels)
    now = np.bincount(recent.columns, minlength=len(before))
    error = math.sqrt(1 / before.sum() + 1 / now.sum())
    # The arcsine gives a share near 0 the same variance as any other.
    was, share = (math.asin(math.sqrt(x)) for x in (usual.unfamiliar, 1 - recent.familiar.mean()))
    deviation = max(usual.confidence_deviation, recent.confidence.std(), 1e-3)
    return {
        "unfamiliar": 2 * (share - was) / error,
        "confidence": float(usual.confidence - recent.confidence.mean()) / deviation / error,
        "labels": _change_of_mix(before, now),
    }


def _change_of_mix(before: np.ndarray, now: np.ndarray) -> float:
    """Pearson's test of two samples, made into a normal deviate by Wilson and Hilferty's rule."""
    counts = np.stack([before, now])
    sizes = counts.sum(1, keepdims=True)
    is_rare = counts.sum(0) * sizes.min() / sizes.sum() < _FEWEST_IN_A_CLASS
    # Where every class is rare, as with hundreds of tags, they are counted apart after all.
    if 2 * counts[:, is_rare].sum() < counts.sum():
        counts = np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(1)])
    counts = counts[:, counts.any(0)]
    if (freedom := counts.shape[1] - 1) == 0:
        return 0.0
    expected = sizes * counts.sum(0) / sizes.sum()
    spread = 2 / (9 * freedom)
    mean_square = (np.square(counts - expected) / expected).sum() / freedom
    return float((mean_square ** (1 / 3) - 1 + spread) / math.sqrt(spread))
