"""A training step with sparse table gradients and XLA on the numeric part."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from mvcnn_tf.models.word_input import WordInput
from mvcnn_tf.training.stepping import SteppingModel

# XLA compiles again for each shape, which takes about as long as it saves in this many steps.
_STEPS_THAT_REPAY_XLA = 5000

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | None


class FastStepModel(SteppingModel):
    """A classifier over batches of words. Subclasses give `_look_up` and `_logits`.

    The look-up and the update stay outside XLA, which would make the tables' gradients dense.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._xla_shapes: frozenset[tuple[int, int]] = frozenset()

    def _logits(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        raise NotImplementedError

    def _look_up(self, words: tf.Tensor, training: bool = False) -> WordInput:
        raise NotImplementedError

    def _activate(self, logits: tf.Tensor) -> tf.Tensor:
        return keras.activations.softmax(logits)

    def _finish_step(self, words: WordInput, logits: tf.Tensor, *truth: Any) -> tf.Tensor:
        """Whatever learns without the optimizer. Returns the logits that the metrics see."""
        return logits

    def _gains_from_xla(self) -> bool:
        raise NotImplementedError

    def _plan_xla(self, steps: Mapping[tuple[int, int], float], mode: bool | str = "auto") -> None:
        """Chooses the (batch, time) shapes to compile, given the `steps` that each will run."""
        fewest = _STEPS_THAT_REPAY_XLA if mode == "auto" else 0
        wanted = self._gains_from_xla() if mode == "auto" else mode
        shapes = frozenset(shape for shape, count in steps.items() if wanted and count >= fewest)
        shapes = frozenset() if self._strategy else shapes
        if shapes != self._xla_shapes:
            self._xla_shapes = shapes
            self.train_function = None

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        ids, classes, weights = keras.utils.unpack_x_y_sample_weight(data)
        targets = self._for_loss(classes)
        variables = [variable.value for variable in self.trainable_weights]
        with tf.GradientTape() as look_up:
            words = self._look_up(ids, training=True)

        def numeric(given: tf.Tensor, mask: tf.Tensor, targets: tf.Tensor, weights: Any) -> Any:
            """`given` is the distinct words' rows or, since XLA needs one shape, each token's."""
            with tf.GradientTape() as tape:
                tape.watch(given)
                vectors = words.vectors if given is words.rows else given
                logits = self._logits(vectors, mask, training=True)
                loss = self.compute_loss(None, targets, self._activate(logits), weights)
            of_given, direct = tape.gradient(loss, (given, variables))
            return loss, logits, tf.convert_to_tensor(of_given), direct

        def plain() -> Any:
            return numeric(words.rows, words.mask, targets, weights)

        def compiled() -> Any:
            step = tf.function(numeric, jit_compile=True, autograph=False)
            loss, logits, of_vectors, direct = step(words.vectors, words.mask, targets, weights)
            of_rows = tf.math.unsorted_segment_sum(
                of_vectors, words.places, tf.shape(words.rows)[0]
            )
            return loss, logits, of_rows, direct

        if self._xla_shapes and not self.run_eagerly:
            matches = tf.equal(tf.shape(ids), sorted(self._xla_shapes))
            pays = tf.reduce_any(tf.reduce_all(matches, 1))
            loss, logits, of_rows, direct = tf.cond(pays, compiled, plain)
        else:
            loss, logits, of_rows, direct = plain()

        through_rows = look_up.gradient(words.rows, variables, output_gradients=of_rows)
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


def _add(direct: Gradient, through_rows: Gradient) -> Gradient:
    """A table has both kinds of gradient only under a penalty on the whole of it."""
    if direct is None or through_rows is None:
        return through_rows if direct is None else direct
    return tf.tensor_scatter_nd_add(direct, through_rows.indices[:, None], through_rows.values)
