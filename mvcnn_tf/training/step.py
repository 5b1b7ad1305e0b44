"""One step of supervised training, with sparse gradients for the tables."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batch
from mvcnn_tf.layers import WideConv2D
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.losses import LossKind
from mvcnn_tf.training.recipe import Recipe

_LOGIT_OF_AN_ABSENT_CLASS = -1e4

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | None
Logs = dict[str, tf.Tensor]


@dataclass(frozen=True)
class StepSettings:
    """What a traced step holds as constants.

    Attributes:
        linear_rate: The linear path's learning rate, while the optimizer's is `full_rate`.
        full_rate: The recipe's learning rate.
        absent: For each class, whether it is left out of training; empty if none is.
        drops_out: Whether the recipe's dropout is on.
        uses_xla: Whether the numeric part is compiled, once for each shape of batch.
        dropout_share: How much of each of the recipe's dropout rates is used.
        is_small: Whether its ops are so small that none gains from a second thread.
    """

    linear_rate: float
    full_rate: float
    absent: tuple[bool, ...] = ()
    drops_out: bool = True
    uses_xla: bool = False
    dropout_share: float = 1.0
    is_small: bool = False


class _RecipePenalty(keras.regularizers.L2):
    """Tells the recipe's penalties from those that a builder gave its layers."""


def set_penalties(network: Network, recipe: Recipe) -> None:
    """Gives the variables the recipe's L2 penalties, which Keras adds to the loss."""
    layers = [*network.encoder.layers, network.head.dense]
    convolutions = [layer for layer in layers if isinstance(layer, WideConv2D)]
    dense_kernels = [layer.kernel for layer in layers if isinstance(layer, keras.layers.Dense)]
    last = len(recipe.conv_l2) - 1
    groups = [
        (network.input_stage.embedding.tables, recipe.table_l2),
        (dense_kernels, recipe.dense_l2),
        *((layer.kernels, recipe.conv_l2[min(n, last)]) for n, layer in enumerate(convolutions)),
    ]
    for variables, strength in groups:
        for variable in variables:
            if strength:
                variable.regularizer = _RecipePenalty(strength / 2)
            elif isinstance(variable.regularizer, _RecipePenalty):
                variable.regularizer = None


def train_step(
    model: keras.Model, network: Network, kind: LossKind, settings: StepSettings, batch: Batch
) -> Logs:
    """`model` has the loss, the optimizer and the metrics, and holds the network's layers.

    The look-up and the update stay outside XLA, which would make the tables' gradients dense.
    """
    words, classes, weights = batch
    targets = kind.targets(classes, len(network.labels))
    variables = [variable.value for variable in model.trainable_weights]
    with tf.GradientTape() as look_up, network.scaled_dropout(settings.dropout_share):
        rows = network.word_vectors(words, settings.drops_out)

    def numeric(rows: tf.Tensor, places: tf.Tensor, targets: tf.Tensor, weights: Any) -> Any:
        with tf.GradientTape() as tape, network.scaled_dropout(settings.dropout_share):
            tape.watch(rows)
            logits = network.convolutional_logits(rows, places, True, settings.drops_out)
            logits = _without_absent(logits, settings)
            loss = model.compute_loss(None, targets, network.probabilities(logits), weights)
        of_rows, direct = tape.gradient(loss, (rows, variables))
        return loss, logits, tf.convert_to_tensor(of_rows), direct

    if settings.uses_xla and not model.run_eagerly:
        # As many rows as a batch of this shape could need, so that the shape decides all sizes.
        count = tf.shape(rows)[0]
        padded = tf.pad(rows, [[0, tf.size(words.places) + 1 - count], [0, 0]])
        compiled = tf.function(numeric, jit_compile=True, autograph=False)
        loss, logits, of_rows, direct = compiled(padded, words.places, targets, weights)
        of_rows = of_rows[:count]
    else:
        loss, logits, of_rows, direct = numeric(rows, words.places, targets, weights)

    through_rows = look_up.gradient(rows, variables, output_gradients=of_rows)
    model.optimizer.apply(list(map(_add, direct, through_rows)), model.trainable_weights)
    _track_loss(model, loss, words)
    paths = [logits, *_train_linear_path(model, network, kind, settings, batch)]
    outputs = network.probabilities(network.head.calibration(paths))
    return model.compute_metrics(words, targets, outputs, weights)


def test_step(model: keras.Model, network: Network, kind: LossKind, batch: Batch) -> Logs:
    words, classes, weights = batch
    targets = kind.targets(classes, len(network.labels))
    outputs = network.probabilities(network.logits(words))
    _track_loss(model, model.compute_loss(None, targets, outputs, weights, training=False), words)
    return model.compute_metrics(words, targets, outputs, weights)


def _train_linear_path(
    model: keras.Model, network: Network, kind: LossKind, settings: StepSettings, batch: Batch
) -> list[tf.Tensor]:
    """It learns without the optimizer. Returns its logits, if the network has such a path.

    Beside cross-entropy it is a support vector machine. Any other loss is its loss too.
    """
    linear, classes = network.head.linear, len(network.labels)
    words, targets, weights = batch
    if linear is None:
        return []
    if not (model.trainable and linear.trainable):
        return [linear(words)]
    weights = tf.cast(weights, tf.float32)[:, None] * (
        1 - tf.cast(settings.absent or 0, tf.float32)
    )
    # It follows the optimizer's rate down, whoever lowers that.
    rate = settings.linear_rate * tf.minimum(model.optimizer.learning_rate / settings.full_rate, 1)

    def slope_at(scores: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(scores)
            outputs = network.probabilities(_without_absent(scores, settings))
            loss = model.compute_loss(None, kind.targets(targets, classes), outputs)
        slope = tape.gradient(loss, scores, unconnected_gradients="zero")
        # Keras has taken the mean over the replicas, the texts and a multi-label model's classes.
        terms = tf.distribute.get_strategy().num_replicas_in_sync
        terms *= 1 if kind.is_summed else tf.shape(scores)[0]
        terms *= classes if network.labels.multi else 1
        return slope * tf.cast(terms, tf.float32)

    marks = LossKind().targets(targets, classes)
    return [linear.learn(words, marks, weights, rate, None if kind.is_cross_entropy else slope_at)]


def _without_absent(logits: tf.Tensor, settings: StepSettings) -> tf.Tensor:
    if not settings.absent:
        return logits
    return tf.where(settings.absent, _LOGIT_OF_AN_ABSENT_CLASS, logits)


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
