"""What `fit` decides for itself: the validation data, the epochs and the callbacks."""

import math
from collections.abc import Sequence
from typing import Any

import keras

from mvcnn_tf.datasets.examples import Examples, as_examples
from mvcnn_tf.errors import InputError
from mvcnn_tf.training.callbacks import KeepBestEpoch, LinearDecay, ResetAdagrad
from mvcnn_tf.training.recipe import Recipe

_MOST_EPOCHS_ON_SMALL_DATA = 25
_SMALLEST_BATCH = 4
_RATE_CALLBACKS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


def labelled_examples(*arguments: Any, **options: Any) -> Examples:
    """`as_examples`, for the methods that need labels."""
    examples = as_examples(*arguments, **options)
    if not examples.labelled:
        raise InputError("The texts have no labels. Pass labels, or a dataset of (text, label).")
    return examples


def validation_examples(data: Any, **options: Any) -> Examples:
    """`validation_data` in any of Keras's forms: a dataset, or (texts, labels[, weights])."""
    columns = data if isinstance(data, tuple | list) and len(data) in (2, 3) else (data,)
    return labelled_examples(*columns, **options)


def split_point(examples: int, fraction: float) -> int:
    """Where `validation_split` cuts. As in Keras, the last rows are held out."""
    point = math.floor(examples * (1 - fraction))
    if not 0 < point < examples:
        raise InputError(f"validation_split={fraction} leaves one side of {examples} texts empty.")
    return point


def automatic_batch_size(recipe: Recipe, examples: int) -> int:
    """The recipe's, or less where the most epochs would make fewer than `min_steps` updates."""
    enough = examples * _MOST_EPOCHS_ON_SMALL_DATA // max(recipe.min_steps, 1)
    return min(recipe.batch_size, max(enough, _SMALLEST_BATCH))


def automatic_epochs(recipe: Recipe, steps: int) -> int:
    needed = min(math.ceil(recipe.min_steps / steps), _MOST_EPOCHS_ON_SMALL_DATA)
    return max(recipe.max_epochs, needed)


def best_epoch_keeper(recipe: Recipe, steps: int, first: int, end: int) -> KeepBestEpoch:
    """On small data, early epochs are too few updates to be anything but lucky."""
    unsettled = min(recipe.min_steps // steps, end - first) // 4
    return KeepBestEpoch(max(recipe.patience, unsettled), first + unsettled)


def rate_callbacks(
    recipe: Recipe, given: Sequence[keras.callbacks.Callback]
) -> list[keras.callbacks.Callback]:
    """The recipe's changes to its own optimizer. Decay gives way to the user's own schedule."""
    decays = recipe.decay and not any(isinstance(callback, _RATE_CALLBACKS) for callback in given)
    callbacks: list[keras.callbacks.Callback] = [LinearDecay()] if decays else []
    if recipe.reset_every and recipe.optimizer == "adagrad":
        callbacks.append(ResetAdagrad(recipe.reset_every))
    return callbacks
