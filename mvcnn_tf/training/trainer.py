"""What a classifier's training keeps from one call to the next."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.channels.source import Sentences
from mvcnn_tf.datasets.batches import Batch
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.training import step
from mvcnn_tf.training.compiling import Compilation
from mvcnn_tf.training.fit_data import FitData
from mvcnn_tf.training.labelled_texts import LabelledTexts
from mvcnn_tf.training.optimizers import OPTIMIZERS
from mvcnn_tf.training.penalties import set_penalties
from mvcnn_tf.training.random_start import RandomStart, Start
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.stepping import SingleBatchStep, SteppingModel

logger = logging.getLogger(__name__)

_TEXTS_THAT_TELL_THE_LANGUAGES = 4000


class Trainer:
    """Keeps a Keras model's optimizer, metrics and traced steps in line with its network.

    Attributes:
        model: Holds the network's layers, and runs Keras's loop.
        fits: How many times the network has been trained on labels.
        trained_classes: How many of its classes that has taught it.
        kept_epoch: The one that the last `fit` restored, counted from 0, if it chose one.
        labelled: The texts whose labels a `fit` has been given.
        own_texts: A sample of the last `fit`'s texts, for `tune_threshold`. It is never stored.
        settings: What the last `fit` decided about its steps.
        compilation: The arguments of the last `compile`.
        random_start: What the model may take in place of its general word vectors.
    """

    compilation: Compilation

    def __init__(self, model: SteppingModel, network: Network, recipe: Recipe, fits: int) -> None:
        self.model = model
        self.network = network
        self.recipe = recipe
        self.labelled = LabelledTexts()
        self.kept_epoch: int | None = None
        self.own_texts: Tokenized | None = None
        self.random_start: RandomStart | None = None
        self.settings = step.StepSettings(recipe.linear_rate, recipe.learning_rate)
        self.set_fits(fits)

    def set_fits(self, fits: int) -> None:
        self.fits = fits
        self.trained_classes = len(self.network.labels) if fits else 0

    def compile(self, optimizer: Any, compilation: Compilation | None = None) -> None:
        """With no `compilation`, as before but for the labels and the threshold as they are now."""
        self.compilation = compilation or self.compilation
        arguments = self.compilation.for_keras(self.network.labels.multi, self.network.threshold)
        keras.Model.compile(self.model, optimizer, **arguments)
        self._forget_graphs()

    def follow_network(self) -> None:
        """Once some of its layers have been replaced."""
        set_penalties(self.network, self.recipe)
        self.reset_optimizer()
        if self.model.compiled:
            self.compile(self.model.optimizer)

    @contextlib.contextmanager
    def unfactorised_if(self, is_needed: bool) -> Iterator[None]:
        """Takes the random start, for a file with no factorised table. A refusal undoes that."""
        network, reserve = self.network, self.random_start
        if reserve is None or not (is_needed and network.input_stage.projects):
            yield
            return
        embedding, optimizer = network.input_stage.embedding, self.model.optimizer
        general = Start(embedding, network.vocabulary, network.unread_channels, self.recipe)
        classes = len(network.labels)
        self.start_at_random()
        try:
            yield
        except ValueError:  # ours, or Keras's about a shape
            self._take(general)
            self.compile(optimizer)
            if len(network.labels) != classes:
                self.reset_optimizer()
            self.random_start = reserve
            raise

    def start_at_random(self) -> None:
        """The model becomes what it would have been without its general word vectors, if it can."""
        if (reserve := self.random_start) is None:
            return
        self.random_start, had_state = None, self.has_optimizer_state
        self._take(reserve.in_place_of(self.network.input_stage.embedding))
        if self.compilation.uses_recipe:  # with any change that the user has made to its rate
            settings = self.model.optimizer.get_config() | {"name": None}
            self.compile(OPTIMIZERS[self.recipe.optimizer].from_config(settings))
        self.expect_optimizer_state(had_state)

    def _take(self, start: Start) -> None:
        self.recipe, dropout = start.recipe, start.recipe.dropout_rates
        self.network.take_tables(start.embedding, start.vocabulary, start.unread_channels, dropout)

    def learn_words(self, counts: Mapping[str, int], sentences: Sentences, limit: int) -> list[str]:
        """As `Network.learn_words`, by the recipe."""
        if self.random_start is not None and self.random_start.suits(self.network, counts):
            logger.info("These texts are not English, so the word vectors start at random.")
            self.start_at_random()
        if self.random_start is not None:
            self.random_start.note_words(list(counts)[:limit])
        spread = (self.recipe.vector_range, self.recipe.match_vector_scale)
        return self.network.learn_words(counts, sentences, limit, *spread)

    def learn_words_and_labels(self, data: FitData, languages: bool = True) -> list[str]:
        """And with `languages`, word pieces. Returns the words whose vectors start at random."""
        counts = data.train.word_counts()
        self.network.abstention = None  # It was tuned for weights that are about to change.
        random_words = self.learn_words(counts, data.train.sentences, self.recipe.max_words)
        if languages:
            sample = data.train[:: len(data.train) // _TEXTS_THAT_TELL_THE_LANGUAGES + 1]
            self.network.learn_pieces(sample.sentences())
        self.network.learn_labels(data.labels)
        return random_words

    def prepare_steps(self, data: FitData, settings: step.StepSettings) -> None:
        if settings != self.settings:
            self.settings = settings
            self._forget_graphs()
        classes = len(data.labels)
        example = step.for_loss(self.model.loss, tf.constant(data.targets[:1]), classes)
        self.model.build_step_state(example, classes)

    def train_step(self, batch: Batch) -> step.Logs:
        return step.train_step(self.model, self.network, self.settings, batch)

    def test_step(self, batch: Batch) -> step.Logs:
        return step.test_step(self.model, self.network, batch)

    @property
    def has_optimizer_state(self) -> bool:
        model = self.model
        return model.compiled and model.optimizer is not None and model.optimizer.built

    def reset_optimizer(self) -> None:
        if self.has_optimizer_state:
            optimizer = self.model.optimizer
            self.model.optimizer = type(optimizer).from_config(optimizer.get_config())
        self._forget_graphs()

    def expect_optimizer_state(self, is_stored: bool) -> None:
        """Keras loads an optimizer's state only into variables that match it."""
        if not is_stored and self.has_optimizer_state:
            self.reset_optimizer()
        elif is_stored and self.model.optimizer is not None and not self.has_optimizer_state:
            self.model.optimizer.build(self.model.trainable_variables)

    def compile_config(self) -> dict[str, Any]:
        return {
            **keras.Model.get_compile_config(self.model),
            "optimizer": keras.saving.serialize_keras_object(self.model.optimizer),
            "jit_compile": self.compilation.jit_compile,
            "recipe_optimizer": self.compilation.uses_recipe,
            "optimizer_built": self.has_optimizer_state,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        uses_recipe, is_built = arguments.pop("recipe_optimizer"), arguments.pop("optimizer_built")
        self.model.compile(**arguments)
        self.compilation = dataclasses.replace(self.compilation, uses_recipe=uses_recipe)
        self.expect_optimizer_state(is_built)

    def _forget_graphs(self) -> None:
        model = self.model
        model.train_function = model.test_function = model.predict_function = None
        self.train_on_one = SingleBatchStep(model.train_step)
        self.test_on_one = SingleBatchStep(model.test_step)
