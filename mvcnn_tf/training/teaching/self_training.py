"""Turns unlabelled texts into training data, with or without a teacher."""

import dataclasses
import logging
import sys

import numpy as np

from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.training.data import FitArguments, FitData, LabelledData, Rules, with_targets
from mvcnn_tf.training.losses import LossKind
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.teaching.labelling import Lesson, make_lesson
from mvcnn_tf.training.teaching.material import Material, gather
from mvcnn_tf.training.teaching.sentence_encoder import (
    SentenceEncoder,
    check_teacher,
    chosen_encoder,
)
from mvcnn_tf.training.teaching.views import own_views

logger = logging.getLogger(__name__)

_MOST_TEXTS_TO_CALIBRATE_ON = 2000
_MOST_UNLABELLED_IN_A_FOLD = 10_000
_FEWEST_STEPS, _STEPS_FOR_A_CLASS = 250, 10


@dataclasses.dataclass(frozen=True)
class Pool:
    """All the texts that a student will train on, and a teacher's vectors for them if any."""

    material: Material
    texts: Tokenized
    vectors: np.ndarray | None

    def thinned(self, most: int) -> "Pool":
        """Returns it with no more unlabelled texts than that. It must have no variants."""
        material, every = self.material, -(-len(self.material.unlabelled) // most)
        first = len(material.labelled)
        rows = np.append(np.arange(first), np.arange(first, material.real, every))
        fewer = dataclasses.replace(material, unlabelled=material.unlabelled[::every])
        return Pool(fewer, self.texts[rows], None if self.vectors is None else self.vectors[rows])


def gather_pool(
    network: Network, labelled: LabelledData, given: FitArguments, rules: Rules
) -> Pool | None:
    """Returns None if there is nothing to teach with. The network does not change."""
    check_teacher(given.teacher)
    material = gather(labelled, given.unlabelled, given.exclude, given.teacher is not None, rules)
    if obstacle := _obstacle(material):
        logger.warning("%s, so the model learns from the labelled texts alone.", obstacle)
        return None
    verbose, vectors = bool(given.verbose), None
    _say(_account(material), verbose)
    if given.teacher is not None:
        name, choice = chosen_encoder(given.teacher, [*material.labelled, *material.unlabelled])
        _say(choice, verbose)
        vectors = SentenceEncoder(name, verbose).encode(material.texts)
    return Pool(material, tokenize(as_examples(material.texts), network.tokenizer), vectors)


class GuessedData:
    """A label for each text of a pool. The network has to know the pool's words already.

    `loss` decides whether the targets may be probabilities.
    """

    def __init__(
        self, network: Network, pool: Pool, labelled: LabelledData, loss: LossKind, verbose: bool
    ) -> None:
        self._pool = pool
        self._labelled = labelled
        self._loss = loss
        _say("Labelling them.", verbose)
        views = own_views(network, pool.texts, pool.material.real)
        self._lesson = make_lesson(pool.material, views, pool.vectors, verbose=verbose)
        # The folds only score the method, and five times a large pool would be most of the wait.
        self._fold_pool, self._fold_views = pool, views
        if (
            labelled.folds is not None
            and len(pool.material.unlabelled) > _MOST_UNLABELLED_IN_A_FOLD
        ):
            self._fold_pool = fewer = pool.thinned(_MOST_UNLABELLED_IN_A_FOLD)
            self._fold_views = own_views(network, fewer.texts, fewer.material.real)

    def for_training(self, hidden: np.ndarray | None = None) -> FitData:
        """With `hidden`, the guesses are made again without the labelled rows that it marks."""
        if hidden is None:
            return self._examples(self._pool, self._lesson, slice(None))
        pool = self._fold_pool
        rest, usable = pool.material.hiding(hidden)
        if _obstacle(rest):
            return self._labelled.for_training(hidden)
        lesson = make_lesson(rest, self._fold_views, pool.vectors, notice=False)
        return self._examples(pool, lesson, usable)

    def for_calibration(self) -> Tokenized:
        """Returns some unlabelled texts, with guesses that are no surer than they deserve."""
        stride = len(self._lesson.guessed) // _MOST_TEXTS_TO_CALIBRATE_ON + 1
        texts = self._pool.texts[self._lesson.guessed[::stride]]
        return dataclasses.replace(texts, labels=self._lesson.calibrated[::stride])

    def _examples(self, pool: Pool, lesson: Lesson, rows: np.ndarray | slice) -> FitData:
        own, class_weight = self._labelled.examples, self._labelled.class_weight
        texts = dataclasses.replace(pool.texts, labels=lesson.targets, weights=lesson.weights)
        data = with_targets(texts[rows], own.labels, class_weight, own.validation, own.batch_size)
        if data.labels.multi or not self._loss.is_sparse:
            return data
        # A sparse loss cannot take probabilities.
        return dataclasses.replace(data, targets=data.targets.argmax(1).astype(np.int32))


def students_recipe(network: Network, recipe: Recipe) -> Recipe:
    """The linear path learns the guesses at once, and the rest does better not to learn them all.

    So such a model takes fewer steps than it would on true labels, unless the classes are many.
    """
    if network.head.linear is None:
        return recipe
    enough = _FEWEST_STEPS + _STEPS_FOR_A_CLASS * len(network.labels)
    return dataclasses.replace(
        recipe, min_steps=min(recipe.min_steps, enough), steps_per_root_row=0
    )


def _say(message: str, verbose: bool) -> None:
    if verbose:
        print(message, file=sys.stderr, flush=True)


def _obstacle(material: Material) -> str | None:
    data = material.data
    if not material.unlabelled and not material.variants:
        return "There are no unlabelled texts to use"
    if len(np.unique(data.targets[data.train.weights > 0], axis=0)) < 2:
        return "The labelled texts all have the same label"
    return None


def _account(material: Material) -> str:
    counts = {
        "are kept out for validation or testing": material.kept_out,
        "are blank or repeat other texts": material.repeats,
    }
    variants = f", and {len(material.variants):,} variants of them" if material.variants else ""
    return (
        f"Learning from {len(material.labelled):,} labelled and {len(material.unlabelled):,} "
        f"unlabelled texts{variants}."
    ) + "".join(f" {count:,} more {why}." for why, count in counts.items() if count)
