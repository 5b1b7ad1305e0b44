"""Accuracy for multi-label models."""

from typing import Any

import keras
import tensorflow as tf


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
