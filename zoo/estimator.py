"""Any model of the zoo as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from zoo.building import build


class SklearnClassifier(ClassifierMixin, BaseEstimator):
    """`X` is a list, array, Series or single column of raw strings. Each `fit` starts afresh.

    `y` has a label for each text, or for multi-label a matrix of 0 and 1.

    Args:
        model: One of `zoo.list_models()`.
        weights: As for `zoo.build`. The head is always new.
        channels: As for `zoo.build`.
        options: Any other arguments of `zoo.build`, such as `{"filters": 32}`.
        learning_rate: By default the model's own.
        dropout: The same.
        epochs: By default `fit` holds out validation data, keeps the best epoch and calibrates.
        batch_size: By default it follows from the data.
        class_weight: A weight for each label, or "balanced".
        random_state: A seed, or a NumPy `RandomState`.
        verbose: As for Keras's `fit`.

    Attributes:
        classes_: The labels, sorted, in the order of `predict_proba`'s columns.
        model_: The trained `mvcnn_tf.TextClassifier`, to explain, save or export.
    """

    def __init__(
        self,
        model: str = "mvcnn_plus",
        *,
        weights: Any = "default",
        channels: Sequence[Any] | None = None,
        options: Mapping[str, Any] | None = None,
        learning_rate: float | None = None,
        dropout: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.weights = weights
        self.channels = channels
        self.options = options
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            marks = y.toarray() if sparse.issparse(y) else np.asarray(y)
            classes = np.arange(marks.shape[1])
            labels = [set(np.flatnonzero(row).tolist()) for row in marks]
        else:
            labels = column_or_1d(y, warn=True)
            classes = np.unique(labels)

        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        given = {"learning_rate": self.learning_rate, "dropout": self.dropout}
        options = {**(self.options or {}), **{k: v for k, v in given.items() if v is not None}}
        fixed: dict[str, Any] = {"seed": seed, "weights": self.weights, "channels": self.channels}
        model = build(self.model, labels=classes.tolist(), **fixed | options)
        model.fit(
            X,
            labels,
            batch_size=self.batch_size,
            epochs=self.epochs,
            verbose=self.verbose,
            class_weight=self.class_weight,
            sample_weight=sample_weight,
        )
        self.classes_, self.model_ = classes, model
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(X, verbose=0)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        if self.model_.multi_label:
            return (probabilities >= np.float32(self.model_.threshold)).astype(int)
        return self.classes_[probabilities.argmax(1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.classifier_tags.multi_label = True
        return tags
