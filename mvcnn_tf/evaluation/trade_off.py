"""The report's section on precision against coverage."""

from typing import NamedTuple

import numpy as np

from mvcnn_runtime.scoring.answers import Answers
from mvcnn_tf.evaluation import coverage
from mvcnn_tf.evaluation.coverage import Point

_COVERAGES = np.arange(1, 11) / 10


class TradeOff(NamedTuple):
    """`points` go from the highest threshold down. `stored` is the model's own, if it has one."""

    points: list[Point]
    stored: Point | None
    tests_familiarity: bool

    def rows(self) -> list[Point]:
        """For the table: the points nearest to each tenth of coverage, and the model's own."""
        shares = np.array([point.coverage for point in self.points])
        nearest = [self.points[np.abs(shares - share).argmin()] for share in _COVERAGES]
        own = [self.stored] if self.stored and self.stored.coverage else []
        return sorted({row.coverage: row for row in nearest + own}.values(), reverse=True)


def trade_off(answers: Answers) -> TradeOff:
    confidence, right, below = answers.confidence(), answers.is_right(), answers.abstain_below
    stored = None if below is None else coverage.point_at(below, confidence, right)
    return TradeOff(coverage.curve(confidence, right), stored, answers.familiar is not None)
