"""What a training step has to know about the compiled loss."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError

_SPARSE = keras.losses.sparse_categorical_crossentropy
_CROSS_ENTROPIES = (
    _SPARSE,
    keras.losses.categorical_crossentropy,
    keras.losses.binary_crossentropy,
)
_FOR_REGRESSION = (
    keras.losses.huber,
    keras.losses.log_cosh,
    keras.losses.mean_absolute_error,
    keras.losses.mean_absolute_percentage_error,
    keras.losses.mean_squared_error,
    keras.losses.mean_squared_logarithmic_error,
)


@dataclass(frozen=True)
class LossKind:
    """Describes a loss.

    Attributes:
        is_sparse: Whether it takes class numbers, and not rows of probabilities.
        is_summed: Whether a batch's loss is the sum over its texts, and not their mean.
    """

    is_cross_entropy: bool = True
    is_sparse: bool = False
    is_for_regression: bool = False
    is_summed: bool = False

    def targets(self, given: tf.Tensor, classes: int) -> tf.Tensor:
        """Returns class numbers or distributions, in the form that the loss takes."""
        if given.shape.rank > 1:
            return tf.cast(given, tf.float32)
        return given if self.is_sparse else tf.one_hot(given, classes)

    def check_labels(self, labels: np.ndarray) -> None:
        """Refuses quantities under a loss for regression, which would take them for classes."""
        are_numbers = labels.ndim == 1 and labels.dtype.kind in "iuf"
        if self.is_for_regression and are_numbers and not np.isin(labels, (0, 1)).all():
            raise InputError(
                "The loss is one for regression and the labels are numbers, but this model is a "
                "classifier, and would make a class of each. To predict a quantity, put "
                "keras.layers.Dense(1) on zoo.backbone(NAME). To classify, compile with the "
                "default loss."
            )


def kind_of(loss: Any, classes: int) -> LossKind:
    """`loss` is anything that Keras's `compile` takes for a model with one output."""
    (loss,) = tf.nest.flatten(loss)
    if loss is None or str(loss).lower() in ("ce", "crossentropy"):
        return LossKind()
    loss = keras.losses.get(loss)
    is_stock = type(loss).__module__.startswith("keras.")  # A subclass may compute anything.
    function = getattr(loss, "fn", loss) if is_stock else loss
    if function in _CROSS_ENTROPIES:
        return LossKind(is_sparse=function is _SPARSE)
    is_sparse = classes > 0 and _takes_class_numbers(loss, classes)
    is_summed = getattr(loss, "reduction", None) == "sum"
    return LossKind(False, is_sparse, function in _FOR_REGRESSION, is_summed)


def _takes_class_numbers(loss: Any, classes: int) -> bool:
    """Keras has no mark for that. It is the form with which the loss best tells right from wrong.

    The trial has more or fewer texts than classes, so that the wrong form does not broadcast.
    """
    numbers = tf.range(4 if classes == 3 else 3) % classes
    rows = tf.one_hot(numbers, classes)
    right = 0.9 * rows + 0.1 / classes
    wrong = tf.roll(right, 1, axis=1)

    def gap(targets: tf.Tensor) -> float:
        try:
            return abs(float(tf.reduce_mean(loss(targets, wrong) - loss(targets, right))))
        except Exception:  # A user's loss may raise anything. The step raises it again if need be.
            return -math.inf

    return gap(tf.cast(numbers, tf.float32)) > gap(rows)
