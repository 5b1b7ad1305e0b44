"""Reads a user's dataset again for each epoch, since it may give other examples each time."""

import logging
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.training.data import FitData, LabelledData, with_targets

logger = logging.getLogger(__name__)


class Rereading(keras.callbacks.Callback):
    """Gives the model a new reading's batches whenever an epoch starts with the last used up.

    Args:
        labelled: The first reading, whose `source` can be read again.
        tokenizer: The network's.
        batches: Returns the endless batches of some data, from the given pass on.
        pass_steps: How many steps use a reading up.
    """

    def __init__(
        self,
        labelled: LabelledData,
        tokenizer: Tokenizer,
        batches: Callable[[FitData, int], tf.data.Dataset],
        pass_steps: int,
    ) -> None:
        super().__init__()
        self._labelled = labelled
        self._tokenizer = tokenizer
        self._batches = batches
        self._pass_steps = pass_steps
        self._read_again = labelled.source.read_again
        self._in_use = labelled.examples.train
        self._steps_done = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._read_again is not None and self._steps_done >= self._pass_steps:
            self._steps_done = 0
            rows = self._training_rows(tokenize(self._read_again(), self._tokenizer))
            if not _are_equal(rows, self._in_use):
                self._in_use = rows
                labels, class_weight = self._labelled.examples.labels, self._labelled.class_weight
                data = with_targets(rows, labels, class_weight)
                self.model.newer_batches = iter(self._batches(data, epoch))
        self._steps_done += self.params["steps"]

    def _training_rows(self, rows: Tokenized) -> Tokenized:
        """A changed text can only be known for a held-out one by its place in the dataset."""
        held_out, own = self._labelled.held_out, self._labelled.examples
        if not held_out.any():
            return rows
        if len(rows) == len(held_out):
            if np.array_equal(rows.labels[~held_out], own.train.labels):
                rest = rows[~held_out]
                if own.validation is None or not _gained_any(rest, own.train, own.validation):
                    return rest
            elif np.isin(own.train.hashes(), rows.hashes()).all():  # It is only shuffled.
                return self._in_use
        logger.warning(
            "The dataset changes its texts and their order, so those that were held out cannot be "
            "found in it again, and it is read no more. Pass validation_data to have it read in "
            "every epoch."
        )
        self._read_again = None
        return self._in_use


def _gained_any(rows: Tokenized, before: Tokenized, among: Tokenized) -> bool:
    return bool(np.isin(rows.hashes(), np.setdiff1d(among.hashes(), before.hashes())).any())


def _are_equal(one: Tokenized, other: Tokenized) -> bool:
    columns = ((rows.hashes(), rows.labels, rows.weights) for rows in (one, other))
    return all(map(np.array_equal, *columns))
