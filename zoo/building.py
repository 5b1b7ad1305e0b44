"""`zoo.build`: from a name and options to a classifier."""

import dataclasses
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras

from mvcnn_runtime.errors import unknown_name
from mvcnn_runtime.labels import Label
from mvcnn_tf import InputError, TextClassifier, forking, load_model
from mvcnn_tf.channels.channel import as_channels
from mvcnn_tf.channels.loading import EXTRA_WORDS, ChannelSet
from mvcnn_tf.datasets import NAMES as TASKS
from mvcnn_tf.layers import GatedContext, RowBias, WideConv2D
from mvcnn_tf.layers.factorised_embedding import FactorisedEmbedding
from mvcnn_tf.network import Network, Parts
from mvcnn_tf.network.input_stage import empty_tables
from mvcnn_tf.seeding import derive_seed, new_layers
from mvcnn_tf.storage.config import Origin
from mvcnn_tf.text.tokenizer import MAX_TOKENS
from mvcnn_tf.text.vocabulary import RESERVED
from mvcnn_tf.training import distribution
from mvcnn_tf.training.random_start import RandomStart
from mvcnn_tf.training.recipe import Recipe
from zoo import registry, shipped
from zoo.options import apply_options, replaced
from zoo.registry import Architecture, WideStart

_FREEZABLE = (GatedContext, WideConv2D, RowBias)  # in the encoder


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
    word_pieces: bool = True,
    **options: Any,
) -> TextClassifier:
    """A compiled Keras model that takes raw strings.

    Args:
        name: One of `list_models()`.
        weights: Shipped weights by name (see `mvcnn list`), a `.keras` file, a folder from
            `mvcnn train` or `mvcnn pretrain`, or `hf:REPO`. The default is the model's general
            weights, if it has any, and None is nothing pretrained but `channels`. Options that
            change the stored architecture keep its word vectors and start the encoder afresh.
            If their first texts are not English, `mvcnn` and `dcnn` by default start at random;
            "general" keeps their weights in any language.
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
        word_pieces: Whether the general weights of `mvcnn_plus` bring the shipped word pieces of
            the training texts' languages, if those are not only English.
        **options: Fields of the model's architecture (`filter_sizes`, `k_top`, ...) or of its
            `Recipe` (`learning_rate`, `dropout`, ...).
    """
    forking.refuse_if_forked()
    entry = registry.find(name)
    if task is not None and task not in TASKS:
        raise unknown_name("task", task, TASKS)
    seed = _chosen_seed(seed)
    architecture = entry.tasks.get(task or "", entry.architecture)

    is_default, is_general = weights == "default", weights in ("default", shipped.GENERAL)
    wide, is_english = None, False
    if is_general and entry.general_channels:
        weights = None
        if channels is None and "random_channels" not in options:
            channels, is_english = entry.general_channels, True
    if is_general and entry.wide_start:
        # The paper starts from random vectors, and its penalty would erase any others.
        if channels is None and not (is_default and recipe == "paper"):
            wide, is_english = entry.wide_start, True
        weights = None
    if weights == "default" and (channels is not None or _reshapes_tables(architecture, options)):
        weights = None
    stored = _stored(name, weights)

    # A model of the same name hands on its options too, unless its weights are the general ones.
    stored_architecture = stored_recipe = None
    if stored is not None and stored.origin.model == name:
        stored_architecture = replaced(architecture, stored.origin.architecture)
        if not is_general:
            architecture, stored_recipe = stored_architecture, stored.recipe
    table_option = _reshapes_tables(architecture, options)
    kept_tables = stored.embedding if stored is not None and channels is None else None
    is_wide = wide is not None or isinstance(kept_tables, FactorisedEmbedding)
    architecture, settings = apply_options(
        architecture, _recipe(name, recipe, stored_recipe, is_wide), options
    )

    keeps_encoder = channels is None and architecture == stored_architecture
    keeps_head = keeps_encoder and labels is None
    state = _inherited_state(stored, labels, max_tokens, keeps_head)
    if wide is not None:
        embedding, state["channels"] = _wide_tables(wide, architecture.dim, extra_words, seed)
    elif stored is None or channels is not None:
        arranged = architecture.arrange(as_channels([] if channels is None else channels))
        chosen = ChannelSet(arranged, architecture.dim, mutual_learning, extra_words)
        embedding = empty_tables(chosen.dims, chosen.frozen)
        state["channels"] = chosen if chosen.pretrained else None
    elif table_option:
        raise InputError(f"{table_option} cannot change the word vectors of {weights}.")
    else:
        embedding, state["words"] = stored.embedding, stored.network.vocabulary.words
        if not is_general:  # whose words are English, which every version splits alike
            state["tokenizer_version"] = stored.tokenizer.version

    with new_layers(seed):
        parts = entry.builder(embedding, architecture)
    if stored is not None and channels is None and _can_take_pieces(parts):
        state["takes_pieces"] = word_pieces and (is_general or stored.network.takes_pieces)
        state["piece_shape"] = stored.network.piece_shape if keeps_encoder else None
    origin = Origin(name, dataclasses.asdict(architecture))
    model = TextClassifier(
        embedding, parts, name=name, recipe=settings, origin=origin, seed=seed, **state
    )
    if stored is not None and keeps_encoder:
        _copy_weights(stored.network, model.network, keeps_head)
        if keeps_head:
            model.trainer.labelled = stored.trainer.labelled
            model.network.abstention = stored.network.abstention
    if is_english and is_default:
        plain_recipe = _recipe(name, recipe, stored=None, is_wide=False)
        model.trainer.random_start = RandomStart(replaced(plain_recipe, options))
    _set_frozen(model.network, freeze)
    return model


