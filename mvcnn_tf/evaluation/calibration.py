"""What is fitted on validation data after training: a mixture, a temperature and a threshold."""

import numpy as np
from scipy import optimize, special

_LOG_BOUNDS = (np.log(0.25), np.log(20))
_FAITH_IN_THE_PRIOR = 2.0  # nats that it costs to change the mixture's ratio by a factor of e
_THRESHOLDS = np.arange(5, 96) / 100


def fit_temperature(
    logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, multi_label: bool = False
) -> float:
    """The divisor of `logits` with the least cross-entropy (Guo et al., 2017)."""
    smoothed = _smoothed(targets, logits.shape[1], multi_label)

    def loss(log_temperature: float) -> float:
        return _cross_entropy(logits / np.exp(log_temperature), smoothed, weights, multi_label)

    return float(np.exp(optimize.minimize_scalar(loss, bounds=_LOG_BOUNDS).x))


def fit_mixture(
    paths: np.ndarray,
    prior: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    multi_label: bool = False,
) -> np.ndarray:
    """Weights for the two paths of `[examples, classes, 2]` logits. Few examples keep `prior`."""
    smoothed = _smoothed(targets, paths.shape[1], multi_label)
    weights = weights / max(weights.mean(), 1e-12)

    def loss(logs: np.ndarray) -> float:
        fit = _cross_entropy(paths @ (prior * np.exp(logs)), smoothed, weights, multi_label)
        return fit + _FAITH_IN_THE_PRIOR * (logs[0] - logs[1]) ** 2

    best = optimize.minimize(loss, np.zeros(2), bounds=[(-3, 3)] * 2).x
    return prior * np.exp(best - best.mean())  # the scale is the temperature's to set


def fit_threshold(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """The threshold with the best micro-F1; of equals, the nearest to a half."""
    true = targets >= 0.5

    def merit(threshold: float) -> tuple[float, float]:
        chosen = probabilities >= threshold
        return (chosen & true).sum() / max(chosen.sum() + true.sum(), 1), -abs(threshold - 0.5)

    return float(max(_THRESHOLDS, key=merit))


def reliability(confidences: np.ndarray, right: np.ndarray, bins: int = 10) -> np.ndarray:
    """A row for each filled bin of confidence: its mean confidence, accuracy and size."""
    places = np.minimum((confidences * bins).astype(int), bins - 1)
    members = (places == place for place in np.unique(places))
    return np.array([(confidences[m].mean(), right[m].mean(), m.sum()) for m in members])


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over ten bins of equal width."""
    confidence, accuracy, sizes = reliability(confidences, right).T
    return float(np.average(np.abs(confidence - accuracy), weights=sizes))


def _smoothed(targets: np.ndarray, classes: int, multi_label: bool) -> np.ndarray:
    """As in Platt scaling, n right answers are no proof of an error rate below about 1 / n."""
    if targets.ndim == 1:
        targets = targets[:, None] == np.arange(classes)
    doubt = 1 / ((targets.size if multi_label else len(targets)) + 1)
    return (1 - doubt) * targets + doubt / (2 if multi_label else classes)


def _cross_entropy(
    logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, multi_label: bool
) -> float:
    logits = logits.astype(np.float64)
    if multi_label:
        return float(weights @ (np.logaddexp(0, logits) - targets * logits).sum(1))
    return -float(weights @ (targets * special.log_softmax(logits, axis=1)).sum(1))
