"""Turns unlabelled texts into training data, with or without a teacher."""

import dataclasses
import logging
import math
import sys

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.targets import as_matrix
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.training.data import FitArguments, FitData, LabelledData, Rules, with_targets
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.teaching.fine_tuning import Labelled
from mvcnn_tf.training.teaching.labelling import Lesson, make_lesson
from mvcnn_tf.training.teaching.material import Material, gather
from mvcnn_tf.training.teaching.sentence_encoder import (
    SentenceEncoder,
    check_teacher,
    chosen_encoder,
)
from mvcnn_tf.training.teaching.views import own_views
from mvcnn_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)

_MOST_TEXTS_TO_CALIBRATE_ON = 2000
_MOST_UNLABELLED_IN_A_FOLD = 10_000
_FEWEST_STEPS, _STEPS_FOR_A_CLASS = 250, 10
# Tuning takes minutes, so with fewer labels, in all or for a class, the teacher stays frozen.
_FEWEST_LABELS_TO_TUNE, _FEWEST_OF_A_CLASS_TO_TUNE = 400, 10
_MOST_EXAMPLES_TO_TUNE_ON, _MOST_EPOCHS_OF_TUNING = 20_000, 3
_COST_OF_AN_UPDATE = 5  # for one text, as a multiple of reading it


@dataclasses.dataclass(frozen=True)
class Pool:
    """All the texts that a student will train on, and its teacher if it has one.

    Attributes:
        described: The material's texts, and then its names.
        vectors: The teacher's, for those.
    """

    material: Material
    described: Tokenized
    teacher: SentenceEncoder | None
    vectors: np.ndarray | None

    @property
    def texts(self) -> Tokenized:
        return self.described[: -len(self.material.names)]

    def thinned(self, most: int) -> "Pool":
        """Returns it with no more unlabelled texts than that. It must have no variants."""
        material, every = self.material, -(-len(self.material.unlabelled) // most)
        first, real = len(material.labelled), material.real
        rows = np.r_[:first, first:real:every, real : len(self.described)]
        fewer = dataclasses.replace(material, unlabelled=material.unlabelled[::every])
        vectors = None if self.vectors is None else self.vectors[rows]
        return Pool(fewer, self.described[rows], self.teacher, vectors)


def gather_pool(
    network: Network, labelled: LabelledData, given: FitArguments, rules: Rules, names: list[str]
) -> Pool | None:
    """Returns None if there is nothing to teach with. The network does not change."""
    check_teacher(given.teacher)
    material = gather(labelled, given, rules, names)
    if material.has_only_names and not material.unlabelled:
        raise InputError("With only the classes' names, there have to be unlabelled texts.")
    if obstacle := _obstacle(material):
        logger.warning("%s, so the model learns from the labelled texts alone.", obstacle)
        return None
    verbose, teacher, vectors = bool(given.verbose), None, None
    described = [*material.texts, *names]
    _say(_account(material), verbose)
    if given.teacher is not None:
        name, choice = chosen_encoder(given.teacher, [*material.labelled, *material.unlabelled])
        _say(choice, verbose)
        teacher = SentenceEncoder(name, verbose)
        if verbose and (examples := _to_tune_on(material)):
            _say(_wait(teacher, material, examples, labelled.folds), verbose)
        vectors = teacher.encode(described)
    return Pool(material, tokenize(as_examples(described), network.tokenizer), teacher, vectors)


class GuessedData:
    """A label for each text of a pool. The network has to know the pool's words already."""

    def __init__(self, trainer: Trainer, pool: Pool, labelled: LabelledData, verbose: bool) -> None:
        self._pool = pool
        self._labelled = labelled
        self._loss = trainer.loss_kind
        network, knows_much = trainer.network, trainer.recipe.starts_from_probe
        tuned = _tuned_logits(pool.teacher, pool.material)
        _say("Labelling them.", verbose)
        views = own_views(network, pool.described, pool.material.real, knows_much)
        self._lesson = make_lesson(pool.material, views, pool.vectors, tuned, verbose=verbose)
        # The folds only score the method, and five times a large pool would be most of the wait.
        self._fold_pool, self._fold_views = pool, views
        if (
            labelled.folds is not None
            and len(pool.material.unlabelled) > _MOST_UNLABELLED_IN_A_FOLD
        ):
            self._fold_pool = fewer = pool.thinned(_MOST_UNLABELLED_IN_A_FOLD)
            self._fold_views = own_views(network, fewer.described, fewer.material.real, knows_much)

    def for_training(self, hidden: np.ndarray | None = None) -> FitData:
        """With `hidden`, the guesses are made again without the labelled rows that it marks."""
        if hidden is None:
            return self._examples(self._pool, self._lesson, slice(None))
        pool = self._fold_pool
        rest, usable = pool.material.hiding(hidden)
        if _obstacle(rest):
            return self._labelled.for_training(hidden)
        tuned = _tuned_logits(pool.teacher, rest)
        lesson = make_lesson(rest, self._fold_views, pool.vectors, tuned, notice=False)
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


def _to_tune_on(material: Material) -> Labelled | None:
    """Returns the labelled rows, if they are enough to fine-tune a teacher."""
    data = material.data
    rows = np.flatnonzero(data.train.weights)
    if len(rows) < max(_FEWEST_LABELS_TO_TUNE, _FEWEST_OF_A_CLASS_TO_TUNE * len(data.labels)):
        return None
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_EXAMPLES_TO_TUNE_ON]
    targets = as_matrix(data.targets[rows], len(data.labels))
    epochs = min(_MOST_EXAMPLES_TO_TUNE_ON // len(rows), _MOST_EPOCHS_OF_TUNING)
    texts, weights = [material.labelled[row] for row in rows], data.train.weights[rows]
    return Labelled(texts, targets.astype(np.float32), weights, data.labels.multi, epochs)


def _tuned_logits(teacher: SentenceEncoder | None, material: Material) -> np.ndarray | None:
    if teacher is None or (examples := _to_tune_on(material)) is None:
        return None
    return teacher.tuned_logits(examples, [*material.unlabelled, *material.variants])


def _wait(
    teacher: SentenceEncoder, material: Material, examples: Labelled, folds: np.ndarray | None
) -> str:
    tunings = 1 if folds is None else folds.max() + 2  # A fold's labels must not reach its teacher.
    updates = _COST_OF_AN_UPDATE * examples.epochs * len(examples.texts)
    readings = len(material.texts) + tunings * (updates + len(material.texts))
    minutes = math.ceil(readings * teacher.seconds_a_text(material.texts) / 60)
    return (
        f"There are enough labels to fine-tune the teacher. That takes about {minutes:,} "
        f"minute{'s' * (minutes > 1)}, the first time."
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
    kind = "class names" if material.has_only_names else "labelled"
    return (
        f"Learning from {len(material.labelled):,} {kind} and {len(material.unlabelled):,} "
        f"unlabelled texts{variants}."
    ) + "".join(f" {count:,} more {why}." for why, count in counts.items() if count)
