"""When a model gives no answer: it is unsure of a text, or the text is unlike its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.hashing import joined, word_hash
from mvcnn_runtime.labels import Labels, Threshold, checked_threshold

NEVER = float(np.nextafter(np.float32(1), np.float32(2)))  # a confidence that no text reaches


class Abstention(NamedTuple):
    """What tuning stores with a model.

    Attributes:
        below: The least confidence at which a text is answered.
        familiarity: int16 `[2, buckets]`: points for each word, and for each pair of words, by
            hash. A text is familiar if its points add up to 0 or more. None lets every text pass.
    """

    below: float
    familiarity: np.ndarray | None = None


class Assessment(NamedTuple):
    """`probabilities` is `[texts, classes]`. `familiar` is None if the model has no such test."""

    probabilities: np.ndarray
    familiar: np.ndarray | None = None

    def confidence(self, classes: Labels, cut: float) -> np.ndarray:
        """The probability that each text's answer is right, or 0 if the text is unfamiliar.

        A multi-label answer is right if all the labels that reach `cut` apply, and no other does.
        """
        chances = self.probabilities
        if classes.multi:
            sure = np.where(chances >= np.float32(cut), chances, 1 - chances).prod(1)
        else:
            sure = chances.max(1)
        return sure if self.familiar is None else sure * self.familiar

    def answered(
        self, classes: Labels, cut: float, below: float | None, threshold: Threshold = None
    ) -> np.ndarray:
        """A caller's `threshold` replaces `below`. With many labels a text, it replaces `cut`."""
        if threshold is not None:
            below = None if classes.multi else checked_threshold(threshold)
        if not below:
            return np.ones(len(self.probabilities), bool)
        return self.confidence(classes, cut) >= np.float32(below)

    def decisions(
        self, classes: Labels, cut: float, below: float | None, threshold: Threshold = None
    ) -> list[Any]:
        """What `classify` gives: each text's label, or its list of labels, or None."""
        if below is None:
            return classes.decide(self.probabilities, threshold, cut)
        chosen = classes.decide(self.probabilities, threshold if classes.multi else None, cut)
        pairs = zip(chosen, self.answered(classes, cut, below, threshold).tolist(), strict=True)
        return [decision if is_answered else None for decision, is_answered in pairs]


def checked_confidence(value: Any) -> float | None:
    """`value` as a float, if it can be a model's `abstain_below`."""
    if value is not None and not 0 <= checked_threshold(value) <= NEVER:
        raise InputError(f"abstain_below is a number from 0 to 1, or None, not {value!r}.")
    return None if value is None else float(value)


def words_and_pairs(tokens: Sequence[str]) -> tuple[list[int], list[int]]:
    """The hashes that a text gets points for. Its two ends take part in pairs."""
    line = [0, *map(word_hash, tokens), 0]
    return line[1:-1], list(map(joined, line[:-1], line[1:]))


def is_familiar(familiarity: np.ndarray, tokens: Sequence[str]) -> bool:
    kinds = zip(familiarity, words_and_pairs(tokens), strict=True)
    return sum(int(points[x % len(points)]) for points, hashes in kinds for x in hashes) >= 0
