"""A model as it would answer after `--label-map`, without any training."""

from typing import Any

import numpy as np

from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.label_map import LabelMap, merged
from mvcnn_runtime.labels import Labels
from mvcnn_tf.evaluation.interface import Classifier


class Relabelled:
    """Has the labels that `label_map` gives, and for all else the members of `model`."""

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
        return merged(probabilities, self._sources, self._model.multi_label)
