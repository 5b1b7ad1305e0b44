"""Optimizers that touch only the rows of a table that a batch used.

Keras's own `Adagrad` and `Adam` pass over the whole table at each step, and square the gradients
of a repeated word one by one where the update rule squares their sum.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf import internals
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
        accumulator = self._accumulators[internals.variable_position(self, variable)].value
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
    """Adam (Kingma and Ba, 2015). A row's moments stand still while no batch uses it.

    Their bias is corrected by the number of all steps, so a rare row's first updates are 3 to 6
    times the rate. `RowCountingAdam` makes them the rate.
    """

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
        index = internals.variable_position(self, variable)
        means, squares = self._means[index].value, self._squares[index].value
        rate = tf.cast(learning_rate, variable.dtype)
        if not isinstance(gradient, tf.IndexedSlices):
            step = tf.cast(self.iterations + 1, variable.dtype)
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=means.handle,
                v=squares.handle,
                beta1_power=self.beta_1**step,
                beta2_power=self.beta_2**step,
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
        step = self._count_update(variable, rows)
        rate *= tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        means.scatter_update(tf.IndexedSlices(mean, rows))
        squares.scatter_update(tf.IndexedSlices(square, rows))
        _descend(variable, rows, rate * mean / (tf.sqrt(square) + self.epsilon))

    def _count_update(self, variable: tf.Variable, rows: tf.Tensor) -> tf.Tensor:
        """The number of this update of `rows`, by which their moments' bias is corrected."""
        return tf.cast(self.iterations + 1, variable.dtype)

    def get_config(self) -> dict[str, Any]:
        settings = {"beta_1": self.beta_1, "beta_2": self.beta_2, "epsilon": self.epsilon}
        return {**super().get_config(), **settings}


@keras.saving.register_keras_serializable("mvcnn_tf")
class RowCountingAdam(RowwiseAdam):
    """Counts each row's updates, so that a rare word does not lose its pretrained vector."""

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            # A number for each row, in a shape that broadcasts over the rows' values.
            shapes = [(*v.shape[:1], *(1 for _ in v.shape[1:])) for v in variables]
            self._counts = [self.add_variable(shape, name="count") for shape in shapes]

    def _count_update(self, variable: tf.Variable, rows: tf.Tensor) -> tf.Tensor:
        counts = self._counts[internals.variable_position(self, variable)].value
        updates = tf.gather(counts, rows) + 1
        counts.scatter_update(tf.IndexedSlices(updates, rows))
        return tf.cast(updates, variable.dtype)


OPTIMIZERS = {
    "adagrad": RowwiseAdagrad,
    "adam": RowwiseAdam,
    "row_counting_adam": RowCountingAdam,
    "sgd": keras.optimizers.SGD,  # without momentum, it updates only the rows that were used
}


def carry_over(
    optimizer: keras.optimizers.Optimizer, weights: list[keras.Variable], names: Mapping[int, str]
) -> None:
    """Has a built optimizer go on with other weights. `names` has the old and the new by `id`.

    A weight takes the state of the one that had its name. That of new rows stays as it starts.
    """
    before = internals.optimizer_state(optimizer, names)
    internals.build_again(optimizer, weights)
    for key, slot in internals.optimizer_state(optimizer, names).items():
        kept = before.get(key)
        if (
            kept is not None
            and kept.ndim == slot.ndim
            and all(np.less_equal(kept.shape, slot.shape))
        ):
            values = np.array(slot.numpy())
            values[tuple(map(slice, kept.shape))] = kept.numpy()
            slot.assign(values)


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


def scaled_rates_optimizer(
    name: str, rate: float, groups: Sequence[tuple[Sequence[keras.Variable], float]]
) -> keras.optimizers.Optimizer:
    """Returns the optimizer of that name, with `rate` times a factor for each group of weights."""
    kind: Any = OPTIMIZERS[name]
    scaled = [(weight, factor) for weights, factor in groups for weight in weights if factor != 1]

    class ScaledRates(kind):
        def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
            # By position, since under a strategy `variable` is one replica's copy.
            factors = {internals.variable_position(self, x): factor for x, factor in scaled}
            factor = factors.get(internals.variable_position(self, variable), 1)
            super().update_step(gradient, variable, learning_rate * factor)

    return ScaledRates(rate) if scaled else kind(rate)
