"""What the functions of this package use of a classifier: only its public members."""

from typing import Any, Protocol

import numpy as np

from mvcnn_runtime.abstention import Assessment
from mvcnn_runtime.labels import Label
from mvcnn_tf.text import Tokenizer


class Classifier(Protocol):
    """`mvcnn_tf.TextClassifier` is one, and describes each member."""

    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> list[Label]: ...

    @property
    def multi_label(self) -> bool: ...

    @property
    def threshold(self) -> float: ...

    @property
    def abstain_below(self) -> float | None: ...

    @property
    def tokenizer(self) -> Tokenizer: ...

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...

    def predict(self, x: Any, *, verbose: int) -> np.ndarray: ...

    def assess(self, texts: Any) -> Assessment: ...

    def explain(self, text: Any, label: Label | None = None) -> Any: ...
