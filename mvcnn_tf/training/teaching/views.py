"""Views of texts as vectors, and ridge regression on several views at once."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd, safe_sparse_dot

PENALTY = 2.0
INTERCEPT = 3.0  # a constant feature's weight; without it, a large class's texts score too low
_AXES = 200
_TEXTS_THAT_CHOOSE_AXES = 10_000
_STRESS_ON_LONG_AXES = 0.4


@dataclass(frozen=True)
class View:
    """`vectors` is an array or a sparse matrix with a row, of length 1 at most, for each text."""

    vectors: Any
    weight: float

    def scaled(self, factor: float) -> "View":
        return dataclasses.replace(self, weight=self.weight * factor)


def dense_view(vectors: np.ndarray, weight: float, real: int | None = None) -> View:
    """Stretches the axes along which the texts differ most, since classes tend to lie along them.

    A few labels cannot find those axes, but unlabelled texts can. Only the first `real` are asked.
    """
    vectors = normalize(vectors).astype(np.float32)
    vectors -= vectors[:real].mean(0)
    variances, axes = np.linalg.eigh(vectors[:real].T @ vectors[:real])
    stretched = axes[:, -_AXES:] * variances[-_AXES:].clip(0) ** (_STRESS_ON_LONG_AXES / 2)
    return View(normalize(vectors @ stretched), weight)


def spelling_views(sentences: Sequence[list[str]], real: int) -> list[View]:
    """TF-IDF of words, pairs and character n-grams; and its main axes, which are topics."""
    parts = [_tfidf(features, sentences, real) for features in (_words, _characters)]
    tfidf = normalize(sparse.hstack(parts, "csr", np.float32))
    sample = tfidf[: real : real // _TEXTS_THAT_CHOOSE_AXES + 1]
    axes = randomized_svd(sample, min(_AXES, *sample.shape), n_iter=2, random_state=0)[2]
    return [View(tfidf, 1.0), dense_view(tfidf @ axes.T, 0.5, real)]


def similarities(views: Sequence[View], rows: np.ndarray) -> np.ndarray:
    """`[rows, rows]`: the weighted sum of each view's cosines."""
    total = np.zeros((len(rows), len(rows)), np.float32)
    for view in views:
        chosen = view.vectors[rows]
        total += view.weight * safe_sparse_dot(chosen, chosen.T, dense_output=True)
    return total


def ridge_scores(
    views: Sequence[View], rows: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For every text, by a ridge regression on `rows`. It takes time in step with their number."""
    views = [*views, View(np.ones((views[0].vectors.shape[0], 1), np.float32), INTERCEPT)]
    chosen = [(view.weight, view.vectors[rows]) for view in views]
    wanted = (targets - targets.mean(0)).astype(np.float32)

    def product(flat: np.ndarray) -> np.ndarray:
        duals = flat.reshape(wanted.shape)
        fitted = sum(weight * (vectors @ (vectors.T @ duals)) for weight, vectors in chosen)
        return (fitted + PENALTY / weights[:, None] * duals).astype(np.float32).ravel()

    system = linalg.LinearOperator((wanted.size, wanted.size), product, dtype=np.float32)
    duals = linalg.cg(system, wanted.ravel(), rtol=1e-3, maxiter=200)[0].reshape(wanted.shape)
    pairs = zip(views, chosen, strict=True)
    parts = (view.vectors @ (weight * (vectors.T @ duals)) for view, (weight, vectors) in pairs)
    return np.asarray(sum(parts))


def leaving_each_out(similarities: np.ndarray, penalty: float) -> np.ndarray:
    """The matrix that takes targets to each row's score by a ridge regression on all the others."""
    system = similarities + np.float32(INTERCEPT)
    system[np.diag_indices_from(system)] += penalty
    inverse = np.linalg.inv(system)
    inverse /= -np.diag(inverse)[:, None].copy()
    np.fill_diagonal(inverse, 0)
    return inverse


def _tfidf(
    features: Callable[[list[str]], list[str]], sentences: Sequence[list[str]], real: int
) -> Any:
    """Of the features that two real texts have, since no other says which texts are alike."""
    counter = CountVectorizer(analyzer=features, dtype=np.float32)
    counts = counter.fit_transform([*sentences, ["", ""]])[:-1]  # which is never without features
    is_shared = np.bincount(counts[:real].indices, minlength=counts.shape[1]) > 1
    counts = counts[:, is_shared] if is_shared.any() else counts
    return TfidfTransformer(sublinear_tf=True).fit(counts[:real]).transform(counts)


def _words(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, itertools.pairwise(words))]


def _characters(words: list[str]) -> list[str]:
    padded = (f" {word} " for word in words)
    return [x[at : at + n] for x in padded for n in range(2, 6) for at in range(len(x) - n + 1)]
