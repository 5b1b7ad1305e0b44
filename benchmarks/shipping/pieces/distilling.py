"""From a multilingual sentence encoder and Tatoeba's translations to a table."""

import itertools
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from benchmarks.shipping.pieces import encoder, sources, training
from benchmarks.shipping.pieces.entries import Entry, counts_of, entries
from benchmarks.shipping.pieces.first_guess import Encode, FirstGuess
from benchmarks.shipping.pieces.languages import SYMBOLS, languages
from benchmarks.shipping.pieces.texts import training_texts

_DIM = 128
_RIDGE = 30  # times the mean variance; it keeps sentiment's axis to what all languages share
_SENTIMENT_IN_TRAINING, _SENTIMENT_AFTERWARDS = 1.5, 1.3  # factors on the first dimension


def distilled(data: Path) -> tuple[list[Entry], np.ndarray, np.ndarray]:
    """The entries, their rows, and the numbers of those that English words use."""
    torch.manual_seed(0)
    found, kinds = languages(), sources.english(data)
    chosen, encode = entries(found.values()), _on_the_main_axes(kinds)
    english = list(itertools.chain(*kinds.values()))
    texts = english + [
        text
        for name, language in found.items()
        for text in training_texts(language, found[SYMBOLS], sources.everyday(data, name))
    ]
    counts, targets = counts_of(texts, chosen), encode(texts)
    guess = training.from_network(FirstGuess(chosen, encode), counts, targets, epochs=3)

    # The encoder would take hours over the translations. Its place is taken by the English rows.
    first = slice(len(english))
    for_english = training.tuned(guess, counts[first], targets[first], 3, rate=0.05, size=256)
    originals, translated = zip(*sources.translations(data), strict=True)
    meanings = torch.as_tensor(counts_of(originals, chosen) @ for_english.numpy())
    counts = sparse.vstack([counts, counts, counts_of(translated, chosen)], "csr")
    targets = torch.cat([targets, targets, functional.normalize(meanings)])
    table = training.tuned(guess / guess.norm(dim=1).mean(), counts, targets, 2, 0.7, size=2048)

    table[:, 0] *= _SENTIMENT_AFTERWARDS
    return chosen, table.numpy(), counts_of(found["en"].words, chosen).indices


def _on_the_main_axes(kinds: dict[str, list[str]]) -> Encode:
    """Centred vectors on sentiment's axis, and then on the principal axes of these texts."""
    vectors = {kind: encoder.sentence_vectors(texts) for kind, texts in kinds.items()}
    sentiment = _axis_between(vectors["positive"], vectors["negative"])
    sample = torch.cat(list(vectors.values()))
    centre = sample.mean(0)
    rest = sample - centre - torch.outer((sample - centre) @ sentiment, sentiment)
    principal = torch.linalg.eigh((rest.T @ rest).double())[1].flip(1).float()
    axes = torch.column_stack([sentiment * _SENTIMENT_IN_TRAINING, principal])[:, :_DIM]
    return lambda texts: (encoder.sentence_vectors(texts) - centre) @ axes


def _axis_between(some: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    """The direction, of length 1, that tells them apart."""
    both = torch.cat([some, others])
    spread = torch.cov(both.T)
    ridge = _RIDGE * spread.diagonal().mean() * torch.eye(len(spread))
    towards = torch.linalg.solve(spread + ridge, some.mean(0) - others.mean(0))
    return functional.normalize(towards, dim=0)
