"""Steps on one batch at a time, for a training loop of the user's own."""

from typing import Any

import keras
import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.batches import Batch, Batches
from mvcnn_tf.datasets.examples import Examples
from mvcnn_tf.datasets.targets import extended_labels
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.training.fit_data import ClassWeight, scoring_batches, with_targets
from mvcnn_tf.training.step import StepSettings
from mvcnn_tf.training.stepping import SingleBatchStep
from mvcnn_tf.training.trainer import Trainer


def train_on_batch(
    trainer: Trainer, examples: Examples, class_weight: ClassWeight, as_dict: bool
) -> Any:
    model, network, recipe = trainer.model, trainer.network, trainer.recipe
    if model.strategy:
        raise InputError("train_on_batch does not run under a strategy. Use fit.")
    rows = tokenize(examples, network.tokenizer)
    data = with_targets(rows, extended_labels(network.labels, rows.labels), class_weight)
    optimizer_before = model.optimizer
    # Among many batches, some would look like another language by chance.
    trainer.learn_words_and_labels(data, languages=not trainer.fits)
    trainer.prepare_steps(data, StepSettings(recipe.linear_rate, recipe.learning_rate))
    _carry_state(optimizer_before, model.optimizer)
    trainer.set_fits(max(trainer.fits, 1))

    batch = Batches(data.train, network.word_list, data.targets, len(rows)).first()
    network.head.calibration.reset()
    if (linear := network.head.linear) is not None:  # Unseen n-grams take their IDF from the batch.
        linear.weigh_new_rows(linear.count(batch[0]).numpy(), len(rows))
    return _logs_of(model, trainer.train_on_one, batch, as_dict)


def test_on_batch(trainer: Trainer, examples: Examples, as_dict: bool) -> Any:
    rows = tokenize(examples, trainer.network.tokenizer)
    batch = scoring_batches(trainer.network, rows, len(rows)).first()
    return _logs_of(trainer.model, trainer.test_on_one, batch, as_dict)


def _logs_of(model: keras.Model, step: SingleBatchStep, batch: Batch, as_dict: bool) -> Any:
    """As Keras returns them: plain numbers, with the loss first."""
    model.reset_metrics()
    step(batch, model.run_eagerly)
    logs = {name: np.asarray(value).tolist() for name, value in model.get_metrics_result().items()}
    if as_dict:
        return logs
    return list(logs.values()) if len(logs) > 1 else logs["loss"]


def _carry_state(old: keras.optimizers.Optimizer, new: keras.optimizers.Optimizer) -> None:
    """After a network has grown. The state of new rows and classes stays as it starts."""
    if new is old or len(old.variables) != len(new.variables):
        return
    for kept, larger in zip(old.variables, new.variables, strict=True):
        values = np.array(larger.numpy())
        values[tuple(map(slice, kept.shape))] = kept.numpy()
        larger.assign(values)
