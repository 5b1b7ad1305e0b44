"""How Keras's loop runs a step: traced once for every shape, on one replica or on several."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.training import distribution


class SteppingModel(keras.Model):
    """A model whose batches differ in width."""

    optimizer: Any
    train_function: Any
    test_function: Any
    predict_function: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False
        # Keras's loop cannot split batches of strings, or of unequal widths, among replicas. It
        # is told of no strategy, and `_on_replicas` runs the steps under the real one.
        self._strategy, self._distribute_strategy = distribution.current(), None

    @property
    def distribute_strategy(self) -> tf.distribute.Strategy:
        return distribution.NO_STRATEGY

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            super().make_train_function(force)
            self.train_function = (
                self._on_replicas(lambda batch: self.train_step(distribution.own_share(batch)))
                if self._strategy
                else self._traced_once(self.train_function)
            )

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            super().make_test_function(force)
            self.test_function = (
                self._on_replicas(self.test_step)
                if self._strategy
                else self._traced_once(self.test_function)
            )

    def _on_replicas(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        strategy: Any = self._strategy

        def run(batches: Any) -> Any:
            return strategy.experimental_local_results(strategy.run(step, (next(batches),)))[0]

        return tf.function(run, autograph=False)

    def _traced_once(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Fetches batches inside the graph. Keras fetches outside, and traces for each shape."""
        if self.run_eagerly or self.steps_per_execution > 1:
            return step

        @functools.cache
        def traced(spec: tf.data.IteratorSpec) -> Callable[[tf.Tensor], Any]:
            """It takes the iterator's handle: checking an iterator's type costs 0.4 ms a call."""

            def next_step(handle: tf.Tensor) -> Any:
                return step([next(tf.nest.pack_sequence_as(spec, [handle], True))])

            handle = tf.TensorSpec([], tf.resource)
            return tf.function(next_step, autograph=False).get_concrete_function(handle)

        def run(batches: Any) -> Any:
            if not isinstance(batches, tf.data.Iterator):
                return step(batches)
            return traced(tf.type_spec_from_value(batches))(*tf.nest.flatten(batches, True))

        return run

    def _create_state(self, targets: tf.Tensor, classes: int) -> None:
        """Makes the optimizer's and metrics' variables, or the step would be traced twice."""
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_weights)
        outputs = tf.fill([len(targets), classes], 1 / classes)
        self.compute_metrics(None, self._for_loss(targets), outputs)

    def _for_loss(self, targets: tf.Tensor) -> tf.Tensor:
        """Class numbers or distributions, in the form that the compiled loss takes."""
        return targets
