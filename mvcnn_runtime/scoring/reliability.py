"""How well a model's confidence matches its accuracy."""

import numpy as np


def reliability(confidences: np.ndarray, right: np.ndarray, bins: int = 10) -> np.ndarray:
    """A row for each filled bin of confidence: its mean confidence, accuracy and size."""
    places = np.minimum((confidences * bins).astype(int), bins - 1)
    members = (places == place for place in np.unique(places))
    return np.array([(confidences[m].mean(), right[m].mean(), m.sum()) for m in members])


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over ten bins of equal width."""
    confidence, accuracy, sizes = reliability(confidences, right).T
    return float(np.average(np.abs(confidence - accuracy), weights=sizes))
