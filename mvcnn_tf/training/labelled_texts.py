"""A model's memory of which texts it has seen with a label: four bytes of each one's hash."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from mvcnn_tf.datasets.tokenized import Tokenized

_MOST_TEXTS = 2_000_000


class LabelledTexts:
    """Of more than two million texts it keeps the last, or new texts would pass for old ones.

    `stored` is what `settings` gave. A model that was stored without the texts that only validated
    counts as trained on them.
    """

    def __init__(self, stored: Mapping[str, Any] | None = None) -> None:
        self._all = _decoded((stored or {}).get("labelled_texts", ""))
        self._only_validated = _decoded((stored or {}).get("validation_texts", ""))

    def settings(self) -> dict[str, str]:
        parts = {"labelled_texts": self._all, "validation_texts": self._only_validated}
        return {name: base64.b64encode(part.tobytes()).decode() for name, part in parts.items()}

    def add(self, train: Tokenized, validation: Tokenized | None) -> None:
        trained = _of_labelled(train)
        validated = np.setdiff1d(_of_labelled(validation or train[:0]), self._all)
        self._only_validated = np.setdiff1d(np.append(self._only_validated, validated), trained)
        new = np.setdiff1d(np.append(validated, trained), self._all)
        self._all = np.append(self._all, new)[-_MOST_TEXTS:]

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        """Says for each of some `Tokenized.hashes` whether `fit` was given a label for it."""
        return np.isin(_shortened(hashes), self._all)

    def were_trained_on(self, texts: Tokenized) -> np.ndarray:
        """Says for each text whether a training step saw its label."""
        if not len(self._all):
            return np.zeros(len(texts), bool)
        hashes = texts.hashes()
        return self.holds(hashes) & ~np.isin(_shortened(hashes), self._only_validated)


def _of_labelled(texts: Tokenized) -> np.ndarray:
    if texts.labels.ndim > 1:  # A teacher's probabilities are no labels.
        texts = texts[np.flatnonzero(np.isin(texts.labels, (0, 1)).all(1))]
    return _shortened(texts[-_MOST_TEXTS:].hashes())


def _shortened(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(32)).astype("<u4")


def _decoded(stored: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stored), "<u4")
