"""`zoo.build`: from a name and options to a classifier."""

import dataclasses
import os
import random
from collections.abc import Iterable, Sequence
from typing import Any

from mvcnn_tf import InputError, TextClassifier, load_model
from mvcnn_tf.channels.channel import as_channels
from mvcnn_tf.channels.loading import EXTRA_WORDS, ChannelSet
from mvcnn_tf.datasets import NAMES as TASKS
from mvcnn_tf.errors import unknown_name
from mvcnn_tf.layers import MultichannelEmbedding, RowBias, WideConv2D
from mvcnn_tf.models.labels import Label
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
    kin = stored if stored is not None and stored._origin.model == name else None

    start = entry.tasks.get(task or "", entry.architecture)
    if kin is not None:
        start = replaced(start, kin._origin.architecture)
    settings = _recipe(name, recipe, entry.recipe if kin is None else kin.recipe)
    architecture, settings = apply_options(start, settings, options)
    # The stored model, if its encoder fits as well as its word vectors.
    whole = kin if channels is None and architecture == start else None

    if stored is None or channels is not None:
        arranged = architecture.arrange(as_channels([] if channels is None else channels))
        chosen = ChannelSet(arranged, architecture.dim, mutual_learning, extra_words)
        unread = chosen if chosen.pretrained else None
        embedding = empty_tables(chosen.dims, chosen.frozen)
        words: Sequence[str] = ()
    else:
        for option in architecture.CHANNEL_OPTIONS:
            if getattr(architecture, option) != getattr(start, option):
                raise InputError(f"{option} cannot change the word vectors of {weights}.")
        unread, embedding, words = None, stored.embedding, stored._vocabulary.words
    with seeded_layers(seed):
        encoder = entry.builder(embedding, architecture)
    for layer in (embedding, *encoder.layers):
        if isinstance(layer, MultichannelEmbedding | WideConv2D | RowBias):
            layer.trainable = not freeze

    inherited = () if stored is None else stored.labels
    if max_tokens is None:
        max_tokens = MAX_TOKENS if stored is None else stored.tokenizer.max_tokens
    model = TextClassifier(
        embedding,
        encoder,
        name=name,
        words=words,
        labels=inherited if labels is None else labels,
        channels=unread,
        recipe=settings,
        max_tokens=max_tokens,
        origin=Origin(name, dataclasses.asdict(architecture)),
        seed=seed,
        fits=0 if whole is None else whole._fits,
    )
    if whole is not None and labels is None:
        model.set_weights(whole.get_weights())
    elif whole is not None:
        encoder.set_weights(whole.encoder.get_weights())
    return model


def _recipe(model: str, name: str | None, otherwise: Recipe) -> Recipe:
    entry = registry.find(model)
    recipes = {None: otherwise, "default": entry.recipe, "paper": entry.paper_recipe}
    if name not in recipes:
        raise unknown_name("recipe", name, ("default", "paper"))
    if (recipe := recipes[name]) is None:
        raise InputError(f"{model} is a baseline and has no 'paper' recipe. Leave recipe out.")
    return recipe
