"""The first part of a `fit`: from what it was given to checked, tokenized examples."""

import dataclasses
import logging
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels, label_name
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import labelled_examples, to_python, validation_examples
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.datasets.targets import as_targets, example_weights, extended_labels, has_target
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.training.recipe import Recipe

logger = logging.getLogger(__name__)

_ENOUGH_TO_TELL_IDS = 20
_SCORING_BATCH = 200

ClassWeight = Mapping[Any, float] | str | None


@dataclass(frozen=True)
class FitArguments:
    """Those of `TextClassifier.fit`."""

    x: Any
    y: Any
    sample_weight: Any
    class_weight: ClassWeight
    batch_size: int | None
    epochs: int | None
    initial_epoch: int
    steps_per_epoch: int | None
    shuffle: bool
    validation_data: Any
    validation_split: float
    validation_steps: int | None
    validation_batch_size: int | None
    validation_freq: int | list[int]
    keep_best: bool
    checkpoint: str | os.PathLike[str] | None
    callbacks: Sequence[keras.callbacks.Callback]
    verbose: int | str
    folds: int | None = None


@dataclass(frozen=True)
class FitData:
    """`labels` are the network's and then any new ones. `batch_size` is None if none was given."""

    train: Tokenized
    targets: np.ndarray
    validation: Tokenized | None
    labels: Labels
    batch_size: int | None


def read_fit_data(network: Network, recipe: Recipe, given: FitArguments) -> FitData:
    """Whatever has to be refused is refused here, before the network changes."""
    if given.folds is not None and (given.validation_data is not None or given.validation_split):
        raise InputError("folds takes the place of validation data. Give one or the other.")
    size = given.batch_size or recipe.batch_size
    limit = given.steps_per_epoch and given.steps_per_epoch * (given.epochs or recipe.max_epochs)
    examples = labelled_examples(given.x, given.y, given.sample_weight, steps=limit, step_size=size)
    batch_size = given.batch_size or examples.batch_size
    train = tokenize(examples, network.tokenizer)
    labels = extended_labels(network.labels, train.labels)
    _check_classes(train, network.labels, labels)
    _notice_cut_texts(train, network.tokenizer.max_tokens)

    validation, size = None, given.validation_batch_size or batch_size or size
    if given.validation_data is not None:
        steps = given.validation_steps
        others = validation_examples(given.validation_data, steps=steps, step_size=size)
        validation = tokenize(others, network.tokenizer)
        size = given.validation_batch_size or others.batch_size or size
    elif given.validation_split:
        point = _split_point(len(train), given.validation_split)
        train, validation = train[:point], train[point:]
    elif given.keep_best and given.folds is None and (held := held_out(examples)).any():
        train, validation = train[~held], train[held]

    if validation is not None:
        validation = validation[: given.validation_steps and given.validation_steps * size]
        validation = _with_known_labels(validation, labels)
    return with_targets(train, labels, given.class_weight, validation, batch_size)


def with_targets(
    train: Tokenized,
    labels: Labels,
    class_weight: ClassWeight,
    validation: Tokenized | None = None,
    batch_size: int | None = None,
) -> FitData:
    targets = as_targets(labels, train.labels)
    if class_weight:
        weights = train.weights * example_weights(labels, class_weight, targets)
        train = dataclasses.replace(train, weights=weights)
    return FitData(train, targets, validation, labels, batch_size)


def scoring_batches(network: Network, examples: Tokenized, size: int | None = None) -> Batches:
    targets = as_targets(network.labels, examples.labels)
    return Batches(examples, network.word_list, targets, size or _SCORING_BATCH)


def _with_known_labels(validation: Tokenized, labels: Labels) -> Tokenized:
    """No epoch can get the other rows right, so they cannot help to choose one."""
    known = has_target(labels, validation.labels)
    if known.any() and not known.all():
        unseen = sorted(set(to_python(validation.labels[~known])))[:20]
        logger.warning(
            "%d validation texts have labels that no training text has, such as %s. They play no "
            "part in training.",
            (~known).sum(),
            unseen,
        )
        validation = validation[known]
    as_targets(labels, validation.labels)  # names the mistake if the rest do not fit
    return validation


def _check_classes(train: Tokenized, before: Labels, after: Labels) -> None:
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


def _notice_cut_texts(train: Tokenized, max_tokens: int) -> None:
    if cut := int((train.lengths >= max_tokens).sum()):
        logger.warning(
            "%d texts reach the limit of %d tokens, and are cut there. max_tokens raises it.",
            cut,
            max_tokens,
        )


def _split_point(examples: int, fraction: float) -> int:
    """Where `validation_split` cuts. As in Keras, the last rows are held out."""
    point = math.floor(examples * (1 - fraction))
    if not 0 < point < examples:
        raise InputError(f"validation_split={fraction} leaves one side of {examples} texts empty.")
    return point
