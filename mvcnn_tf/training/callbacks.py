"""The callbacks behind `fit`'s defaults: the best epoch, the learning rate and the progress bar."""

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from mvcnn_tf.network import Network
from mvcnn_tf.training.data import FitData
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.schedule import Schedule, for_size

Logs = dict[str, Any] | None
Callbacks = Sequence[keras.callbacks.Callback]

_RATE_CALLBACKS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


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
                copy.assign(variable.value)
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

    The rate stays a plain float, as `LearningRateScheduler` and its like need it to be. It starts
    at `share` of the optimizer's.
    """

    _CHANGES_AN_EPOCH = 20

    def __init__(self, share: float = 1.0) -> None:
        super().__init__()
        self._share = share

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
            self.model.optimizer.learning_rate = self._start * self._share * (1 - progress)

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


class ProgressBar(keras.callbacks.Callback):
    """One bar over the steps of all the epochs, and of all the folds, that it is given to."""

    def __init__(self, description: str, epochs: int, shown: bool) -> None:
        super().__init__()
        self.bar = tqdm(
            desc=description,
            total=epochs,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=0.1 if sys.stderr.isatty() else 10,
            disable=not shown,
        )
        self._epochs_done = 0

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        done = self._epochs_done + min((batch + 1) / self.params["steps"], 1)
        self.bar.update(max(min(done, self.bar.total) - self.bar.n, 0))

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._epochs_done += 1
        if logs and "val_accuracy" in logs:
            self.bar.set_postfix_str(f"val_accuracy={logs['val_accuracy']:.3f}", refresh=False)


def decays(recipe: Recipe | None, users: Callbacks) -> bool:
    """Returns whether the recipe sets its optimizer's rate. A user's schedule replaces that."""
    return bool(recipe and recipe.decay) and not any(isinstance(c, _RATE_CALLBACKS) for c in users)


@contextlib.contextmanager
def rate_callbacks(
    recipe: Recipe | None, users: Callbacks, share: float = 1.0
) -> Iterator[Callbacks]:
    """Yields the recipe's changes to its own optimizer."""
    decay = LinearDecay(share)
    callbacks: list[keras.callbacks.Callback] = []
    if decays(recipe, users):
        callbacks.append(decay)
    if recipe and recipe.reset_every and recipe.optimizer == "adagrad":
        callbacks.append(ResetAdagrad(recipe.reset_every))
    try:
        yield callbacks
    finally:
        decay.restore()


def best_epoch_keeper(
    network: Network, recipe: Recipe, data: FitData, schedule: Schedule
) -> KeepBestEpoch:
    """On small data, early epochs are too few updates to be anything but lucky.

    A model with a linear path seldom overfits, and settles as its rate falls, so an early peak is
    mostly luck too.
    """
    min_steps = for_size(recipe, len(data.train), len(data.labels)).min_steps
    unsettled = min(min_steps // schedule.steps, schedule.epochs) // 4
    prefers_later = data.validation is not None and network.head.linear is not None
    return KeepBestEpoch(
        list(network.learned_variables().values()),
        patience=max(recipe.patience, unsettled),
        first_epoch=schedule.first_epoch + unsettled,
        by_loss=network.labels.multi,
        texts=len(data.validation or ()) if prefers_later else None,
    )
