"""Optimizers that touch only the rows of a table that a batch used.

Keras's own `Adagrad` and `Adam` pass over the whole table at each step, and square the gradients
of a repeated word one by one where the update rule squares their sum.
"""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.graph_ops import if_any


@keras.saving.register_keras_serializable("mvcnn_tf")
class RowwiseAdagrad(keras.optimizers.Optimizer):
    """AdaGrad (Duchi et al., 2011), with an accumulator that starts at zero."""

    def __init__(self, learning_rate: float = 0.01, epsilon: float = 1e-6, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.epsilon = epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self._accumulators = [self.add_variable_from_reference(v, "sum") for v in variables]

    def reset_accumulators(self) -> None:
        for accumulator in self._accumulators:
            accumulator.assign(tf.zeros(accumulator.shape, accumulator.dtype))

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        accumulator = self._accumulators[self._get_variable_index(variable)].value
        rate = tf.cast(learning_rate, variable.dtype)
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdagradV2(
                var=variable.handle,
                accum=accumulator.handle,
                lr=rate,
                epsilon=tf.cast(self.epsilon, variable.dtype),
                grad=gradient,
            )
            return
        rows, sums = _sum_by_row(gradient)
        square = tf.gather(accumulator, rows) + tf.square(sums)
        accumulator.scatter_update(tf.IndexedSlices(square, rows))
        _descend(variable, rows, rate * sums / (tf.sqrt(square) + self.epsilon))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}


@keras.saving.register_keras_serializable("mvcnn_tf")
class RowwiseAdam(keras.optimizers.Optimizer):
    """Adam (Kingma and Ba, 2015). A row's moments stand still while no batch uses it."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self._means = [self.add_variable_from_reference(v, "mean") for v in variables]
            self._squares = [self.add_variable_from_reference(v, "square") for v in variables]

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        means, squares = self._means[index].value, self._squares[index].value
        rate = tf.cast(learning_rate, variable.dtype)
        step = tf.cast(self.iterations + 1, variable.dtype)
        power_1, power_2 = self.beta_1**step, self.beta_2**step
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=means.handle,
                v=squares.handle,
                beta1_power=power_1,
                beta2_power=power_2,
                lr=rate,
                beta1=self.beta_1,
                beta2=self.beta_2,
                epsilon=self.epsilon,
                grad=gradient,
            )
            return
        rows, sums = _sum_by_row(gradient)
        mean = self.beta_1 * tf.gather(means, rows) + (1 - self.beta_1) * sums
        square = self.beta_2 * tf.gather(squares, rows) + (1 - self.beta_2) * tf.square(sums)
        rate *= tf.sqrt(1 - power_2) / (1 - power_1)
        means.scatter_update(tf.IndexedSlices(mean, rows))
        squares.scatter_update(tf.IndexedSlices(square, rows))
        _descend(variable, rows, rate * mean / (tf.sqrt(square) + self.epsilon))

    def get_config(self) -> dict[str, Any]:
        settings = {"beta_1": self.beta_1, "beta_2": self.beta_2, "epsilon": self.epsilon}
        return {**super().get_config(), **settings}


# Keras's SGD, without momentum, already updates only the rows that were used.
OPTIMIZERS = {"adagrad": RowwiseAdagrad, "adam": RowwiseAdam, "sgd": keras.optimizers.SGD}


def _descend(table: tf.Variable, rows: tf.Tensor, steps: tf.Tensor) -> None:
    """Reading and writing the rows is several times as fast as `scatter_sub`."""
    table.scatter_update(tf.IndexedSlices(tf.gather(table, rows) - steps, rows))


def _sum_by_row(gradient: tf.IndexedSlices) -> tuple[tf.Tensor, tf.Tensor]:
    rows, positions = tf.unique(gradient.indices)
    return rows, if_any(
        tf.size(positions) - tf.size(rows),
        lambda: tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows)),
        lambda: gradient.values,
    )
