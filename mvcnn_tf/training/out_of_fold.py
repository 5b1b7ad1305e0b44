"""A `fit` that trains on every row, and is scored and calibrated out of fold.

The folds are trained in the model's own variables, which are put back in between. So the network
is built, and its step is traced, once for all of them.
"""

import dataclasses
import functools
import logging
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from mvcnn_tf.datasets.batches import Batch, Batches
from mvcnn_tf.datasets.folds import assign_folds
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training import calibration, fitting
from mvcnn_tf.training.fit_data import FitArguments, FitData, read_fit_data, with_targets
from mvcnn_tf.training.schedule import Schedule, make_schedule
from mvcnn_tf.training.stepping import of_any_size
from mvcnn_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)

# What to train on, if the labels of the rows that a mask marks are not known.
Without = Callable[[np.ndarray], FitData]

_SCORING_BATCH = 200
_MOST_BATCHES_KEPT = 25


def fit(trainer: Trainer, given: FitArguments, origin: object) -> keras.callbacks.History:
    """As `fitting.fit`, in `given.folds` folds."""
    unweighted = dataclasses.replace(given, class_weight=None)
    gold = read_fit_data(trainer.network, trainer.recipe, unweighted)
    folds = folds_of(gold, given)

    def without(hidden: np.ndarray) -> FitData:
        rest = gold.train[~hidden]
        return with_targets(rest, gold.labels, given.class_weight, None, gold.batch_size)

    data = without(np.zeros(len(folds), bool))
    fitting.take_in(trainer, data, bool(given.verbose))
    schedule = make_schedule(trainer.recipe, data, given)
    return train(trainer, given, data, schedule, origin, gold, folds, without)


def folds_of(gold: FitData, given: FitArguments) -> np.ndarray:
    """Each labelled row's fold."""
    assert given.folds is not None
    return assign_folds(gold.train.hashes(), gold.targets, given.folds)


def train(
    trainer: Trainer,
    given: FitArguments,
    data: FitData,
    schedule: Schedule,
    origin: object,
    gold: FitData,
    folds: np.ndarray,
    without: Without,
) -> keras.callbacks.History:
    """As `fitting.train`. `gold` has the rows with true labels, which `folds` numbers.

    The model that is kept trains first, so a run that stops early leaves it, and its checkpoint.
    """
    model, network = trainer.model, trainer.network
    if seen := trainer.labelled.holds(gold.train.hashes()).sum():
        logger.warning(
            "The model was trained on %d of these texts before, so its out-of-fold answers for "
            "them are better than for new texts.",
            seen,
        )
    trainer.labelled.add([gold.train])
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_weights)
    to_the_end = dataclasses.replace(given, keep_best=False)  # which would forget the traced step
    start = _Snapshot(trainer)
    history = fitting.train(trainer, to_the_end, data, schedule, origin)
    final, scorer = _Snapshot(trainer), _Scorer(network, gold, schedule)

    count = folds.max() + 1
    bar = tqdm(
        desc=f"Training in {count} folds",
        total=count * schedule.epochs,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        mininterval=0.1 if sys.stderr.isatty() else 10,
        disable=not given.verbose,
    )
    progress = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: bar.update())
    in_a_fold = dataclasses.replace(
        to_the_end, checkpoint=None, verbose=0, callbacks=[scorer, progress]
    )
    try:
        for fold in range(count):
            start.restore()
            scorer.hide(np.flatnonzero(folds == fold))
            part = without(folds == fold)
            steps = math.ceil(schedule.steps * len(part.train) / len(data.train))
            shorter = dataclasses.replace(schedule, steps=steps)
            fitting.train(trainer, in_a_fold, part, shorter, origin)
    finally:
        bar.close()
        final.restore()
        model.history = history

    every = slice(None, None, calibration.stride(network, len(folds)))
    calibration.calibrate_on(
        network, scorer.paths[every], gold.targets[every], gold.train.weights[every]
    )
    if given.keep_best:
        trainer.reset_optimizer()
    if network.labels.multi:  # whose accuracy depends on the threshold
        trainer.compile(model.optimizer)
    epochs = len(history.history.get("loss", ()))
    history.history |= {name: curve[:epochs] for name, curve in scorer.curves().items()}
    history.out_of_fold = network.probabilities(_logits(network, scorer.paths)).numpy()
    history.folds = folds
    return history


class _Snapshot:
    """All that training changes."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._counts = trainer.fits, trainer.trained_classes
        variables = [
            variable
            for name, variable in trainer.network.named_variables().items()
            if variable.trainable or not name.startswith("embedding.")  # frozen, and large
        ]
        self._values = [(x, x.numpy()) for x in (*variables, *trainer.model.optimizer.variables)]

    def restore(self) -> None:
        self._trainer.fits, self._trainer.trained_classes = self._counts
        for variable, value in self._values:
            variable.assign(value)


class _Scorer(keras.callbacks.Callback):
    """Answers a fold's hidden rows after each epoch, at a small part of what validation costs.

    Attributes:
        paths: `[rows, classes, paths]`: each path's logits, from the last epoch of a row's fold.
    """

    def __init__(self, network: Network, gold: FitData, schedule: Schedule) -> None:
        super().__init__()
        self._network, self._gold, self._first_epoch = network, gold, schedule.first_epoch
        shape = (len(gold.train), len(gold.labels), 1 + (network.head.linear is not None))
        self.paths = np.zeros(shape, np.float32)
        self._totals = np.zeros((schedule.epochs, 2))
        self._traced: Callable[[WordBatch], tf.Tensor] | None = None

    def hide(self, rows: np.ndarray) -> None:
        """Names the rows of the next fold."""
        batches = Batches(self._gold.train[rows], self._network.word_list, rows, _SCORING_BATCH)
        self._batches: Callable[[], Iterable[Batch]] = batches.by_length
        if batches.steps <= _MOST_BATCHES_KEPT:
            self._batches = functools.cache(lambda: list(batches.first_epoch(seed=0)))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        network, multi_label = self._network, self._gold.labels.multi
        for words, numbers, weights in self._batches():
            rows, weights = numbers.numpy(), weights.numpy()
            self.paths[rows] = self._answer(words)
            logits, targets = _logits(network, self.paths[rows]).numpy(), self._gold.targets[rows]
            if targets.ndim == 1:
                targets = targets[:, None] == np.arange(logits.shape[1])
            loss = calibration.cross_entropy(logits, targets, weights, multi_label)
            right = logits.argmax(1) == targets.argmax(1)
            if multi_label:
                chosen = network.probabilities(logits).numpy() >= network.threshold
                loss, right = loss / logits.shape[1], (chosen == (targets >= 0.5)).all(1)
            self._totals[epoch - self._first_epoch] += loss, right.sum()

    def curves(self) -> dict[str, list[float]]:
        """Over all the rows, before calibration, under the names that Keras would use."""
        losses, accuracies = (self._totals / len(self.paths)).T.tolist()
        return {"val_loss": losses, "val_accuracy": accuracies}

    def _answer(self, words: WordBatch) -> np.ndarray:
        if self._traced is None:
            paths = tf.function(lambda x: tf.stack(self._network.paths(x), 2), autograph=False)
            self._traced = paths.get_concrete_function(tf.nest.map_structure(of_any_size, words))
        return self._traced(words).numpy()


def _logits(network: Network, paths: np.ndarray) -> tf.Tensor:
    return network.head.calibration.call(tf.unstack(paths, axis=2))
