"""A training step with sparse table gradients and XLA on the numeric part."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from mvcnn_tf.models.word_input import WordInput
from mvcnn_tf.training import distribution

# XLA compiles again for each shape, which takes about as long as it saves in this many steps.
_STEPS_THAT_REPAY_XLA = 5000

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | None


class FastStepModel(keras.Model):
    """A classifier over batches of words. Subclasses give `_look_up` and `_logits`.

    The look-up and the update stay outside XLA, which would make the tables' gradients dense.
    """

    optimizer: Any
    train_function: Any
    test_function: Any
    predict_function: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False
        self._xla_shapes: frozenset[tuple[int, int]] = frozenset()
        # Keras's loop cannot split batches of strings, or of unequal widths, among replicas. It
        # is told of no strategy, and `_on_replicas` runs the steps under the real one.
        self._strategy, self._distribute_strategy = distribution.current(), None

    @property
    def distribute_strategy(self) -> tf.distribute.Strategy:
        return distribution.NO_STRATEGY

    def _logits(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        raise NotImplementedError

    def _look_up(self, words: tf.Tensor, training: bool = False) -> WordInput:
        raise NotImplementedError

    def _activate(self, logits: tf.Tensor) -> tf.Tensor:
        return keras.activations.softmax(logits)

    def _finish_step(self, words: WordInput, logits: tf.Tensor, *truth: Any) -> tf.Tensor:
        """Whatever learns without the optimizer. Returns the logits that the metrics see."""
        return logits

    def _plan_xla(self, steps: Mapping[tuple[int, int], float], mode: bool | str = "auto") -> None:
        """Chooses the (batch, time) shapes to compile, given the `steps` that each will run."""
        fewest = _STEPS_THAT_REPAY_XLA if mode == "auto" else 0
        shapes = frozenset(shape for shape, count in steps.items() if mode and count >= fewest)
        shapes = frozenset() if self._strategy else shapes
        if shapes != self._xla_shapes:
            self._xla_shapes = shapes
            self.train_function = None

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
        traced = tf.function(lambda batches: step([next(batches)]), autograph=False)
        return lambda batches: (traced if isinstance(batches, tf.data.Iterator) else step)(batches)

    def _create_state(self, targets: tf.Tensor, classes: int) -> None:
        """Makes the optimizer's and metrics' variables, or the step would be traced twice."""
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_weights)
        outputs = tf.fill([len(targets), classes], 1 / classes)
        self.compute_metrics(None, self._for_loss(targets), outputs)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        ids, classes, weights = keras.utils.unpack_x_y_sample_weight(data)
        targets = self._for_loss(classes)
        variables = [variable.value for variable in self.trainable_weights]
        with tf.GradientTape() as look_up:
            words = self._look_up(ids, training=True)

        def numeric(vectors: tf.Tensor, mask: tf.Tensor, targets: tf.Tensor, weights: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(vectors)
                logits = self._logits(vectors, mask, training=True)
                loss = self.compute_loss(None, targets, self._activate(logits), weights)
            return loss, logits, tape.gradient(loss, (vectors, variables))

        arguments = (words.vectors, words.mask, targets, weights)
        if self._xla_shapes and not self.run_eagerly:
            compiled = tf.function(numeric, jit_compile=True, autograph=False)
            matches = tf.equal(tf.shape(ids), sorted(self._xla_shapes))
            pays = tf.reduce_any(tf.reduce_all(matches, 1))
            result = tf.cond(pays, lambda: compiled(*arguments), lambda: numeric(*arguments))
        else:
            result = numeric(*arguments)
        loss, logits, (of_vectors, direct) = result

        through_rows = look_up.gradient(words.vectors, variables, output_gradients=of_vectors)
        self.optimizer.apply(list(map(_add, direct, through_rows)), self.trainable_weights)
        self._track_loss(loss, ids)
        outputs = self._activate(self._finish_step(words, logits, classes, weights))
        return self.compute_metrics(ids, targets, outputs, weights)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        ids, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        return super().test_step((ids, self._for_loss(targets), weights))

    def _track_loss(self, loss: tf.Tensor, batch: tf.Tensor) -> None:
        """Keras has divided `loss` among the replicas."""
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        self._loss_tracker.update_state(loss * replicas, sample_weight=tf.shape(batch)[0])

    def _for_loss(self, targets: tf.Tensor) -> tf.Tensor:
        """Class numbers or distributions, in the form that the compiled loss takes."""
        return targets


def _add(direct: Gradient, through_rows: Gradient) -> Gradient:
    """A table has both kinds of gradient only under a penalty on the whole of it."""
    if direct is None or through_rows is None:
        return through_rows if direct is None else direct
    return tf.tensor_scatter_nd_add(direct, through_rows.indices[:, None], through_rows.values)
