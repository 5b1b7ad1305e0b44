"""What `fit` decides for itself: the validation data, the epochs and the callbacks."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import Examples, as_examples, to_python
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.models.labels import Labels, label_name
from mvcnn_tf.training.callbacks import KeepBestEpoch, LinearDecay, ResetAdagrad
from mvcnn_tf.training.recipe import Recipe

if TYPE_CHECKING:
    from mvcnn_tf.models.network import TextNetwork

logger = logging.getLogger(__name__)

_MOST_EPOCHS_ON_SMALL_DATA = 25
_SMALLEST_BATCH = 4
_LARGEST_BATCH = 256
_ENOUGH_TO_TELL_IDS = 20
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


def with_known_labels(validation: Tokenized, labels: Labels) -> Tokenized:
    """No epoch can get the other rows right, so they cannot help to choose one."""
    known = labels.known(validation.labels)
    if known.all() or not known.any():  # with none, `Labels.targets` names the mistake
        return validation
    unseen = sorted(set(to_python(validation.labels[~known])))[:20]
    logger.warning(
        "%d validation texts have labels that no training text has, such as %s. They play no part "
        "in training.",
        (~known).sum(),
        unseen,
    )
    return validation[known]


def check_classes(train: Tokenized, before: Labels, after: Labels) -> None:
    """Refuses labels that are really ids, and tells of new classes with a single example."""
    if after.multi or train.labels.ndim > 1:
        return
    counts = Counter(map(label_name, to_python(train.labels)))
    lone = sorted(name for name in counts.keys() - set(before.names) if counts[name] == 1)
    if len(train) >= _ENOUGH_TO_TELL_IDS and len(lone) > 0.8 * len(train):
        raise InputError(
            f"{len(lone):,} of the {len(train):,} texts have a label that no other has, such as "
            f"{lone[0]!r:.40}, so the labels look like ids. Choose another label column "
            "(--label-column), or if they are right, give them to zoo.build as labels."
        )
    if lone:
        logger.warning(
            "%d classes have only one example, too few to learn: %s.", len(lone), lone[:10]
        )


def notice_cut_texts(train: Tokenized, max_tokens: int) -> None:
    if cut := int((train.lengths >= max_tokens).sum()):
        logger.warning(
            "%d texts reach the limit of %d tokens, and are cut there. max_tokens raises it.",
            cut,
            max_tokens,
        )


def split_point(examples: int, fraction: float) -> int:
    """Where `validation_split` cuts. As in Keras, the last rows are held out."""
    point = math.floor(examples * (1 - fraction))
    if not 0 < point < examples:
        raise InputError(f"validation_split={fraction} leaves one side of {examples} texts empty.")
    return point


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


def best_epoch_keeper(
    model: "TextNetwork", steps: int, first: int, end: int, validation: Tokenized | None
) -> KeepBestEpoch:
    """On small data, early epochs are too few updates to be anything but lucky.

    A model with a linear path seldom overfits, and settles as its rate falls, so an early peak is
    mostly luck too.
    """
    recipe = model.recipe
    unsettled = min(recipe.min_steps // steps, end - first) // 4
    patience = max(recipe.patience, unsettled)
    texts = len(validation) if validation is not None and model._linear is not None else None
    variables = model._learned_variables()
    return KeepBestEpoch(variables, patience, first + unsettled, model.multi_label, texts)


def rate_callbacks(
    recipe: Recipe, given: Sequence[keras.callbacks.Callback]
) -> list[keras.callbacks.Callback]:
    """The recipe's changes to its own optimizer. Decay gives way to the user's own schedule."""
    decays = recipe.decay and not any(isinstance(callback, _RATE_CALLBACKS) for callback in given)
    callbacks: list[keras.callbacks.Callback] = [LinearDecay()] if decays else []
    if recipe.reset_every and recipe.optimizer == "adagrad":
        callbacks.append(ResetAdagrad(recipe.reset_every))
    return callbacks


def fingerprint(settings: object, *parts: Tokenized | None) -> str:
    """Stands for the data and the settings of a run."""
    digest = hashlib.sha256(repr(settings).encode())
    for part in filter(None, parts):
        digest.update(repr((part.words, part.labels.tolist())).encode())
        for column in (part.tokens, part.starts, part.lengths, part.weights):
            digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()
