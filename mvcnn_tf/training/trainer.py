"""What a classifier's training keeps from one call to the next."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labels import Labels
from mvcnn_tf.channels.source import Sentences
from mvcnn_tf.datasets.batches import Batch, Batches
from mvcnn_tf.datasets.examples import Examples
from mvcnn_tf.datasets.targets import extended_labels
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.training import step
from mvcnn_tf.training.compiling import Compilation
from mvcnn_tf.training.data import ClassWeight, FitData, scoring_batches, with_targets
from mvcnn_tf.training.labelled_texts import LabelledTexts
from mvcnn_tf.training.optimizers import OPTIMIZERS
from mvcnn_tf.training.random_start import RandomStart, Start
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.stepping import SingleBatchStep, SteppingModel

logger = logging.getLogger(__name__)

_TEXTS_THAT_TELL_THE_LANGUAGES = 4000


class Trainer:
    """Keeps a Keras model's optimizer, metrics and traced steps in line with its network.

    Whoever makes the network grow, or replaces a part of it, calls `refresh` afterwards.

    Attributes:
        model: Holds the network's layers, and runs Keras's loop.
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
        self.own_texts: Tokenized | None = None
        self.random_start: RandomStart | None = None
        self.settings = step.StepSettings(recipe.linear_rate, recipe.learning_rate)
        self._refreshed_for: tuple[Network, int] | None = None
        self.count_fits(fits)

    @property
    def fits(self) -> int:
        """How many times the network has been trained on labels."""
        return self._fits

    @property
    def trained_classes(self) -> int:
        """How many of the network's classes those fits have taught it."""
        return self._trained_classes

    def count_fits(self, fits: int) -> None:
        self._fits = fits
        self._trained_classes = len(self.network.labels) if fits else 0

    def snapshot(self) -> Callable[[], None]:
        """Returns a function that puts back all that training changes."""
        counts = self._fits, self._trained_classes
        variables = [
            variable
            for name, variable in self.network.named_variables().items()
            if variable.trainable or not name.startswith("embedding.")  # frozen, and large
        ]
        values = [(x, x.numpy()) for x in (*variables, *self.model.optimizer.variables)]

        def restore() -> None:
            self._fits, self._trained_classes = counts
            for variable, value in values:
                variable.assign(value)

        return restore

    # Growing

    def grow(self, texts: Tokenized, labels: Labels, languages: bool = True) -> list[str]:
        """Adds the words and labels that are new, and with `languages`, word pieces.

        Returns the words whose vectors start at random.
        """
        random_words = self.learn_words(texts.word_counts(), texts.sentences, self.recipe.max_words)
        if languages:
            sample = texts[:: len(texts) // _TEXTS_THAT_TELL_THE_LANGUAGES + 1]
            self.network.learn_pieces(sample.sentences())
        self.network.learn_labels(labels)
        return random_words

    def merge_classes(self, labels: Labels, sources: np.ndarray) -> None:
        """Takes on other labels. `sources[old, new]` marks the classes that each is made of."""
        head = self.network.head
        merged, buckets = head.merged_weights(sources, labels.multi), head.buckets
        self.network.take_labels(labels, buckets if labels else None)
        head.set_weights(merged)
        self.count_fits(self.fits)
        self.refresh()

    def learn_words(self, counts: Mapping[str, int], sentences: Sentences, limit: int) -> list[str]:
        """Does what `Network.learn_words` does, by the recipe."""
        if self.random_start is not None and self.random_start.suits(self.network, counts):
            logger.info("These texts are not English, so the word vectors start at random.")
            self._start_at_random()
        if self.random_start is not None:
            self.random_start.note_words(list(counts)[:limit])
        spread = (self.recipe.vector_range, self.recipe.match_vector_scale)
        return self.network.learn_words(counts, sentences, limit, *spread)

    def refresh(self) -> None:
        """If parts of the network were replaced, tracks the new ones and compiles again."""
        network = self.network
        if self._refreshed_for == (network, network.revision):
            return
        self._refreshed_for = (network, network.revision)
        self.model.track(network.layers, network.named_variables())
        step.set_penalties(network, self.recipe)
        self.reset_optimizer()
        if self.model.compiled:
            self.compile(self.model.optimizer)

    @contextlib.contextmanager
    def trying(self, network: Network, recipe: Recipe) -> Iterator[None]:
        """Takes another network and its recipe. A refusal inside the block undoes that."""
        own, optimizer = (self.network, self.recipe, self.random_start), self.model.optimizer
        self.network, self.recipe, self.random_start = network, recipe, None
        self.refresh()
        if self.compilation.uses_recipe:
            self.compile(OPTIMIZERS[recipe.optimizer](recipe.learning_rate))
        try:
            yield
        except InputError:
            self.network, self.recipe, self.random_start = own
            self.refresh()
            self.compile(optimizer)
            raise

    @contextlib.contextmanager
    def trying_a_random_start(self, is_needed: bool) -> Iterator[None]:
        """Takes plain tables in place of a factorised one. A refusal in the block undoes that."""
        network, reserve = self.network, self.random_start
        if reserve is None or not (is_needed and network.input_stage.projects):
            yield
            return
        embedding, optimizer = network.input_stage.embedding, self.model.optimizer
        general = Start(embedding, network.vocabulary, network.unread_channels, self.recipe)
        classes = len(network.labels)
        self._start_at_random()
        try:
            yield
        except ValueError:  # ours, or Keras's about a shape
            self._take(general)
            self.compile(optimizer)
            if len(network.labels) != classes:
                self.reset_optimizer()
            self.random_start = reserve
            raise

    def _start_at_random(self) -> None:
        """Makes the model what it would have been without its general word vectors."""
        assert self.random_start is not None
        reserve, had_state = self.random_start, self.has_optimizer_state
        self.random_start = None
        self._take(reserve.in_place_of(self.network.input_stage.embedding))
        if self.compilation.uses_recipe:  # with any change that the user has made to its rate
            settings = self.model.optimizer.get_config() | {"name": None}
            self.compile(OPTIMIZERS[self.recipe.optimizer].from_config(settings))
        self.expect_optimizer_state(had_state)

    def _take(self, start: Start) -> None:
        self.recipe, dropout = start.recipe, start.recipe.dropout_rates
        self.network.take_tables(start.embedding, start.vocabulary, start.unread_channels, dropout)
        self.refresh()

    # Steps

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

    def train_on_batch(self, examples: Examples, class_weight: ClassWeight, as_dict: bool) -> Any:
        model, network = self.model, self.network
        if model.strategy:
            raise InputError("train_on_batch does not run under a strategy. Use fit.")
        rows = tokenize(examples, network.tokenizer)
        data = with_targets(rows, extended_labels(network.labels, rows.labels), class_weight)
        optimizer_before, recipe = model.optimizer, self.recipe
        # Among many batches, some would look like another language by chance.
        self.grow(data.train, data.labels, languages=not self.fits)
        self.refresh()
        self.prepare_steps(data, step.StepSettings(recipe.linear_rate, recipe.learning_rate))
        _carry_state(optimizer_before, model.optimizer)
        self.count_fits(max(self.fits, 1))

        batch = Batches(data.train, network.word_list, data.targets, len(rows)).first()
        network.head.calibration.reset()
        if (linear := network.head.linear) is not None:  # New n-grams take their IDF from here.
            linear.weigh_new_rows(linear.count(batch[0]).numpy(), len(rows))
        return _logs_of(model, self._train_on_one, batch, as_dict)

    def test_on_batch(self, examples: Examples, as_dict: bool) -> Any:
        rows = tokenize(examples, self.network.tokenizer)
        batch = scoring_batches(self.network, rows, len(rows)).first()
        return _logs_of(self.model, self._test_on_one, batch, as_dict)

    # The optimizer

    def compile(self, optimizer: Any, compilation: Compilation | None = None) -> None:
        """With no `compilation`, it repeats the last for the present labels and threshold."""
        self.compilation = compilation or self.compilation
        arguments = self.compilation.for_keras(self.network.labels.multi, self.network.threshold)
        keras.Model.compile(self.model, optimizer, **arguments)
        self._forget_graphs()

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
        self._train_on_one = SingleBatchStep(model.train_step)
        self._test_on_one = SingleBatchStep(model.test_step)


def _logs_of(model: keras.Model, run: SingleBatchStep, batch: Batch, as_dict: bool) -> Any:
    """Runs the step, and returns its logs as Keras does: plain numbers, with the loss first."""
    model.reset_metrics()
    run(batch, model.run_eagerly)
    logs = {name: np.asarray(value).tolist() for name, value in model.get_metrics_result().items()}
    if as_dict:
        return logs
    return list(logs.values()) if len(logs) > 1 else logs["loss"]


def _carry_state(old: keras.optimizers.Optimizer, new: keras.optimizers.Optimizer) -> None:
    """Copies the state from before a network grew. That of new rows stays as it starts."""
    if new is old or len(old.variables) != len(new.variables):
        return
    for kept, larger in zip(old.variables, new.variables, strict=True):
        values = np.array(larger.numpy())
        values[tuple(map(slice, kept.shape))] = kept.numpy()
        larger.assign(values)
