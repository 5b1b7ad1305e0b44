"""Steps on one batch at a time, for a training loop of the user's own."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batch
from mvcnn_tf.network import Network

# Tracing takes as long as this many eager steps, and is lost when a batch brings a new word.
_STEPS_THAT_REPAY_TRACING = 10


class SingleBatchStep:
    """Runs `step` eagerly at first, and as a graph once the network has stopped growing."""

    def __init__(self, step: Callable[[Batch], Any]) -> None:
        self._step = step
        self._calls = 0
        self._graphs: dict[Any, Callable[[Batch], Any]] = {}

    def __call__(self, batch: Batch, eagerly: bool) -> Any:
        self._calls += 1
        if eagerly or self._calls <= _STEPS_THAT_REPAY_TRACING:
            return self._step(batch)
        words, targets, weights = batch
        # Only the targets have a size that never changes: the number of classes.
        spec = (
            tf.nest.map_structure(_of_any_size, words),
            _of_any_rows(targets),
            _of_any_rows(weights),
        )
        if spec not in self._graphs:
            traced = tf.function(self._step, autograph=False)
            self._graphs[spec] = traced.get_concrete_function(spec)
        return self._graphs[spec](batch)


def weigh_new_features(network: Network, batch: Batch) -> None:
    """Gives the linear path's unseen n-grams the IDF that this batch suggests."""
    words, targets, _ = batch
    if (linear := network.head.linear) is not None:
        linear.weigh_new_rows(linear.count(words).numpy(), len(targets))


def carry_state(old: keras.optimizers.Optimizer, new: keras.optimizers.Optimizer) -> None:
    """After a network has grown. The state of new rows and classes stays as it starts."""
    if new is old or len(old.variables) != len(new.variables):
        return
    for kept, larger in zip(old.variables, new.variables, strict=True):
        values = np.array(larger.numpy())
        values[tuple(map(slice, kept.shape))] = kept.numpy()
        larger.assign(values)


def _of_any_size(tensor: tf.Tensor | None) -> tf.TensorSpec | None:
    return None if tensor is None else tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype)


def _of_any_rows(tensor: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None, *tensor.shape[1:]], tensor.dtype)
