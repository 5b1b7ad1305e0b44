"""What is set after training: a mixture, a temperature, a threshold, and shifts of some classes."""

import numpy as np
import tensorflow as tf
from scipy import optimize, special

from mvcnn_tf.datasets.batches import for_each_text
from mvcnn_tf.datasets.targets import as_matrix, as_targets, class_totals
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.layers.calibration import calibrated
from mvcnn_tf.network import Network
from mvcnn_tf.training.data import SCORING_BATCH, ClassWeight, FitData, Rules

_MOST_SCORES = 2_000_000
_MOST_TEMPERATURE = 20
_PRIOR_STRENGTH = 2.0  # nats that it costs to change the mixture's ratio by a factor of e
# Of a rare class's shortfall in log frequency, this much is made up. With it, macro-F1 gains about
# three times what accuracy loses.
_LIFT_OF_RARE_CLASSES, _LIFT_IF_BALANCED = 0.6, 1.0
_THRESHOLDS = np.arange(5, 96) / 100


def calibrate(
    network: Network, validation: Tokenized, rules: Rules, was_trained_on: bool = False
) -> np.ndarray | None:
    """Sets the mixture of the paths, the temperature, and for multi-label the threshold.

    Texts that were trained on would favour the path that remembers best, so they set no mixture.
    Returns what `paths_of` does, unless the texts were so many that it used only some.
    """
    sample = validation[:: stride(network, len(validation))]
    by_path, targets = paths_of(network, sample), as_targets(network.labels, sample.labels)
    calibrate_on(network, by_path, targets, sample.weights, rules, was_trained_on)
    is_whole = len(sample) == len(validation)
    return by_path if is_whole else None


def paths_of(network: Network, texts: Tokenized) -> np.ndarray:
    """Returns each path's logits before calibration, `[texts, classes, paths]`."""
    return for_each_text(
        texts, network.word_list, lambda words: tf.stack(network.paths(words), 2), SCORING_BATCH
    )


def mixed_logits(network: Network, by_path: np.ndarray) -> np.ndarray:
    """Returns the calibrated logits, from each path's as `[examples, classes, paths]`."""
    weights = {weight.name: weight.numpy() for weight in network.head.calibration.weights}
    return np.asarray(calibrated(list(np.moveaxis(by_path, 2, 0)), **weights))


def probabilities(network: Network, by_path: np.ndarray) -> np.ndarray:
    logits = mixed_logits(network, by_path)
    return special.expit(logits) if network.labels.multi else special.softmax(logits, axis=1)


def lift_of_rare_classes(data: FitData, class_weight: ClassWeight) -> np.ndarray:
    """Returns a shift for each class's logit, which is 0 unless it has under half an even share.

    Weights cannot do this, since a network learns a few rows by heart at any weight.
    """
    if data.targets.ndim > 1:  # Tags have their threshold, and a teacher has had its say.
        return np.zeros(len(data.labels))
    totals = class_totals(data.targets, len(data.labels))
    shortfalls = np.log(totals[totals > 0].mean() / 2 / np.maximum(totals, 1)) * (totals > 0)
    share = _LIFT_IF_BALANCED if class_weight == "balanced" else _LIFT_OF_RARE_CLASSES
    return share * np.maximum(shortfalls, 0)


def shift_logits(network: Network, shifts: np.ndarray) -> np.ndarray:
    """Adds to the calibrated logits, through a bias. Returns the change as `[classes, paths]`."""
    head, paths = network.head, 1 + (network.head.linear is not None)
    layer = head.dense if head.linear is None else head.linear
    assert layer is not None
    change = np.zeros((len(shifts), paths), np.float32)
    change[:, -1] = shifts / mixed_logits(network, np.eye(paths, dtype=np.float32)[None])[0, -1]
    layer.bias.assign_add(change[:, -1])
    return change


def stride(network: Network, examples: int) -> int:
    """Returns n, such that every nth example is enough to calibrate on."""
    return -(-examples * len(network.labels) // _MOST_SCORES)


def calibrate_on(
    network: Network,
    by_path: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rules: Rules,
    was_trained_on: bool = False,
) -> None:
    """As `calibrate`, from each path's logits, `[examples, classes, paths]`."""
    truth = (targets, weights, network.labels.multi)
    calibration, logits = network.head.calibration, by_path[..., 0]
    least = rules.least_temperature
    if calibration.mixture is not None:
        if not was_trained_on:
            prior = calibration.mixture.numpy()
            # Logits that are too close together would put the best mixture out of its bounds.
            spread = by_path / min(1, fit_temperature(by_path @ prior, *truth, least))
            calibration.mixture.assign(fit_mixture(spread, prior, *truth))
        logits = by_path @ calibration.mixture.numpy()
    temperature = fit_temperature(logits, *truth, least)
    calibration.temperature.assign(temperature)
    if network.labels.multi:
        network.threshold = fit_threshold(special.expit(logits / temperature), targets)


def fit_temperature(
    logits: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    multi_label: bool = False,
    least: float = Rules.least_temperature,
) -> float:
    """The divisor of `logits` with the least cross-entropy (Guo et al., 2017)."""
    smoothed = _smoothed(targets, logits.shape[1], multi_label)

    def loss(log_temperature: float) -> float:
        return cross_entropy(logits / np.exp(log_temperature), smoothed, weights, multi_label)

    bounds = (np.log(least), np.log(_MOST_TEMPERATURE))
    return float(np.exp(optimize.minimize_scalar(loss, bounds=bounds).x))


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
        fit = cross_entropy(paths @ (prior * np.exp(logs)), smoothed, weights, multi_label)
        return fit + _PRIOR_STRENGTH * (logs[0] - logs[1]) ** 2

    best = optimize.minimize(loss, np.zeros(2), bounds=[(-3, 3)] * 2).x
    return prior * np.exp(best - best.mean())  # the scale is the temperature's to set


def fit_threshold(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """The threshold with the best micro-F1; of equals, the nearest to a half."""
    true = targets >= 0.5

    def merit(threshold: float) -> tuple[float, float]:
        chosen = probabilities >= threshold
        return (chosen & true).sum() / max(chosen.sum() + true.sum(), 1), -abs(threshold - 0.5)

    return float(max(_THRESHOLDS, key=merit))


def _smoothed(targets: np.ndarray, classes: int, multi_label: bool) -> np.ndarray:
    """As in Platt scaling, n right answers are no proof of an error rate below about 1 / n."""
    targets = as_matrix(targets, classes)
    doubt = 1 / ((targets.size if multi_label else len(targets)) + 1)
    return (1 - doubt) * targets + doubt / (2 if multi_label else classes)


def cross_entropy(
    logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, multi_label: bool
) -> float:
    logits = logits.astype(np.float64)
    if multi_label:
        return float(weights @ (np.logaddexp(0, logits) - targets * logits).sum(1))
    return -float(weights @ (targets * special.log_softmax(logits, axis=1)).sum(1))
