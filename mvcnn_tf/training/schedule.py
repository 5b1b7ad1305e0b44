"""How long a `fit` runs and in what batches, where it has not been told."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from mvcnn_tf.datasets.batches import batch_bounds
from mvcnn_tf.training.data import FitArguments, FitData, Rules
from mvcnn_tf.training.recipe import Recipe

_MOST_EPOCHS_ON_SMALL_DATA = 25
_FEW_CLASSES = 5  # With more, each class is in fewer batches, so it takes more updates to learn.
_SMALLEST_BATCH = 4
_LARGEST_BATCH = 256
_LEAST_SHARE_OF_THE_RATE, _MOST_SHARE_OF_THE_RATE = 0.25, 2.0

ROWS_FOR_THE_FULL_RATE = 1500
MANY_CLASSES = 24


@dataclass(frozen=True)
class Schedule:
    """The epochs run from `first_epoch` up to `end_epoch`, and each has `steps` batches.

    Attributes:
        is_single_pass: Whether the data is so large that one epoch is all that fits. No text is
            then seen twice, so dropout has nothing to prevent.
        most_padded_tokens: As in `Rules`.
        rate_share: The share of the recipe's rate at which the optimizer starts.
    """

    batch_size: int
    steps: int
    first_epoch: int
    end_epoch: int
    is_single_pass: bool
    most_padded_tokens: int | None
    rate_share: float = 1.0

    @property
    def epochs(self) -> int:
        return self.end_epoch - self.first_epoch


def make_schedule(recipe: Recipe, data: FitData, given: FitArguments, rules: Rules) -> Schedule:
    usual, recipe = recipe.batch_size, for_size(recipe, len(data.train), len(data.labels))
    if given.keep_best:
        usual = automatic_batch_size(recipe, len(data.train))
    batch_size = data.batch_size or usual
    lengths = np.sort(data.train.lengths) if given.shuffle else data.train.lengths
    most_tokens = rules.most_padded_tokens
    steps = given.steps_per_epoch or len(batch_bounds(lengths, batch_size, most_tokens)) - 1
    first = given.initial_epoch
    if given.epochs is not None:
        return Schedule(batch_size, steps, first, given.epochs, False, most_tokens)
    epochs = automatic_epochs(recipe, steps)
    is_single_pass = epochs == 1 < recipe.max_epochs
    return Schedule(batch_size, steps, first, first + epochs, is_single_pass, most_tokens)


def after_a_probe(schedule: Schedule, rows: int, classes: int) -> Schedule:
    """Returns it with the rate that suits a head which starts from a probe.

    Few rows would only erase what the encoder knows. Many rows of many classes have to teach it
    differences that it does not know.
    """
    most = _MOST_SHARE_OF_THE_RATE if classes > MANY_CLASSES else 1
    share = np.clip(math.sqrt(rows / ROWS_FOR_THE_FULL_RATE), _LEAST_SHARE_OF_THE_RATE, most)
    return dataclasses.replace(schedule, rate_share=float(share))


def for_size(recipe: Recipe, rows: int, classes: int) -> Recipe:
    """Returns the recipe with the steps, epochs and batches that data of this size gets."""
    size = rows * max(classes / _FEW_CLASSES, 1)
    steps = round(recipe.steps_per_root_row * math.sqrt(size)) or recipe.min_steps
    epochs = max(round(recipe.max_epochs * recipe.share_for(rows)), 1)
    # After a probe, these learn as much from half as many batches of twice the size, and sooner.
    is_large = classes > MANY_CLASSES and rows > 2 * ROWS_FOR_THE_FULL_RATE
    times = 2 if is_large and recipe.starts_from_probe else 1
    return dataclasses.replace(
        recipe,
        min_steps=min(steps, recipe.min_steps) // times,
        max_epochs=epochs,
        batch_size=recipe.batch_size * times,
    )


def automatic_batch_size(recipe: Recipe, examples: int) -> int:
    """The recipe's, unless that makes fewer updates than `min_steps` or more than `max_steps`."""
    enough = examples * _MOST_EPOCHS_ON_SMALL_DATA // max(recipe.min_steps, 1)
    size = min(recipe.batch_size, max(enough, _SMALLEST_BATCH))
    if recipe.max_steps:
        size = max(size, min(-(-examples * recipe.max_epochs // recipe.max_steps), _LARGEST_BATCH))
    return size


def automatic_epochs(recipe: Recipe, steps: int) -> int:
    needed = min(math.ceil(recipe.min_steps / steps), _MOST_EPOCHS_ON_SMALL_DATA)
    affordable = max(round(recipe.max_steps / steps), 1) if recipe.max_steps else math.inf
    return int(min(max(recipe.max_epochs, needed), affordable))
