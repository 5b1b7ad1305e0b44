"""Holds tokenized examples against a model's memory of the texts that it has seen."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from mvcnn_runtime.labelled_texts import LabelledTexts, identities
from mvcnn_runtime.spool import TextSpool
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.text import Tokenizer


def of_true_labels(tokenized: Tokenized, texts: Iterable[str]) -> np.ndarray:
    """Returns `identities`, without the texts that have only a teacher's probabilities."""
    if tokenized.labels.ndim == 1:
        return identities(tokenized.hashes(), texts)
    is_true = np.asarray(np.isin(tokenized.labels, (0, 1)).all(1))
    return identities(tokenized[is_true].hashes(), itertools.compress(texts, is_true))


def seen_before(known: LabelledTexts, tokenized: Tokenized, texts: Iterable[str]) -> np.ndarray:
    """Says for each text whether a training step saw its label, or that of a close copy."""
    known.warn_if_missing()
    if not known:
        return np.zeros(len(tokenized), bool)
    return known.were_trained_on(identities(tokenized.hashes(), texts))


def trained_on(known: LabelledTexts, source: Any, tokenizer: Tokenizer) -> np.ndarray:
    """Returns `seen_before` for anything that `as_examples` takes."""
    texts = TextSpool()
    return seen_before(known, tokenize(as_examples(source), tokenizer, texts), texts)
