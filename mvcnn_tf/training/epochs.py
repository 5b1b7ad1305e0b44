"""The callbacks of one `fit`: the learning rate, the best epoch and the checkpoint."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np

from mvcnn_tf.network import Network
from mvcnn_tf.training.callbacks import KeepBestEpoch, LinearDecay, ResetAdagrad
from mvcnn_tf.training.checkpoint import Checkpoint, EpochCheckpoint
from mvcnn_tf.training.fit_data import FitData
from mvcnn_tf.training.priming import dropout_states
from mvcnn_tf.training.recipe import Recipe, fingerprinted_settings
from mvcnn_tf.training.schedule import Schedule

Callbacks = Sequence[keras.callbacks.Callback]

_RATE_CALLBACKS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


@contextlib.contextmanager
def rate_callbacks(recipe: Recipe | None, users: Callbacks) -> Iterator[Callbacks]:
    """The recipe's changes to its own optimizer. Decay gives way to the user's own schedule."""
    decay = LinearDecay()
    callbacks: list[keras.callbacks.Callback] = []
    if recipe and recipe.decay and not any(isinstance(c, _RATE_CALLBACKS) for c in users):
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
    unsettled = min(recipe.min_steps // schedule.steps, schedule.epochs) // 4
    prefers_later = data.validation is not None and network.head.linear is not None
    return KeepBestEpoch(
        list(_learned_variables(network).values()),
        patience=max(recipe.patience, unsettled),
        first_epoch=schedule.first_epoch + unsettled,
        by_loss=network.labels.multi,
        texts=len(data.validation or ()) if prefers_later else None,
    )


def epoch_checkpoint(
    path: str | os.PathLike[str],
    network: Network,
    optimizer: keras.optimizers.Optimizer,
    keeper: KeepBestEpoch | None,
    data: FitData,
    settings: str,
) -> EpochCheckpoint:
    """Restores what `path` holds. The rate is left out, since it follows from the epoch."""
    state = _learned_variables(network)
    groups = {
        "dropout": dropout_states(network),
        "optimizer": [v for v in optimizer.variables if v.name != "learning_rate"],
        "best": keeper.state if keeper else [],
    }
    for group, variables in groups.items():
        state |= {f"{group}.{number}": variable for number, variable in enumerate(variables)}
    fingerprint = _fingerprint(f"{settings}{network.piece_shape or ''}", data)
    return EpochCheckpoint(Checkpoint(Path(path), state, fingerprint, network.tokenizer.version))


def described(recipe: Recipe) -> str:
    """For a checkpoint's fingerprint."""
    settings = fingerprinted_settings(recipe).items()
    return f"Recipe({', '.join(f'{name}={value!r}' for name, value in settings)})"


def _learned_variables(network: Network) -> dict[str, keras.Variable]:
    """Those that a training step changes."""
    learned = [weight for layer in network.layers for weight in layer.trainable_weights]
    if network.head.linear is not None:
        learned += network.head.linear.learned_weights
    names = {id(variable): name for name, variable in network.named_variables().items()}
    return {names[id(variable)]: variable for variable in learned}


def _fingerprint(settings: str, data: FitData) -> str:
    """Stands for the data and the settings of a run."""
    digest = hashlib.sha256(settings.encode())
    for part in filter(None, (data.train, data.validation)):
        digest.update(repr((part.words, part.labels.tolist())).encode())
        for column in (part.tokens, part.starts, part.lengths, part.weights):
            digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()
