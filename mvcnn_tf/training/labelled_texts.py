"""A model's memory of which texts it has seen with a label."""

import base64
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.wording import wording_key
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.text import Tokenizer

_MOST_HASHES = 4_000_000


def identities(tokenized: Tokenized, texts: Iterable[str]) -> np.ndarray:
    """Returns `[texts, 2]`: four bytes of a hash of each one's tokens, and of its wording."""
    wordings = np.fromiter(map(wording_key, itertools.islice(texts, len(tokenized))), np.uint64)
    return _shortened(np.stack([tokenized.hashes(), wordings], 1))


def of_true_labels(tokenized: Tokenized, texts: Iterable[str]) -> np.ndarray:
    """Returns `identities`, without the texts that have only a teacher's probabilities."""
    if tokenized.labels.ndim == 1:
        return identities(tokenized, texts)
    is_true = np.asarray(np.isin(tokenized.labels, (0, 1)).all(1))
    return identities(tokenized[is_true], itertools.compress(texts, is_true))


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

    def add(self, trained: np.ndarray, validated: np.ndarray) -> None:
        """Takes the `identities` of a `fit`'s texts."""
        validated = np.setdiff1d(validated, self._all)
        self._only_validated = np.setdiff1d(np.append(self._only_validated, validated), trained)
        new = np.setdiff1d(np.append(validated, trained), self._all)
        self._all = np.append(self._all, new)[-_MOST_HASHES:]

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        """Says for each of some `Tokenized.hashes` whether `fit` was given a label for it."""
        return np.isin(_shortened(hashes), self._all)

    def were_trained_on(self, tokenized: Tokenized, texts: Iterable[str]) -> np.ndarray:
        """Says for each text whether a training step saw its label, or that of a close copy."""
        if not len(self._all):
            return np.zeros(len(tokenized), bool)
        trained = np.setdiff1d(self._all, self._only_validated, assume_unique=True)
        return np.asarray(np.isin(identities(tokenized, texts), trained).any(1))


def trained_on(known: LabelledTexts, source: Any, tokenizer: Tokenizer) -> np.ndarray:
    """Returns `were_trained_on` for anything that `as_examples` takes."""
    texts = TextSpool()
    return known.were_trained_on(tokenize(as_examples(source), tokenizer, texts), texts)


def _shortened(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(32)).astype("<u4")


def _decoded(stored: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stored), "<u4")
