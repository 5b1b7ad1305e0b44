"""Temperature scaling (Guo et al., 2017)."""

import numpy as np
from scipy import optimize, special

_LOG_BOUNDS = (np.log(0.25), np.log(20))


def fit_temperature(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The divisor of `logits` with the least cross-entropy for class numbers or distributions."""
    examples, classes = logits.shape
    if targets.ndim == 1:
        targets = np.eye(classes)[targets]
    # As in Platt scaling, n right answers are no proof of an error rate below about 1 / n.
    doubt = 1 / (examples + 1)
    targets = (1 - doubt) * targets + doubt / classes

    def loss(log_temperature: float) -> float:
        scaled = special.log_softmax(logits / np.exp(log_temperature), axis=1)
        return -float(weights @ (targets * scaled).sum(1))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=_LOG_BOUNDS).x))
