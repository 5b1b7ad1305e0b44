"""Mutual learning of embedding versions (Yin and Schütze, 2015, section 4)."""

from collections.abc import Sequence

import numpy as np

# With fewer shared words than this for each dimension, least squares fits their noise.
_AMPLE_WORDS_A_DIMENSION = 10


def fill_missing(tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Gives a word that a channel lacks the mean of its projections from those that have it.

    Each table is `[words, dim]` over the same words, with a row of NaN for a missing one. A word
    that no channel has stays NaN.
    """
    known = [~np.isnan(table[:, 0]) for table in tables]
    filled = []
    for target, has in zip(tables, known, strict=True):
        sums, counts = np.zeros_like(target), np.zeros(len(target))
        for source, offers in zip(tables, known, strict=True):
            shared, wanted = has & offers, ~has & offers
            if wanted.any() and shared.sum() > 1:
                sums[wanted] += source[wanted] @ _projection(source[shared], target[shared])
                counts[wanted] += 1
        sums /= np.where(counts, counts, np.nan)[:, None]
        filled.append(np.where(has[:, None], target, sums))
    return filled


def _projection(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """M with the least ‖source·M - target‖²; on few words, with a ridge chosen by leave-one-out."""
    source, target = source.astype(np.float64), target.astype(np.float64)
    if len(source) >= _AMPLE_WORDS_A_DIMENSION * source.shape[1]:
        return np.linalg.lstsq(source.T @ source, source.T @ target, rcond=1e-10)[0]

    from sklearn.linear_model import RidgeCV

    scale = max(np.square(source).sum(1).mean(), 1e-12)
    ridge = RidgeCV(scale * np.logspace(-6, 3, 19), fit_intercept=False).fit(source, target)
    return ridge.coef_.reshape(target.shape[1], -1).T
