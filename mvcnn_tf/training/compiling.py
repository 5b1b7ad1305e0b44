"""From the arguments of a classifier's `compile` to those of Keras's."""

from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels
from mvcnn_tf.training.optimizers import OPTIMIZERS
from mvcnn_tf.training.recipe import Recipe

_TINY_BATCH = 8
_STEPS_AT_ONCE_FOR_TINY_BATCHES = 32
# These count each cell of their input as one yes or no.
_BINARY_METRICS = (
    keras.metrics.AUC,
    keras.metrics.BinaryIoU,
    keras.metrics.FalseNegatives,
    keras.metrics.FalsePositives,
    keras.metrics.Precision,
    keras.metrics.PrecisionAtRecall,
    keras.metrics.Recall,
    keras.metrics.RecallAtPrecision,
    keras.metrics.SensitivityAtSpecificity,
    keras.metrics.SpecificityAtSensitivity,
    keras.metrics.TrueNegatives,
    keras.metrics.TruePositives,
)


@keras.saving.register_keras_serializable("mvcnn_tf")
class ExactMatch(keras.metrics.Mean):
    """The share of texts whose labels at or above `threshold` are exactly the true ones."""

    def __init__(self, threshold: float = 0.5, name: str = "accuracy", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype)
        self.threshold = threshold

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> None:
        right = tf.reduce_all(tf.equal(y_true >= 0.5, y_pred >= self.threshold), 1)
        super().update_state(tf.cast(right, self.dtype), sample_weight)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "threshold": self.threshold}


class _OfOneClass(keras.metrics.Metric):
    """Shows a binary metric one column of the probabilities, as a sigmoid output would."""

    def __init__(self, metric: keras.metrics.Metric, column: int, name: str) -> None:
        super().__init__(name=name)
        self.metric = metric
        self.column = column

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: Any = None) -> None:
        classes = tf.argmax(y_true, 1) if y_true.shape.rank > 1 else y_true
        is_positive = tf.cast(tf.equal(classes, self.column), tf.float32)
        self.metric.update_state(is_positive, y_pred[:, self.column], sample_weight)

    def result(self) -> Any:
        return self.metric.result()

    def reset_state(self) -> None:
        self.metric.reset_state()


@dataclass(frozen=True)
class Compilation:
    """The arguments as they were given, to compile again when the kind of labels changes.

    Attributes:
        uses_recipe: Whether the optimizer is the recipe's, and so follows its schedule.
    """

    uses_recipe: bool
    loss: Any
    loss_weights: Any
    metrics: Any
    weighted_metrics: Any
    run_eagerly: bool
    steps_per_execution: int
    jit_compile: bool | str

    @property
    def is_default(self) -> bool:
        """Whether the optimizer, the loss and the metrics are those that a new model has."""
        has_own_metrics = self.weighted_metrics or self.metrics not in (("accuracy",), ["accuracy"])
        return self.uses_recipe and self.loss == "categorical_crossentropy" and not has_own_metrics

    def for_keras(self, labels: Labels, threshold: float) -> dict[str, Any]:
        loss, metrics, weighted_metrics = self.loss, self.metrics, self.weighted_metrics
        if labels.multi and isinstance(metrics, list | tuple):
            metrics = [_exact(metric, threshold) for metric in metrics]
        elif len(labels) == 2 and not labels.multi:
            column = 0 if labels.values == (1, 0) else 1
            metrics, weighted_metrics = tf.nest.map_structure(
                lambda metric: _of_positive_class(metric, column), (metrics, weighted_metrics)
            )
        if labels.multi and loss == "categorical_crossentropy":
            loss = "binary_crossentropy"
        return {
            "loss": loss,
            "loss_weights": self.loss_weights,
            "metrics": metrics,
            "weighted_metrics": weighted_metrics,
            "run_eagerly": self.run_eagerly,
            "steps_per_execution": self.steps_per_execution,
            "jit_compile": False,  # the step compiles its own numeric part
        }


def chosen_optimizer(optimizer: Any, recipe: Recipe) -> Any:
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        raise InputError(
            "These models always compute in float32, so a LossScaleOptimizer has nothing to do. "
            "Pass the optimizer that it wraps."
        )
    if getattr(optimizer, "loss_scale_factor", None):
        raise InputError("These models always compute in float32. Leave loss_scale_factor out.")
    if optimizer != "auto":
        return optimizer
    return OPTIMIZERS[recipe.optimizer](recipe.learning_rate, name=recipe.optimizer)


def steps_at_once(given: int | None, recipe: Recipe, is_distributed: bool) -> int:
    """On tiny batches, calling the step from Python would cost more than the step does."""
    if is_distributed:
        return 1
    if given is not None:
        return given
    return _STEPS_AT_ONCE_FOR_TINY_BATCHES if recipe.batch_size < _TINY_BATCH else 1


def _of_positive_class(given: Any, column: int) -> Any:
    """A metric that has been told how to read several columns is left as it is."""
    if given is None or str(given).lower() in ("accuracy", "acc"):
        return given
    metric = keras.metrics.get(given)
    has_class = getattr(metric, "class_id", None) is not None
    is_told = has_class or getattr(metric, "top_k", None) or getattr(metric, "multi_label", False)
    if is_told or not isinstance(metric, _BINARY_METRICS):
        return given
    return _OfOneClass(metric, column, given if isinstance(given, str) else metric.name)


def _exact(metric: Any, threshold: float) -> Any:
    is_accuracy = metric == "accuracy" or isinstance(metric, ExactMatch)
    return ExactMatch(threshold) if is_accuracy else metric
