"""A linear regression from sentence vectors to classes, from which a new head starts.

A random head sends noise back through a pretrained encoder, and a few labels cannot undo what that
erases (Kumar et al., 2022).
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from mvcnn_tf.training.calibration import cross_entropy

_PENALTIES = (1.0, 3.0, 10.0, 30.0)  # for vectors whose variance is 1 in all
_SCALES = 2 ** np.arange(1, 6.1, 0.5)
_TINY = 1e-9


class Probe(NamedTuple):
    """Its logits are `vectors @ kernel + bias`."""

    kernel: np.ndarray
    bias: np.ndarray


# Idle threads of linear algebra would spin, and take the cores from the training that follows.
@threadpool_limits.wrap(1, "blas")
def fit_probe(
    vectors: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    multi_label: bool,
    names: np.ndarray | None = None,
    sureness: float = 1.0,
) -> Probe:
    """Fits a ridge regression on `[rows, classes]` targets, and scales it to give logits.

    `names` has a vector for each class. The weights are then drawn towards a multiple of it, and
    not towards zero. That multiple and the penalty are those that make the targets most probable,
    so names that do not fit the labels count for nothing. The scale is `sureness` times the one
    that best predicts each row from the others.
    """
    weights = weights.astype(np.float64) / weights.mean()
    centre, shares = weights @ vectors / len(weights), weights @ targets / len(weights)
    spread = max(np.sqrt(np.square(vectors - centre).sum(1).mean()), _TINY)
    scaled = (vectors - centre) / spread
    variances, columns = np.linalg.eigh((scaled.T * weights) @ scaled)
    variances, axes = variances.clip(0), columns.T
    x, y = scaled @ columns, targets - shares
    names = np.zeros((y.shape[1], len(centre))) if names is None else names
    guess = axes @ names.T
    products, total = (x.T * weights) @ y, weights @ np.square(y).sum(1)

    def fitted(penalty: float) -> tuple[float, float, float]:
        """Returns the targets' negative log probability, the penalty, and the names' multiple."""
        inverse = 1 / (variances + penalty)[:, None]
        along = penalty * (inverse * products * guess).sum()
        size = penalty * (inverse * variances[:, None] * guess**2).sum()
        trust = max(along, 0) / max(size, _TINY)
        left = max(total - (inverse * products**2).sum() - trust * along, _TINY)
        surprise = (len(x) - 1) * np.log(left) + np.log1p(variances / penalty).sum()
        return surprise, penalty, trust

    _, penalty, trust = min(map(fitted, _PENALTIES))
    rest = (products - trust * variances[:, None] * guess) / (variances + penalty)[:, None]
    kernel = trust * names.T + axes.T @ rest
    leverages = weights * (np.square(x) @ (1 / (variances + penalty)) + 1 / (len(x) + 1))
    left_out = y - (y - scaled @ kernel) / np.maximum(1 - leverages, _TINY)[:, None]

    prior = special.logit(shares.clip(1e-6, 1 - 1e-6)) if multi_label else np.zeros_like(shares)
    offset = np.zeros_like(shares) if multi_label else shares - shares.mean()

    def loss(scale: float) -> float:
        return cross_entropy(scale * (left_out + offset) + prior, targets, weights, multi_label)

    scale = sureness * min(_SCALES, key=loss)
    kernel *= scale / spread
    return Probe(kernel, prior + scale * offset - centre @ kernel)
