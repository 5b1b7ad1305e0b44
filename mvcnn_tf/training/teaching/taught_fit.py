"""A `fit` that also learns from unlabelled text, with or without a teacher."""

import dataclasses
import logging
import sys
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.training import fitting, out_of_fold, step
from mvcnn_tf.training.calibration import calibrate
from mvcnn_tf.training.fit_data import FitArguments, FitData, with_targets
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.schedule import make_schedule
from mvcnn_tf.training.teaching.choosing import check_teacher, chosen_encoder
from mvcnn_tf.training.teaching.labelling import Lesson, make_lesson
from mvcnn_tf.training.teaching.material import Material, gather
from mvcnn_tf.training.teaching.own_views import own_views
from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder
from mvcnn_tf.training.trainer import Trainer

logger = logging.getLogger(__name__)

_MOST_TEXTS_TO_CALIBRATE_ON = 2000
_FEWEST_STEPS, _STEPS_FOR_A_CLASS = 250, 10


def fit(
    trainer: Trainer,
    given: FitArguments,
    origin: object,
    unlabelled: Any,
    teacher: str | None,
    exclude: Any,
) -> keras.callbacks.History:
    """The arguments are those of `TextClassifier.fit`, and `origin` that of `fitting.fit`."""
    network, verbose = trainer.network, bool(given.verbose)

    def say(message: str) -> None:
        if verbose:
            print(message, file=sys.stderr, flush=True)

    # Texts, and the teacher's vectors. The network does not change until nothing can be refused.
    check_teacher(teacher)
    material = gather(network, trainer.recipe, given, unlabelled, exclude, teacher is not None)
    gold = material.data
    with_targets(gold.train, gold.labels, given.class_weight)
    if obstacle := _obstacle(material):
        logger.warning("%s, so the model learns from the labelled texts alone.", obstacle)
        return (fitting.fit if given.folds is None else out_of_fold.fit)(trainer, given, origin)
    folds = None if given.folds is None else out_of_fold.folds_of(gold, given)
    say(_account(material))
    vectors = None
    if teacher is not None:
        name, choice = chosen_encoder(teacher, [*material.labelled, *material.unlabelled])
        say(choice)
        vectors = SentenceEncoder(name, verbose).encode(material.texts)

    # Labels for them all
    texts = tokenize(as_examples(material.texts), network.tokenizer)
    fitting.take_in(trainer, dataclasses.replace(gold, train=texts), verbose)
    say("Labelling them.")
    views = own_views(network, texts, material.real)
    lesson = make_lesson(material, views, vectors, verbose=verbose)

    def taught(lesson: Lesson, rows: np.ndarray | slice) -> FitData:
        kept = dataclasses.replace(texts, labels=lesson.targets, weights=lesson.weights)[rows]
        return with_targets(kept, gold.labels, given.class_weight, gold.validation, gold.batch_size)

    def without(hidden: np.ndarray) -> FitData:
        """Each fold has a teacher of its own, which is fitted to the other folds' labels."""
        rest, usable = material.hiding(hidden)
        if _obstacle(rest):
            return with_targets(gold.train[~hidden], gold.labels, given.class_weight)
        own_lesson = make_lesson(rest, views, vectors, notice=False)
        return _for_loss(trainer.model.loss, taught(own_lesson, usable))

    # The student
    data = taught(lesson, slice(None))
    schedule = make_schedule(_students_recipe(trainer), data, given)
    course = (trainer, given, _for_loss(trainer.model.loss, data), schedule, origin)
    if folds is not None:
        return out_of_fold.train(*course, gold, folds, without)
    trainer.labelled.add((gold.train, gold.validation))
    history = fitting.train(*course)
    if given.keep_best and gold.validation is None:
        _calibrate(trainer, data, lesson)
    return history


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


def _students_recipe(trainer: Trainer) -> Recipe:
    """The linear path learns the guesses at once, and the rest does better not to learn them all.

    So such a model takes fewer steps than it would on true labels, unless the classes are many.
    """
    network, recipe = trainer.network, trainer.recipe
    if network.head.linear is None:
        return recipe
    enough = _FEWEST_STEPS + _STEPS_FOR_A_CLASS * len(network.labels)
    return dataclasses.replace(recipe, min_steps=min(recipe.min_steps, enough))


def _for_loss(loss: Any, data: FitData) -> FitData:
    """A sparse loss cannot take probabilities."""
    if data.labels.multi or step.for_loss(loss, tf.zeros(1, tf.int32), 2).shape.rank > 1:
        return data
    return dataclasses.replace(data, targets=data.targets.argmax(1).astype(np.int32))


def _calibrate(trainer: Trainer, data: FitData, lesson: Lesson) -> None:
    """With no label to spare, the student is made as sure as the guesses deserve to be."""
    stride = len(lesson.guessed) // _MOST_TEXTS_TO_CALIBRATE_ON + 1
    checks = data.train[lesson.guessed[::stride]]
    checks = dataclasses.replace(
        checks, labels=lesson.calibrated[::stride], weights=np.ones_like(checks.weights)
    )
    calibrate(trainer.network, checks, was_trained_on=True)
    if data.labels.multi:  # whose accuracy depends on the threshold
        trainer.compile(trainer.model.optimizer)
