"""Scores each row by a model that trained on the other folds."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import special

from mvcnn_tf.datasets.batches import Batch, Batches
from mvcnn_tf.datasets.targets import as_matrix
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training import calibration
from mvcnn_tf.training.data import SCORING_BATCH, LabelledData, Rules
from mvcnn_tf.training.schedule import Schedule
from mvcnn_tf.training.stepping import of_any_size

_MOST_BATCHES_KEPT = 25


class FoldScorer(keras.callbacks.Callback):
    """Answers a fold's hidden rows after its last epoch, or for the curves after `every_epoch`.

    A row that an earlier `fit` trained on is answered too well, so only the unseen rows count.

    Attributes:
        paths: `[rows, classes, paths]`: each path's logits, from the last epoch of a row's fold.
    """

    def __init__(
        self, network: Network, labelled: LabelledData, schedule: Schedule, every_epoch: bool
    ) -> None:
        super().__init__()
        self._network = network
        self._examples = examples = labelled.examples
        self._unseen = labelled.unseen
        self._first_epoch = schedule.first_epoch
        self._first_scored = schedule.first_epoch if every_epoch else schedule.end_epoch - 1
        shape = (len(examples.train), len(examples.labels), 1 + (network.head.linear is not None))
        self.paths = np.zeros(shape, np.float32)
        self._totals = np.zeros((schedule.epochs, 2))
        self._traced: Callable[[WordBatch], tf.Tensor] | None = None

    def hide(self, rows: np.ndarray) -> None:
        """Names the rows of the next fold."""
        batches = Batches(self._examples.train[rows], self._network.word_list, rows, SCORING_BATCH)
        self._batches: Callable[[], Iterable[Batch]] = batches.by_length
        if batches.steps <= _MOST_BATCHES_KEPT:
            self._batches = functools.cache(lambda: list(batches.eagerly()))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if epoch < self._first_scored:
            return
        network, multi_label = self._network, self._examples.labels.multi
        for words, numbers, weights in self._batches():
            rows, weights = numbers.numpy(), weights.numpy()
            self.paths[rows] = self._answer(words)
            rows, weights = rows[self._unseen[rows]], weights[self._unseen[rows]]
            logits = calibration.mixed_logits(network, self.paths[rows])
            targets = as_matrix(self._examples.targets[rows], logits.shape[1])
            loss = calibration.cross_entropy(logits, targets, weights, multi_label)
            right = logits.argmax(1) == targets.argmax(1)
            if multi_label:
                chosen = special.expit(logits) >= network.threshold
                loss, right = loss / logits.shape[1], (chosen == (targets >= 0.5)).all(1)
            self._totals[epoch - self._first_epoch] += loss, right.sum()

    def curves(self) -> dict[str, list[float]]:
        """Returns the scores over the unseen rows, before calibration, under Keras's names."""
        if not self._unseen.any():
            return {}
        losses, accuracies = (self._totals / self._unseen.sum()).T.tolist()
        return {"val_loss": losses, "val_accuracy": accuracies}

    def calibrate(self, rules: Rules) -> None:
        """Calibrates the network on the answers for the unseen rows."""
        examples, rows = self._examples, np.flatnonzero(self._unseen)
        rows = rows[:: calibration.stride(self._network, len(rows))]
        truth = (examples.targets[rows], examples.train.weights[rows])
        calibration.calibrate_on(self._network, self.paths[rows], *truth, rules)

    def _answer(self, words: WordBatch) -> np.ndarray:
        if self._traced is None:
            paths = tf.function(lambda x: tf.stack(self._network.paths(x), 2), autograph=False)
            self._traced = paths.get_concrete_function(tf.nest.map_structure(of_any_size, words))
        return self._traced(words).numpy()
