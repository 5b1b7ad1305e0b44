"""A model's memory of which texts it has seen with a label: four bytes of each one's hash."""

import base64
from collections.abc import Iterable

import numpy as np

from mvcnn_tf.datasets.tokenized import Tokenized

_MOST_TEXTS = 50_000


class LabelledTexts:
    """Of more than 50,000 texts it keeps the last, so that a saved model stays small."""

    def __init__(self, stored: str = "") -> None:
        self._hashes = np.frombuffer(base64.b64decode(stored), "<u4")

    def stored(self) -> str:
        return base64.b64encode(self._hashes.tobytes()).decode()

    def add(self, parts: Iterable[Tokenized | None]) -> None:
        for part in filter(None, parts):
            if part.labels.ndim > 1:  # A teacher's probabilities are no labels.
                part = part[np.flatnonzero(np.isin(part.labels, (0, 1)).all(1))]
            hashes = part[-_MOST_TEXTS:].hashes()
            new = np.unique(_shortened(hashes[~self.holds(hashes)]))
            self._hashes = np.append(self._hashes, new)[-_MOST_TEXTS:]

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        """For each of some `Tokenized.hashes`."""
        return np.isin(_shortened(hashes), self._hashes)


def _shortened(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(32)).astype("<u4")
