"""The callbacks behind `fit`'s defaults."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

Logs = dict[str, Any] | None


class KeepBestEpoch(keras.callbacks.Callback):
    """Restores the epoch with the best validation accuracy; the lower loss breaks a tie.

    Keras's `EarlyStopping` watches one number, and accuracy on a small set ties all the time.

    Args:
        variables: What to restore.
        patience: Stop after this many epochs with no better one.
        first_epoch: Earlier epochs do not count, however lucky.
        by_loss: Whether to go by the loss alone.
        texts: How many are validated on. If given, a later epoch is preferred to the best one
            unless its accuracy is lower by more than a standard error.
    """

    def __init__(
        self,
        variables: Sequence[keras.Variable],
        patience: float,
        first_epoch: int,
        by_loss: bool,
        texts: int | None = None,
    ) -> None:
        super().__init__()
        self.patience = patience
        self.first_epoch = first_epoch
        self.by_loss = by_loss
        self.texts = texts
        self._copies = [(variable, tf.Variable(variable.numpy())) for variable in variables]
        self._best = tf.Variable([-math.inf, -math.inf, first_epoch], dtype=tf.float64)

    @property
    def state(self) -> list[tf.Variable]:
        """What a checkpoint has to hold."""
        return [self._best, *(copy for _, copy in self._copies)]

    @property
    def kept_epoch(self) -> int | None:
        """Counted from 0. None if no epoch was validated."""
        return int(self._best[2]) if self._best[0] > -math.inf else None

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if not logs or "val_loss" not in logs or epoch < self.first_epoch:
            return
        score = [0.0 if self.by_loss else logs.get("val_accuracy", 0.0), -logs["val_loss"]]
        *best, kept_epoch = self._best.numpy().tolist()
        if score > best or self._is_level(logs.get("val_accuracy"), best[0]):
            self._best.assign([*max(score, best), epoch])
            for variable, copy in self._copies:
                copy.assign(variable.numpy())
        elif epoch - kept_epoch >= self.patience:
            self.model.stop_training = True

    def _is_level(self, accuracy: float | None, best: float) -> bool:
        if not self.texts or self.by_loss or accuracy is None:
            return False
        return accuracy >= best - math.sqrt(max(best * (1 - best), 0) / self.texts)

    def on_train_end(self, logs: Logs = None) -> None:
        if self.kept_epoch is not None:
            for variable, copy in self._copies:
                variable.assign(copy)


class LinearDecay(keras.callbacks.Callback):
    """Lowers the learning rate to zero over one `fit`, then puts it back for the next.

    The rate stays a plain float, as `LearningRateScheduler` and its like need it to be.
    """

    _CHANGES_AN_EPOCH = 20

    def on_train_begin(self, logs: Logs = None) -> None:
        self._start = float(tf.convert_to_tensor(self.model.optimizer.learning_rate))
        self._progress = -1.0

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        part = batch * self._CHANGES_AN_EPOCH // self.params["steps"] / self._CHANGES_AN_EPOCH
        progress = (self._epoch + part) / self.params["epochs"]
        if progress != self._progress:
            self._progress = progress
            self.model.optimizer.learning_rate = self._start * (1 - progress)

    def restore(self) -> None:
        """Not `on_train_end`, which an interrupted `fit` never reaches."""
        if hasattr(self, "_start"):
            self.model.optimizer.learning_rate = self._start


class ResetAdagrad(keras.callbacks.Callback):
    """Empties a `RowwiseAdagrad`'s accumulators every few epochs."""

    def __init__(self, every: int) -> None:
        super().__init__()
        self.every = every

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if epoch and epoch % self.every == 0 and self.model.optimizer.built:
            self.model.optimizer.reset_accumulators()
