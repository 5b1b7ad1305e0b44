"""One step of supervised training, with sparse table gradients and XLA on the numeric part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batch
from mvcnn_tf.layers import DynamicKMaxPooling
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch

# XLA compiles again for each shape, which takes about as long as it saves in this many steps.
_STEPS_THAT_REPAY_XLA = 5000
_OUT_OF_THE_RACE = -1e4  # a logit

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | None
Logs = dict[str, tf.Tensor]
Shapes = frozenset[tuple[int, int]]  # of batches: their texts, and their width in tokens


@dataclass(frozen=True)
class StepSettings:
    """What a traced step holds as constants.

    Attributes:
        linear_rate: The linear path's learning rate, while the optimizer's is `full_rate`.
        full_rate: The recipe's learning rate.
        absent: For each class, whether it is left out of training; empty if none is.
        drops_out: Whether the recipe's dropout is on.
        xla_shapes: The shapes of the batches whose steps are compiled.
    """

    linear_rate: float
    full_rate: float
    absent: tuple[bool, ...] = ()
    drops_out: bool = True
    xla_shapes: Shapes = frozenset()


def shapes_to_compile(
    network: Network, steps: Mapping[tuple[int, int], float], jit_compile: bool | str
) -> Shapes:
    """Chooses among the shapes of batches, given the `steps` that each will run."""
    if jit_compile != "auto":
        return frozenset(steps if jit_compile else ())
    # XLA needs a row for every token, so it forgoes all that distinct words save.
    if network.starts_on_distinct_words or network.input_stage.projection is not None:
        return frozenset()
    # Where k depends on the sentence, XLA has only top_k, which is slower than a sorting network.
    poolings = [layer for layer in network.encoder.layers if isinstance(layer, DynamicKMaxPooling)]
    if any(pooling.layer < pooling.total_layers for pooling in poolings):
        return frozenset()
    return frozenset(shape for shape, count in steps.items() if count >= _STEPS_THAT_REPAY_XLA)


def train_step(model: keras.Model, network: Network, settings: StepSettings, batch: Batch) -> Logs:
    """`model` has the loss, the optimizer and the metrics, and holds the network's layers.

    The look-up and the update stay outside XLA, which would make the tables' gradients dense.
    """
    words, classes, weights = batch
    targets = for_loss(model.loss, classes, len(network.labels))
    variables = [variable.value for variable in model.trainable_weights]
    with tf.GradientTape() as look_up:
        rows = network.word_vectors(words, settings.drops_out)

    def numeric(rows: tf.Tensor, places: tf.Tensor, targets: tf.Tensor, weights: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(rows)
            logits = network.convolutional_logits(rows, places, True, settings.drops_out)
            if settings.absent:
                logits = tf.where(settings.absent, _OUT_OF_THE_RACE, logits)
            loss = model.compute_loss(None, targets, network.probabilities(logits), weights)
        of_rows, direct = tape.gradient(loss, (rows, variables))
        return loss, logits, tf.convert_to_tensor(of_rows), direct

    def plain() -> Any:
        return numeric(rows, words.places, targets, weights)

    def compiled() -> Any:
        # As many rows as a batch of this shape could need, so that the shape decides all sizes.
        count = tf.shape(rows)[0]
        padded = tf.pad(rows, [[0, tf.size(words.places) + 1 - count], [0, 0]])
        step = tf.function(numeric, jit_compile=True, autograph=False)
        loss, logits, of_rows, direct = step(padded, words.places, targets, weights)
        return loss, logits, of_rows[:count], direct

    if settings.xla_shapes and not model.run_eagerly:
        matches = tf.equal(tf.shape(words.places), sorted(settings.xla_shapes))
        is_compiled = tf.reduce_any(tf.reduce_all(matches, 1))
        loss, logits, of_rows, direct = tf.cond(is_compiled, compiled, plain)
    else:
        loss, logits, of_rows, direct = plain()

    through_rows = look_up.gradient(rows, variables, output_gradients=of_rows)
    model.optimizer.apply(list(map(_add, direct, through_rows)), model.trainable_weights)
    _track_loss(model, loss, words)
    paths = [logits, *_train_linear_path(model, network, settings, batch)]
    outputs = network.probabilities(network.head.calibration(paths))
    return model.compute_metrics(words, targets, outputs, weights)


def test_step(model: keras.Model, network: Network, batch: Batch) -> Logs:
    words, classes, weights = batch
    targets = for_loss(model.loss, classes, len(network.labels))
    outputs = network.probabilities(network.logits(words))
    _track_loss(model, model.compute_loss(None, targets, outputs, weights, training=False), words)
    return model.compute_metrics(words, targets, outputs, weights)


def for_loss(loss: Any, targets: tf.Tensor, classes: int) -> tf.Tensor:
    """Class numbers or distributions, in the form that the compiled `loss` takes."""
    if targets.shape.rank > 1:
        return tf.cast(targets, tf.float32)
    name = loss if isinstance(loss, str) else getattr(loss, "name", "") or loss.__name__
    return targets if "sparse" in name.lower() else tf.one_hot(targets, classes)


def _train_linear_path(
    model: keras.Model, network: Network, settings: StepSettings, batch: Batch
) -> list[tf.Tensor]:
    """It learns without the optimizer. Returns its logits, if the network has such a path."""
    if network.head.linear is None:
        return []
    words, targets, weights = batch
    if targets.shape.rank == 1:
        targets = tf.one_hot(targets, len(network.labels))
    weights = tf.cast(weights, tf.float32)[:, None] * (
        1 - tf.cast(settings.absent or 0, tf.float32)
    )
    # It follows the optimizer's rate down, whoever lowers that.
    rate = settings.linear_rate * tf.minimum(model.optimizer.learning_rate / settings.full_rate, 1)
    return [network.head.linear.learn(words, tf.cast(targets, tf.float32), weights, rate)]


def _track_loss(model: keras.Model, loss: tf.Tensor, words: WordBatch) -> None:
    """Keras has divided `loss` among the replicas."""
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    tracker = next(metric for metric in model.metrics if metric.name == "loss")
    tracker.update_state(loss * replicas, sample_weight=tf.shape(words.places)[0])


def _add(direct: Gradient, through_rows: Gradient) -> Gradient:
    """A table has both kinds of gradient only under a penalty on the whole of it."""
    if direct is None or through_rows is None:
        return through_rows if direct is None else direct
    return tf.tensor_scatter_nd_add(direct, through_rows.indices[:, None], through_rows.values)
