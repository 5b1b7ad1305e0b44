"""A model as it would answer after `--label-map`, without any training."""

from typing import Any

import numpy as np

from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.labels import Labels
from mvcnn_tf.datasets.label_map import LabelMap
from mvcnn_tf.evaluation.interface import Classifier


class Relabelled:
    """Merged classes add their probabilities, and a dropped one's goes to the others.

    With several labels a text, a merged one is as probable as the most probable of its parts.
    """

    def __init__(self, model: Classifier, label_map: LabelMap) -> None:
        self._model = model
        classes, self._sources = label_map.columns(Labels(model.labels, model.multi_label))
        self.labels = list(classes.values)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def predict(self, x: Any, *, verbose: int) -> np.ndarray:
        return self._merged(self._model.predict(x, verbose=verbose))

    def assess(self, texts: Any) -> Assessment:
        probabilities, familiar = self._model.assess(texts)
        return Assessment(self._merged(probabilities), familiar)

    def _merged(self, probabilities: np.ndarray) -> np.ndarray:
        if self._model.multi_label:
            return np.stack([probabilities[:, parts > 0].max(1) for parts in self._sources.T], 1)
        sums = probabilities @ self._sources
        return sums / np.maximum(sums.sum(1, keepdims=True), np.finfo(np.float32).tiny)
