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
from mvcnn_runtime.labelled_texts import LabelledTexts
from mvcnn_runtime.labels import Labels
from mvcnn_tf import internals
from mvcnn_tf.channels.source import Sentences
from mvcnn_tf.datasets.batches import Batch, Batches
from mvcnn_tf.datasets.examples import Examples
from mvcnn_tf.datasets.targets import extended_labels
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.network import Network
from mvcnn_tf.training import losses, step
from mvcnn_tf.training.compiling import Compilation
from mvcnn_tf.training.data import ClassWeight, FitData, scoring_batches, with_targets
from mvcnn_tf.training.optimizers import OPTIMIZERS, carry_over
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
        loss_kind: What the compiled loss takes, and what it is for.
        descriptions: Words about some classes, by their names. They are never stored.
        random_start: What the model may take in place of its general word vectors.
    """

    compilation: Compilation

    def __init__(self, model: SteppingModel, network: Network, recipe: Recipe, fits: int) -> None:
        self.model = model
        self.network = network
        self.recipe = recipe
        self.labelled = LabelledTexts()
        self.own_texts: Tokenized | None = None
        self.descriptions: dict[str, str] = {}
        self.random_start: RandomStart | None = None
        self.settings = step.StepSettings(recipe.linear_rate, recipe.learning_rate)
        self.loss_kind = losses.LossKind()
        self._refreshed_for: tuple[Network, int] | None = None
        self._tracked: dict[str, keras.Variable] = {}
        self._traced_for: list[int] = []
        self.count_fits(fits)

    @property
    def fits(self) -> int:
        """How many times the network has been trained on labels."""
        return self._fits

    @property
    def trained_classes(self) -> int:
        """How many of the network's classes those fits have taught it."""
        return self._trained_classes

    @property
    def starts_from_probe(self) -> bool:
        """Whether the next `fit` sets the head by a regression before its first step."""
        dense = self.network.head.dense
        may_change = self.model.trainable and (dense is None or dense.trainable)
        return self.recipe.starts_from_probe and not self.fits and may_change

    @property
    def scheduling_recipe(self) -> Recipe | None:
        """The recipe, if it made the optimizer. A user's own keeps the rate that it was given."""
        return self.recipe if self.compilation.uses_recipe else None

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

    def grow_to_train(self, texts: Tokenized, labels: Labels, languages: bool = True) -> list[str]:
        """Does what `grow` does. A frozen model takes no words, which would change its answers."""
        if self.model.trainable or not self.fits:
            return self.grow(texts, labels, languages)
        self.network.learn_labels(labels)
        return []

    def merge_classes(self, labels: Labels, sources: np.ndarray) -> None:
        """Takes on other labels. `sources[old, new]` marks the classes that each is made of."""
        head = self.network.head
        merged, buckets = head.merged_weights(sources, labels.multi), head.buckets
        self.network.take_labels(labels, buckets if labels else None)
        head.set_weights(merged)
        self.count_fits(self.fits)
        self.reset_optimizer()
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

    def refresh(self, goes_on: bool = False) -> None:
        """If parts of the network were replaced, tracks the new ones and compiles again.

        A user's optimizer goes on from its state. The recipe's does so only with `goes_on`.
        """
        network = self.network
        if self._refreshed_for == (network, network.revision):
            return
        self._refreshed_for = (network, network.revision)
        before, self._tracked = self._tracked, network.named_variables()
        self.model.track(network.layers, self._tracked)
        step.set_penalties(network, self.recipe)
        if self.has_optimizer_state and (goes_on or not self.compilation.uses_recipe):
            self._carry_optimizer_over(before)
        else:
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
            self.settings, self.model.has_small_steps = settings, settings.is_small
            self._forget_graphs()
        self.build_optimizer()
        classes = len(data.labels)
        example = self.loss_kind.targets(tf.constant(data.targets[:1]), classes)
        self.model.build_step_state(example, classes)

    def train_step(self, batch: Batch) -> step.Logs:
        return step.train_step(self.model, self.network, self.loss_kind, self.settings, batch)

    def test_step(self, batch: Batch) -> step.Logs:
        return step.test_step(self.model, self.network, self.loss_kind, batch)

    def train_on_batch(self, examples: Examples, class_weight: ClassWeight, as_dict: bool) -> Any:
        model, network = self.model, self.network
        if model.strategy:
            raise InputError("train_on_batch does not run under a strategy. Use fit.")
        rows = tokenize(examples, network.tokenizer)
        self.loss_kind.check_labels(rows.labels)
        data = with_targets(rows, extended_labels(network.labels, rows.labels), class_weight)
        recipe = self.recipe
        # Among many batches, some would look like another language by chance.
        self.grow_to_train(data.train, data.labels, languages=not self.fits)
        self.refresh(goes_on=True)
        self.prepare_steps(data, step.StepSettings(recipe.linear_rate, recipe.learning_rate))
        self.count_fits(max(self.fits, 1))

        batch = Batches(data.train, network.word_list, data.targets, len(rows)).first()
        if network.head.calibration.trainable:
            network.head.calibration.reset()
        if (linear := network.head.linear) is not None:  # New n-grams take their IDF from here.
            linear.weigh_new_rows(linear.count(batch[0]).numpy(), len(rows))
        return _logs_of(model, self._train_on_one, batch, as_dict)

    def test_on_batch(self, examples: Examples, as_dict: bool) -> Any:
        rows = tokenize(examples, self.network.tokenizer)
        self.loss_kind.check_labels(rows.labels)
        batch = scoring_batches(self.network, rows, len(rows)).first()
        return _logs_of(self.model, self._test_on_one, batch, as_dict)

    # The optimizer

    def compile(self, optimizer: Any, compilation: Compilation | None = None) -> None:
        """With no `compilation`, it repeats the last for the present labels and threshold."""
        self.compilation = compilation or self.compilation
        arguments = self.compilation.for_keras(self.network.labels, self.network.threshold)
        self.loss_kind = losses.kind_of(arguments["loss"], len(self.network.labels))
        keras.Model.compile(self.model, optimizer, **arguments)
        self._forget_graphs()

    @property
    def has_optimizer_state(self) -> bool:
        model = self.model
        return model.compiled and model.optimizer is not None and model.optimizer.built

    def build_optimizer(self) -> None:
        """Builds it for the weights that train now. Layers may have been frozen or unfrozen."""
        optimizer, weights = self.model.optimizer, self.model.trainable_weights
        if not optimizer.built:
            optimizer.build(weights)
        elif not internals.is_built_for(optimizer, weights):
            self._carry_optimizer_over({})
        learning = [id(x) for x in (*weights, *self.network.layers) if x.trainable]
        if learning != self._traced_for:
            self._traced_for = learning
            self._forget_graphs()

    def reset_recipe_optimizer(self) -> None:
        """For when the weights have changed without it. A user's optimizer goes on, as in Keras."""
        if self.compilation.uses_recipe:
            self.reset_optimizer()

    def _carry_optimizer_over(self, replaced: dict[str, keras.Variable]) -> None:
        names = {id(x): name for name, x in (*replaced.items(), *self._tracked.items())}
        carry_over(self.model.optimizer, self.model.trainable_weights, names)
        self._forget_graphs()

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
            "metrics": keras.saving.serialize_keras_object(self.compilation.metrics),
            "weighted_metrics": keras.saving.serialize_keras_object(
                self.compilation.weighted_metrics
            ),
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
