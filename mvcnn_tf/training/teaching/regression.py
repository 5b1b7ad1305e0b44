"""Ridge regression on several views at once, and how much each view deserves to count in it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import safe_sparse_dot

from mvcnn_tf.training.class_names import name_directions
from mvcnn_tf.training.teaching.views import View

PENALTY = 2.0
INTERCEPT = 3.0  # a constant feature's weight; without it, a large class's texts score too low

_SHARE_OF_A_COMMON_FEATURE = 0.04
_MOST_CHECKED = 1000
_STANDARD_ERRORS = 2.0
_FACTORS = np.array([0.1, 0.3, 1, 2])
_PRIOR_OF_FACTORS = np.array([1, 1, 4, 1])
_SCALES = 2 ** np.arange(-3, 2.1, 0.25)


@dataclass(frozen=True)
class LabelledRows:
    """The labelled texts' `rows` in the views, their `[rows, classes]` targets, and weights."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    multi_label: bool

    @property
    def rows_per_class(self) -> float:
        return float(self.targets.sum(0).mean())

    @functools.cached_property
    def sample(self) -> "LabelledRows":
        """Returns few enough rows to compare each with each."""
        kept = np.sort(np.random.default_rng(0).permutation(len(self.rows))[:_MOST_CHECKED])
        return LabelledRows(
            self.rows[kept], self.targets[kept], self.weights[kept], self.multi_label
        )

    def left_out_scores(self, similarity: np.ndarray) -> np.ndarray:
        """Scores each text by a regression on the others."""
        return leave_one_out(similarity, PENALTY) @ (self.targets - self.targets.mean(0))

    def left_out_loss(self, similarity: np.ndarray) -> float:
        """Returns the labels' cross-entropy, in nats, under those scores at their best scale."""
        shares = self.targets.mean(0).clip(1e-6, 1 - 1e-6)
        scores = self.left_out_scores(similarity)
        scores /= max(scores.std(), 1e-9)

        def loss(scale: float) -> float:
            if self.multi_label:
                logits = scale * scores + special.logit(shares)
                return (np.logaddexp(0, logits) - self.targets * logits).sum()
            return -(self.targets * special.log_softmax(scale * scores + np.log(shares), 1)).sum()

        return float(min(map(loss, _SCALES)))


def weight_factors(views: Sequence[View], labelled: LabelledRows) -> list[float]:
    """Returns a factor for each view's weight, below 1 if less of it predicts the labels better.

    It is the mean over some factors, by how probable each is given the labels. So a few labels
    move a weight a little, and many move it far.
    """
    sample = labelled.sample
    parts = [similarities([view], sample.rows) for view in views]
    whole = sum(parts)
    factors = []
    for part in parts:
        losses = [sample.left_out_loss(whole + np.float32(f - 1) * part) for f in _FACTORS]
        factors.append(float(_FACTORS @ special.softmax(np.log(_PRIOR_OF_FACTORS) - losses)))
    return factors


def similarities(views: Sequence[View], rows: np.ndarray) -> np.ndarray:
    """Returns the `[rows, rows]` weighted sum of each view's cosines."""
    dense_parts = []
    sparse_parts = []
    for view in views:
        vectors = view.weight**0.5 * view.vectors[rows]
        if sparse.issparse(vectors):
            # A sparse product pays for each pair of texts that share a feature, and pays dearly.
            texts_with = np.bincount(vectors.indices, minlength=vectors.shape[1])
            is_common = texts_with > _SHARE_OF_A_COMMON_FEATURE * len(rows)
            sparse_parts.append(vectors[:, ~is_common])
            vectors = vectors[:, is_common].toarray()
        dense_parts.append(vectors)
    joined = np.hstack(dense_parts, dtype=np.float32)
    total = joined @ joined.T
    for part in sparse_parts:
        total += safe_sparse_dot(part, part.T, dense_output=True)
    return total


def ridge_scores(
    views: Sequence[View], rows: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Scores every text by a ridge regression on `rows`, in time that is linear in their number."""
    views = [*views, View(np.ones((views[0].vectors.shape[0], 1), np.float32), INTERCEPT)]
    chosen = [(view.weight, view.vectors[rows]) for view in views]
    wanted = (targets - targets.mean(0)).astype(np.float32)

    def product(flat: np.ndarray) -> np.ndarray:
        duals = flat.reshape(wanted.shape)
        fitted = sum(weight * (vectors @ (vectors.T @ duals)) for weight, vectors in chosen)
        return (fitted + PENALTY / weights[:, None] * duals).astype(np.float32).ravel()

    system = LinearOperator((wanted.size, wanted.size), product, dtype=np.float32)
    duals = cg(system, wanted.ravel(), rtol=1e-3, maxiter=200)[0].reshape(wanted.shape)
    pairs = zip(views, chosen, strict=True)
    parts = (view.vectors @ (weight * (vectors.T @ duals)) for view, (weight, vectors) in pairs)
    return np.asarray(sum(parts))


def name_scores(views: Sequence[View], rows: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """Scores every text by its likeness to each class's name. The names are at `rows`."""
    total = np.zeros((views[0].vectors.shape[0], len(rows)), np.float32)
    for view in views:
        names = view.vectors[rows]
        if sparse.issparse(names):  # Texts share few of these features, so none needs centring.
            likeness = sparse.vstack([part @ names.T for part in view.vectors.parts()])
            total += view.weight * likeness.toarray() * is_named
        else:
            total += view.weight * view.vectors @ name_directions(names, is_named).T
    return total - total.mean(0)


def trust_in_names(similarity: np.ndarray, scores: np.ndarray, targets: np.ndarray) -> float:
    """Returns the multiple of the names' `scores` that makes the labelled rows most probable.

    It is shrunk by how easily chance would give it, since guesses would spread a false hint.
    """
    scores, targets = scores - scores.mean(0), targets - targets.mean(0)
    system = similarity + PENALTY * np.eye(len(scores))
    of_scores, of_targets = np.hsplit(np.linalg.solve(system, np.hstack([scores, targets])), 2)
    along, size = (of_scores * targets).sum(), (of_scores * scores).sum()
    if along <= 0:
        return 0.0
    noise = (of_targets * targets).sum() / max((len(scores) - 1) * (scores.shape[1] - 1), 1)
    return float(along / size * max(1 - _STANDARD_ERRORS**2 * noise * size / along**2, 0))


def leave_one_out(similarity: np.ndarray, penalty: float) -> np.ndarray:
    """Returns the matrix that takes targets to each row's score by a regression on the others."""
    system = similarity + np.float32(INTERCEPT)
    system[np.diag_indices_from(system)] += penalty
    # NumPy's inverse would work in double precision and ignore the symmetry: five times as slow.
    # The transpose is the same matrix in LAPACK's order, so that it is not copied.
    factor = linalg.cholesky(system.T, overwrite_a=True)
    triangle, _ = linalg.get_lapack_funcs("potri", [factor])(factor, overwrite_c=True)
    inverse = triangle + triangle.T
    inverse /= -np.diag(triangle)[:, None]
    np.fill_diagonal(inverse, 0)
    return inverse
