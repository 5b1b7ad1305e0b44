"""Precision against coverage: what a higher threshold buys, and what can be promised of it."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

# The bound is for a threshold that was fixed beforehand. Ours is the lowest one that passes, which
# fails a little more often, so it takes less than a tenth to hold in nine runs of ten.
_RISK = 0.07
_MOST_POINTS = 1000
_SLACK = 1e-4  # under the least confidence, for the rounding of another runtime


class Point(NamedTuple):
    """What one threshold gives on some labelled texts.

    Attributes:
        threshold: The least confidence that is answered.
        coverage: The share of the texts that are answered.
        precision: The share of those answers that are right.
        assured: The precision that new texts will reach, in about nine cases of ten.
    """

    threshold: float
    coverage: float
    precision: float
    assured: float


def curve(confidence: np.ndarray, right: np.ndarray) -> list[Point]:
    """From the highest threshold down. A text whose confidence is 0 is never answered."""
    order = np.argsort(-confidence, kind="stable")[: np.count_nonzero(confidence > 0)]
    ranked = confidence[order].astype(np.float32)
    following = np.append(ranked[1:], ranked[-1:] * np.float32(1 - 2 * _SLACK))
    ends = np.flatnonzero(ranked > following)  # Equal texts are answered together.
    ends = ends[:: -math.ceil(len(ends) / _MOST_POINTS) or -1][::-1]
    thresholds = np.maximum((ranked + following) / 2, np.nextafter(following, np.float32(2)))[ends]
    answered, hits = ends + 1, np.cumsum(right[order])[ends]
    columns = (thresholds, answered / len(confidence), hits / answered, _assured(hits, answered))
    return [Point(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def point_at(threshold: float, confidence: np.ndarray, right: np.ndarray) -> Point:
    """Where nothing is answered, the precision is 0."""
    is_answered = confidence >= np.float32(threshold)
    answered, hits = is_answered.sum(), right[is_answered].sum()
    shares = (answered / len(confidence), hits / max(answered, 1), _assured(hits, answered))
    return Point(threshold, *map(float, shares))


def widest(points: list[Point], precision: float) -> Point | None:
    """The point that answers the most texts and assures `precision`, if any does."""
    return next((point for point in reversed(points) if point.assured >= precision), None)


def best_precision(points: list[Point]) -> float:
    """The most that any point assures, rounded down to a hundredth."""
    return math.floor(100 * max((point.assured for point in points), default=0)) / 100


def fewest_answers(precision: float) -> int:
    """How many answers it takes to assure `precision`, if every one of them is right."""
    return math.ceil(math.log(_RISK) / math.log(precision))


def falls_short(threshold: float, confidence: np.ndarray, right: np.ndarray, wanted: float) -> bool:
    """Says whether these texts show that `threshold` gives less than the `wanted` precision."""
    answers = right[confidence >= np.float32(threshold)]
    return bool(1 - _assured((~answers).sum(), np.array(len(answers))) < wanted)


def _assured(hits: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """Clopper and Pearson's lower bound, which is exact for any number of texts."""
    return special.betaincinv(np.maximum(hits, 1), answered - hits + 1, _RISK) * (hits > 0)
