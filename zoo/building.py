"""`zoo.build`: from a name and options to a classifier."""

import dataclasses
import os
import random
from collections.abc import Iterable, Sequence
from typing import Any

import keras

from mvcnn_tf import InputError, TextClassifier, load_model
from mvcnn_tf.channels.channel import as_channels
from mvcnn_tf.channels.loading import EXTRA_WORDS, ChannelSet
from mvcnn_tf.datasets import NAMES as TASKS
from mvcnn_tf.errors import unknown_name
from mvcnn_tf.layers import RowBias, WideConv2D
from mvcnn_tf.models.labels import Label, Labels
from mvcnn_tf.models.network import Origin, empty_tables
from mvcnn_tf.text.tokenizer import MAX_TOKENS
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.seeding import seeded_layers
from zoo import registry
from zoo.options import apply_options, replaced


def build(
    name: str,
    *,
    weights: str | os.PathLike[str] | None = "default",
    labels: Iterable[Label] | None = None,
    channels: Sequence[Any] | None = None,
    task: str | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    freeze: bool = False,
    mutual_learning: bool = True,
    extra_words: int = EXTRA_WORDS,
    max_tokens: int | None = None,
    **options: Any,
) -> TextClassifier:
    """A compiled Keras model that takes raw strings.

    Args:
        name: One of `list_models()`.
        weights: A `.keras` file, or a folder from `mvcnn train` or `mvcnn pretrain`, to start
            from. None is nothing pretrained but `channels`, and so is the default while a model
            has no shipped weights. Options that change the stored architecture keep its word
            vectors and start the encoder afresh.
        labels: The classes, in column order. By default `fit` learns them.
        channels: Sources of word vectors, or `Channel`s; none, or `[]`, is random vectors.
            They replace the word vectors and the encoder of `weights`.
        task: A data set's name, for the configuration that the paper used on it.
        recipe: "paper" for the published training settings.
        seed: The same seed and data give the same weights.
        freeze: Whether training leaves the word vectors and convolutions as they are.
        mutual_learning: Whether a channel's missing words are predicted from the other channels.
        extra_words: How many of the channels' most frequent words are kept beside the training
            text's, to be known at prediction time.
        max_tokens: A text is cut to this many tokens; 512 by default.
        **options: Fields of the model's architecture (`filter_sizes`, `k_top`, ...) or of its
            `Recipe` (`learning_rate`, `dropout`, ...).
    """
    entry = registry.find(name)
    if task is not None and task not in TASKS:
        raise unknown_name("task", task, TASKS)
    if seed is not None and seed < 0:
        raise InputError(f"seed must not be negative, got {seed}.")
    seed = random.randrange(2**31) if seed is None else int(seed)
    stored = None if weights in (None, "default") else load_model(str(weights))

    architecture, settings = entry.tasks.get(task or "", entry.architecture), entry.recipe
    same_family = stored is not None and stored._origin.model == name
    if stored is not None and same_family:
        architecture = replaced(entry.architecture, stored._origin.architecture)
        settings = stored.recipe
    architecture, settings = apply_options(architecture, _recipe(name, recipe, settings), options)
    keeps_encoder = stored is not None and same_family and channels is None
    if stored is not None and keeps_encoder:
        keeps_encoder = architecture == replaced(architecture, stored._origin.architecture)

    if stored is not None and channels is None:
        unread, embedding, words = None, stored.embedding, stored._vocabulary.words
        if "dim" in options and not keeps_encoder and set(embedding.dims) != {options["dim"]}:
            raise InputError(f"dim cannot change the word vectors of {weights}. Leave one out.")
    else:
        arranged = architecture.arrange(as_channels([] if channels is None else channels))
        chosen = ChannelSet(arranged, architecture.dim, mutual_learning, extra_words)
        unread = chosen if chosen.pretrained else None
        embedding, words = empty_tables(chosen.dims, chosen.frozen), ()
    with seeded_layers(seed):
        encoder = entry.builder(embedding, architecture)
    if stored is not None and keeps_encoder:
        encoder.set_weights(stored.encoder.get_weights())
    _set_frozen([embedding, *_convolutions(encoder)], freeze)

    keeps_labels = stored is not None and labels is None
    model = TextClassifier(
        embedding,
        encoder,
        name=name,
        words=words,
        labels=stored.labels
        if stored is not None and keeps_labels
        else Labels(labels or ()).values,
        channels=unread,
        recipe=settings,
        max_tokens=max_tokens or (stored.tokenizer.max_tokens if stored else MAX_TOKENS),
        origin=Origin(name, dataclasses.asdict(architecture)),
        seed=seed,
        fits=stored._fits if stored is not None and keeps_encoder else 0,
    )
    if stored is not None and keeps_encoder and keeps_labels:
        model.set_weights(stored.get_weights())
    return model


def _recipe(model: str, name: str | None, otherwise: Recipe) -> Recipe:
    entry = registry.find(model)
    recipes = {None: otherwise, "default": entry.recipe, "paper": entry.paper_recipe}
    if name not in recipes:
        raise unknown_name("recipe", name, ("default", "paper"))
    if (recipe := recipes[name]) is None:
        raise InputError(f"{model} is a baseline and has no 'paper' recipe. Leave recipe out.")
    return recipe


def _convolutions(encoder: keras.Model) -> list[keras.layers.Layer]:
    return [layer for layer in encoder.layers if isinstance(layer, WideConv2D | RowBias)]


def _set_frozen(layers: Iterable[keras.layers.Layer], frozen: bool) -> None:
    for layer in layers:
        if layer.trainable == frozen:
            layer.trainable = not frozen
