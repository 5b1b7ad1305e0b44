"""One compact table from several channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mvcnn_tf.channels.mutual_learning import fill_missing

_CHANNEL_DIM = 300
# A word that a channel splits into pieces takes this share of its vector from the other channels.
_TRUST_IN_OTHERS = 0.7


@dataclass(frozen=True)
class JointTable:
    """`vectors` is `[words, dim]`; `vectors @ decoders[c]` is close to channel c's main axes."""

    vectors: np.ndarray
    decoders: list[np.ndarray]


def join(tables: Sequence[np.ndarray], rough: Sequence[np.ndarray], dim: int) -> JointTable:
    """The first `dim` principal components of all channels, after mutual learning.

    Each table is `[words, width]` with NaN for a missing word, and `rough` marks the rows that
    are only means of subwords. Every word must have a proper row in some channel.
    """
    own = []
    for table, is_rough in zip(tables, rough, strict=True):
        reduced = _components(table, ~is_rough & ~np.isnan(table[:, 0]), _CHANNEL_DIM)
        own.append(reduced / np.linalg.norm(reduced, axis=1, keepdims=True))
    proper = [np.where(r[:, None], np.nan, table) for table, r in zip(own, rough, strict=True)]
    channels = [
        np.where(np.isnan(table), filled, table + _TRUST_IN_OTHERS * (filled - table))
        for table, filled in zip(own, fill_missing(proper), strict=True)
    ]
    joined = np.hstack(channels)
    vectors = _components(joined, np.ones(len(joined), bool), dim)
    vectors /= vectors.std()
    # The components are uncorrelated, so least squares is one division.
    squares = np.square(vectors).sum(0)[:, None]
    return JointTable(vectors, [vectors.T @ channel / squares for channel in channels])


def _components(table: np.ndarray, fitted: np.ndarray, dim: int) -> np.ndarray:
    centred = table - table[fitted].mean(0)
    rows = centred[fitted]
    _, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    return centred @ axes[:, ::-1][:, :dim].astype(np.float32)