def _chosen_seed(seed: int | None) -> int:
    if seed is not None and seed < 0:
        raise InputError(f"seed must not be negative, got {seed}.")
    # From Python's generator, so that `keras.utils.set_random_seed` decides it as for any layer.
    seed = random.randrange(2**31) if seed is None else int(seed)
    return distribution.from_chief(distribution.current(), seed)


def _wide_tables(
    start: WideStart, dim: int, extra_words: int, seed: int
) -> tuple[FactorisedEmbedding, ChannelSet]:
    channels = ChannelSet(as_channels(start.source), start.dim, False, extra_words, start.spread)
    with new_layers(derive_seed(seed, dim)):
        return FactorisedEmbedding(RESERVED, start.dim, dim, name="embedding"), channels


def _inherited_state(
    stored: TextClassifier | None,
    labels: Iterable[Label] | None,
    max_tokens: int | None,
    keeps_head: bool,
) -> dict[str, Any]:
    """The arguments of `TextClassifier` that a stored model gives unless the caller does."""
    state: dict[str, Any] = {"max_tokens": MAX_TOKENS}
    if stored is not None:
        state["max_tokens"] = stored.tokenizer.max_tokens
        if labels is None:
            state |= {"labels": stored.labels, "multi_label": stored.multi_label}
        if keeps_head:
            state |= {"fits": stored.trainer.fits, "threshold": stored.threshold}
            state["linear_buckets"] = stored.network.head.buckets
    given = {"labels": labels, "max_tokens": max_tokens}
    return state | {key: value for key, value in given.items() if value is not None}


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


def _can_take_pieces(parts: keras.Model | Parts) -> bool:
    return isinstance(parts, Parts) and parts.projection is not None and parts.linear_buckets > 0


def _copy_weights(source: Network, target: Network, with_head: bool) -> None:
    """The word vectors are left out: the two networks hold one embedding layer."""
    owners: tuple[str, ...] = ("spelling.", "projection.", "pieces.", "encoder.")
    owners += ("head.", "linear.", "calibration.") if with_head else ()
    stored = source.named_variables()
    for name, variable in target.named_variables().items():
        if name.startswith(owners):
            variable.assign(stored[name])


def _set_frozen(network: Network, freeze: bool) -> None:
    network.input_stage.set_trainable(not freeze)
    for layer in network.encoder.layers:
        if isinstance(layer, _FREEZABLE):
            layer.trainable = not freeze


def _recipe(model: str, name: str | None, stored: Recipe | None, is_wide: bool) -> Recipe:
    entry = registry.find(model)
    default = entry.wide_start.recipe if entry.wide_start and is_wide else entry.recipe
    recipes = {None: stored or default, "default": default, "paper": entry.paper_recipe}
    if name not in recipes:
        raise unknown_name("recipe", name, ("default", "paper"))
    if (recipe := recipes[name]) is None:
        raise InputError(f"{model} is a baseline and has no 'paper' recipe. Leave recipe out.")
    return recipe
