"""`zoo.build`: from a name and options to a classifier."""

import dataclasses
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mvcnn_runtime.errors import unknown_name
from mvcnn_tf import InputError, TextClassifier, load_model
from mvcnn_tf.channels.channel import as_channels
from mvcnn_tf.channels.loading import EXTRA_WORDS, ChannelSet
from mvcnn_tf.datasets import NAMES as TASKS
from mvcnn_tf.layers import GatedContext, MultichannelEmbedding, RowBias, WideConv2D
from mvcnn_tf.models.labels import Label
from mvcnn_tf.models.network import Origin, empty_tables
from mvcnn_tf.models.word_input import Lexicon
from mvcnn_tf.text.tokenizer import MAX_TOKENS
from mvcnn_tf.training import distribution
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.seeding import seeded_layers
from zoo import registry, shipped
from zoo.options import apply_options, replaced
from zoo.registry import Architecture

_FREEZABLE = (MultichannelEmbedding, Lexicon, GatedContext, WideConv2D, RowBias)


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
        weights: Shipped weights by name (see `mvcnn list`), a `.keras` file, a folder from
            `mvcnn train` or `mvcnn pretrain`, or `hf:REPO`. The default is the model's general
            weights, if it has any, and None is nothing pretrained but `channels`. Options that
            change the stored architecture keep its word vectors and start the encoder afresh.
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
    seed = distribution.from_chief(distribution.current(), seed)
    start = entry.tasks.get(task or "", entry.architecture)
    general = weights in ("default", shipped.GENERAL)
    if general and entry.general_channels:
        weights = None
        if channels is None and "random_channels" not in options:
            channels = entry.general_channels
    if weights == "default" and (channels is not None or _reshapes_tables(start, options)):
        weights = None
    stored = _stored(name, weights)
    kin = stored if stored is not None and stored._origin.model == name else None

    built_as = start if kin is None else replaced(start, kin._origin.architecture)
    start, inherited = (start, entry.recipe) if kin is None or general else (built_as, kin.recipe)
    architecture, settings = apply_options(start, _recipe(name, recipe, inherited), options)
    # The stored model, if its encoder fits as well as its word vectors.
    whole = kin if channels is None and architecture == built_as else None
    keeps_head = whole is not None and labels is None

    if stored is None or channels is not None:
        arranged = architecture.arrange(as_channels([] if channels is None else channels))
        chosen = ChannelSet(arranged, architecture.dim, mutual_learning, extra_words)
        unread = chosen if chosen.pretrained else None
        embedding = empty_tables(chosen.dims, chosen.frozen)
        words: Sequence[str] = ()
    else:
        if option := _reshapes_tables(start, options):
            raise InputError(f"{option} cannot change the word vectors of {weights}.")
        unread, embedding, words = None, stored.embedding, stored._vocabulary.words
    with seeded_layers(seed):
        encoder = entry.builder(embedding, architecture)

    if max_tokens is None:
        max_tokens = MAX_TOKENS if stored is None else stored.tokenizer.max_tokens
    state: dict[str, Any] = {"labels": labels if labels is not None else ()}
    if stored is not None and labels is None:
        state = {"labels": stored.labels, "multi_label": stored.multi_label}
    if whole is not None and keeps_head:
        buckets = whole._linear and whole._linear.buckets
        state |= {"fits": whole._fits, "threshold": whole.threshold, "linear_buckets": buckets}
    model = TextClassifier(
        embedding,
        encoder,
        name=name,
        words=words,
        channels=unread,
        recipe=settings,
        max_tokens=max_tokens,
        origin=Origin(name, dataclasses.asdict(architecture)),
        seed=seed,
        additions=architecture.additions(),
        **state,
    )
    if whole is not None:
        _copy_weights(whole, model, keeps_head)
    for layer in (embedding, model._lexicon, *encoder.layers):
        if isinstance(layer, _FREEZABLE):
            layer.trainable = not freeze
    return model


def _stored(model: str, weights: str | os.PathLike[str] | None) -> TextClassifier | None:
    """A shipped name goes before a path that is spelled the same; `./sst2` is the path."""
    names = shipped.names(model)
    if weights == "default":
        weights = shipped.GENERAL if shipped.GENERAL in names else None
    if weights is None:
        return None
    if isinstance(weights, str) and weights in names:
        return shipped.read(model, weights)
    if isinstance(weights, str) and weights.isidentifier() and not os.path.exists(weights):
        choice = unknown_name(f"weights for {model}:", weights, names) if names else ""
        raise InputError(f"There is no model at {weights}. {choice}".strip())
    return load_model(weights)


def _reshapes_tables(start: Architecture, options: Mapping[str, Any]) -> str | None:
    changed = (o for o in start.CHANNEL_OPTIONS if o in options and options[o] != getattr(start, o))
    return next(changed, None)


def _copy_weights(source: TextClassifier, target: TextClassifier, with_head: bool) -> None:
    """The word vectors are left out: the two models hold one embedding layer."""
    for part in ("encoder", "_lexicon", *(("_head", "_linear") if with_head else ())):
        if (layer := getattr(source, part)) is not None:
            getattr(target, part).set_weights(layer.get_weights())
    if with_head:
        target._temperature.assign(source._temperature)
        if source._linear is not None:
            target._mixture.assign(source._mixture)


def _recipe(model: str, name: str | None, otherwise: Recipe) -> Recipe:
    entry = registry.find(model)
    recipes = {None: otherwise, "default": entry.recipe, "paper": entry.paper_recipe}
    if name not in recipes:
        raise unknown_name("recipe", name, ("default", "paper"))
    if (recipe := recipes[name]) is None:
        raise InputError(f"{model} is a baseline and has no 'paper' recipe. Leave recipe out.")
    return recipe
