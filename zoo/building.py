"""`zoo.build`: from a name and options to a classifier."""

import dataclasses
import os
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras

from mvcnn_runtime.errors import unknown_name
from mvcnn_runtime.labels import Label, label_name
from mvcnn_tf import Backbone, InputError, TextClassifier, forking, load_model
from mvcnn_tf.channels.channel import as_channels
from mvcnn_tf.channels.loading import EXTRA_WORDS, ChannelSet
from mvcnn_tf.datasets import NAMES as TASKS
from mvcnn_tf.layers import GatedContext, MultichannelEmbedding, RowBias, WideConv2D
from mvcnn_tf.layers.factorised_embedding import FactorisedEmbedding
from mvcnn_tf.network import Network, Parts
from mvcnn_tf.network.input_stage import empty_tables
from mvcnn_tf.seeding import derive_seed, new_layers
from mvcnn_tf.storage.config import Origin
from mvcnn_tf.text.vocabulary import RESERVED
from mvcnn_tf.training import distribution
from mvcnn_tf.training.random_start import RandomStart
from mvcnn_tf.training.recipe import Recipe
from zoo import registry, shipped
from zoo.options import apply_options, replaced
from zoo.registry import Architecture, WideStart

_FREEZABLE = (GatedContext, WideConv2D, RowBias)  # in the encoder


@dataclasses.dataclass(frozen=True)
class _Request:
    """The arguments of `build`."""

    name: str
    weights: str | None
    labels: list[Label] | None
    channels: Sequence[Any] | None
    task: str | None
    recipe: str | None
    seed: int
    mutual_learning: bool
    extra_words: int
    max_tokens: int | None
    word_pieces: bool
    options: Mapping[str, Any]

    @property
    def is_general(self) -> bool:
        return self.weights in ("default", shipped.GENERAL, shipped.UNSUPERVISED)

    @property
    def avoids_labels(self) -> bool:
        """Whether it is for general weights that have seen no benchmark's labels."""
        is_a_benchmark = self.weights == "default" and self.task is not None
        return is_a_benchmark or self.weights == shipped.UNSUPERVISED


@dataclasses.dataclass(frozen=True)
class _Source:
    """Where the weights come from. With none of the three, they are random.

    Attributes:
        is_english: Whether they are general word vectors that are of no use in other languages.
    """

    stored: TextClassifier | None = None
    channels: Sequence[Any] | None = None
    wide: WideStart | None = None
    is_english: bool = False

    @property
    def may_be_shipped(self) -> bool:
        named = (
            each.source for each in as_channels([] if self.channels is None else self.channels)
        )
        if self.wide or any(
            isinstance(name, str) and name.startswith("shipped:") for name in named
        ):
            return True
        return self.stored is not None and not self.stored.origin.is_from_scratch


def build(
    name: str,
    *,
    weights: str | os.PathLike[str] | None = "default",
    labels: Iterable[Label] | Mapping[Label, str | None] | None = None,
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
        labels: The classes, in column order. By default `fit` learns them. A dictionary also
            gives each some words that describe it, which `fit` uses as it does their names.
        channels: Sources of word vectors, or `Channel`s; none, or `[]`, is random vectors.
            They replace the word vectors and the encoder of `weights`.
        task: A data set's name, for the configuration that the paper used on it, and by default
            for weights that have seen none of its labels.
        recipe: "paper" for the published training settings.
        seed: The same seed and data give the same weights.
        freeze: Whether training leaves the word vectors and convolutions as they are.
        mutual_learning: Whether a channel's missing words are predicted from the other channels.
        extra_words: How many of the channels' most frequent words are kept beside the training
            text's, to be known at prediction time.
        max_tokens: How many tokens of a text are read: 8,192 by default, or the limit of `weights`
            that are not the general ones. A new model keeps the start and end of a longer text.
        word_pieces: Whether the general weights of `mvcnn_plus` bring the shipped word pieces of
            the training texts' languages, if those are not only English.
        **options: Fields of the model's architecture (`filter_sizes`, `k_top`, ...) or of its
            `Recipe` (`learning_rate`, `dropout`, ...).
    """
    forking.refuse_if_forked()
    entry = registry.find(name)
    if task is not None and task not in TASKS:
        raise unknown_name("task", task, TASKS)
    request = _Request(
        name,
        weights if weights is None or isinstance(weights, str) else os.path.join(".", weights),
        None if labels is None else list(labels),
        channels,
        task,
        recipe,
        _chosen_seed(seed),
        mutual_learning,
        extra_words,
        max_tokens,
        word_pieces,
        options,
    )
    architecture = entry.tasks.get(task or "", entry.architecture)
    source = _find_source(request, entry, architecture)
    if source.stored is None or request.channels is not None:
        model = _on_new_tables(request, architecture, source)
    else:
        model = _on_stored_tables(request, architecture, source.stored)
    if source.is_english and weights == "default":
        plain_recipe = _recipe(name, recipe, stored=None, of_the_start=None)
        model.trainer.random_start = RandomStart(replaced(plain_recipe, options))
    if isinstance(labels, Mapping):
        model.trainer.descriptions = {label_name(x): text or "" for x, text in labels.items()}
    asked: dict[str, Any] = vars(request) | {"freeze": freeze}
    arguments = {key: x for key, x in asked.items() if key != "options"} | options
    model.origin = dataclasses.replace(
        model.origin,
        request=asked,
        rebuild=lambda **changes: build(**arguments | changes),
        is_from_scratch=not source.may_be_shipped,
    )
    _set_frozen(model.network, freeze)
    return model


def backbone(name: str, *, freeze: bool = False, **options: Any) -> Backbone:
    """A Keras layer from raw strings to a trainable sentence vector. Call its `adapt` first.

    Args:
        name: One of `list_models()`.
        freeze: Whether the layer starts with `trainable = False`.
        **options: Those of `build`, such as `weights`, `channels`, `seed` and `dropout`.
    """
    layer = build(name, **options).backbone
    layer.trainable = not freeze
    return layer


def _find_source(request: _Request, entry: registry.Entry, architecture: Architecture) -> _Source:
    weights, channels = request.weights, request.channels
    if request.is_general and entry.general_channels:
        if channels is None and "random_channels" not in request.options:
            return _Source(channels=entry.general_channels, is_english=True)
        return _Source(channels=channels)
    if request.is_general and entry.wide_start:
        # The paper starts from random vectors, and its penalty would erase any others.
        if channels is None and not (weights == "default" and request.recipe == "paper"):
            return _Source(wide=entry.wide_start, is_english=True)
        return _Source(channels=channels)
    has_own_tables = channels is not None or _reshapes_tables(architecture, request.options)
    if weights == "default" and has_own_tables:
        return _Source(channels=channels)
    return _Source(stored=_stored(request), channels=channels)


def _on_new_tables(request: _Request, start: Architecture, source: _Source) -> TextClassifier:
    """Builds a model whose word vectors are random or come from channels. Its encoder is new."""
    of_the_start = source.wide.recipe if source.wide else None
    architecture, recipe = _settings(request, start, source.stored, of_the_start)
    channels: ChannelSet | None
    if source.wide is not None:
        embedding, channels = _wide_tables(source.wide, architecture.dim, request)
    else:
        given = as_channels([] if source.channels is None else source.channels)
        mutual_learning, extra_words = request.mutual_learning, request.extra_words
        channels = ChannelSet(
            architecture.arrange(given), architecture.dim, mutual_learning, extra_words
        )
        embedding = empty_tables(channels.dims, channels.frozen)
        channels = channels if channels.pretrained else None
    state = _inherited_state(request, source.stored, keeps_head=False)
    parts = _parts(request, embedding, architecture)
    return _classifier(request, embedding, parts, architecture, recipe, channels=channels, **state)


def _on_stored_tables(
    request: _Request, start: Architecture, stored: TextClassifier
) -> TextClassifier:
    """Builds a model on the word vectors of `stored`, and on as much more of it as still fits."""
    embedding = stored.embedding
    entry, is_wide = registry.find(request.name), isinstance(embedding, FactorisedEmbedding)
    of_the_start = entry.wide_start.recipe if entry.wide_start and is_wide else None
    architecture, recipe = _settings(request, start, stored, of_the_start)
    if option := _reshapes_tables(_inherited_architecture(request, start, stored), request.options):
        raise InputError(f"{option} cannot change the word vectors of {request.weights}.")
    is_same_model = stored.origin.model == request.name
    keeps_encoder = is_same_model and architecture == replaced(start, stored.origin.architecture)
    keeps_head = keeps_encoder and request.labels is None
    if keeps_encoder and request.is_general and entry.general_recipe and not request.avoids_labels:
        _, recipe = _settings(request, start, stored, entry.general_recipe)

    state = _inherited_state(request, stored, keeps_head)
    state["words"] = stored.network.vocabulary.words
    if not request.is_general:  # whose words are English, which every version splits alike
        state["tokenizer_version"] = stored.tokenizer.version
    parts = _parts(request, embedding, architecture)
    if _can_take_pieces(parts):
        may_take_pieces = request.is_general or stored.network.takes_pieces
        state["takes_pieces"] = request.word_pieces and may_take_pieces
        state["piece_shape"] = stored.network.piece_shape if keeps_encoder else None
    model = _classifier(request, embedding, parts, architecture, recipe, **state)
    if keeps_encoder:
        _copy_weights(stored.network, model.network, keeps_head)
    if keeps_head:
        model.inherit(stored)
    return model


def _hands_on_its_options(request: _Request, stored: TextClassifier | None) -> bool:
    """A model of the same name does, unless its weights are the general ones."""
    return stored is not None and stored.origin.model == request.name and not request.is_general


def _inherited_architecture(
    request: _Request, start: Architecture, stored: TextClassifier | None
) -> Architecture:
    if stored is None or not _hands_on_its_options(request, stored):
        return start
    return replaced(start, stored.origin.architecture)


def _settings(
    request: _Request,
    start: Architecture,
    stored: TextClassifier | None,
    of_the_start: Recipe | None,
) -> tuple[Architecture, Recipe]:
    inherited = stored.recipe if stored and _hands_on_its_options(request, stored) else None
    recipe = _recipe(request.name, request.recipe, inherited, of_the_start)
    return apply_options(_inherited_architecture(request, start, stored), recipe, request.options)


def _parts(
    request: _Request, embedding: MultichannelEmbedding, architecture: Architecture
) -> keras.Model | Parts:
    with new_layers(request.seed):
        return registry.find(request.name).builder(embedding, architecture)


def _classifier(
    request: _Request,
    embedding: MultichannelEmbedding,
    parts: keras.Model | Parts,
    architecture: Architecture,
    recipe: Recipe,
    **state: Any,
) -> TextClassifier:
    name, seed = request.name, request.seed
    origin = Origin(name, dataclasses.asdict(architecture))
    return TextClassifier(
        embedding, parts, name=name, recipe=recipe, origin=origin, seed=seed, **state
    )


def _chosen_seed(seed: int | None) -> int:
    if seed is not None and seed < 0:
        raise InputError(f"seed must not be negative, got {seed}.")
    # From Python's generator, so that `keras.utils.set_random_seed` decides it as for any layer.
    seed = random.randrange(2**31) if seed is None else int(seed)
    return distribution.from_chief(distribution.current(), seed)


def _wide_tables(
    start: WideStart, dim: int, request: _Request
) -> tuple[MultichannelEmbedding, ChannelSet]:
    extra_words, seed = request.extra_words, request.seed
    channels = ChannelSet(as_channels(start.source), start.dim, False, extra_words, start.spread)
    with new_layers(derive_seed(seed, dim)):
        return FactorisedEmbedding(RESERVED, start.dim, dim, name="embedding"), channels


def _inherited_state(
    request: _Request, stored: TextClassifier | None, keeps_head: bool
) -> dict[str, Any]:
    """Returns the arguments of `TextClassifier` that a stored model gives unless the user does."""
    labels, max_tokens = request.labels, request.max_tokens
    state: dict[str, Any] = {}
    if stored is not None:
        if not request.is_general:
            state["max_tokens"] = stored.tokenizer.max_tokens
        if labels is None:
            state |= {"labels": stored.labels, "multi_label": stored.multi_label}
        if keeps_head:
            state |= {"fits": stored.trainer.fits, "threshold": stored.threshold}
            state["linear_buckets"] = stored.network.head.buckets
    given = {"labels": labels, "max_tokens": max_tokens}
    return state | {key: value for key, value in given.items() if value is not None}


def _stored(request: _Request) -> TextClassifier | None:
    """A shipped name goes before a path that is spelled the same; `./sst2` is the path."""
    model, weights, names = request.name, request.weights, shipped.names(request.name)
    if weights == "default":
        choices = (
            (shipped.UNSUPERVISED, shipped.GENERAL) if request.avoids_labels else (shipped.GENERAL,)
        )
        weights = next((name for name in choices if name in names), None)
    if weights is None:
        return None
    if weights in names:
        return shipped.read(model, weights)
    if weights.isidentifier() and not os.path.exists(weights):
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


def _recipe(
    model: str, name: str | None, stored: Recipe | None, of_the_start: Recipe | None
) -> Recipe:
    entry = registry.find(model)
    default = of_the_start or entry.recipe
    recipes = {None: stored or default, "default": default, "paper": entry.paper_recipe}
    if name not in recipes:
        raise unknown_name("recipe", name, ("default", "paper"))
    if (recipe := recipes[name]) is None:
        raise InputError(f"{model} is a baseline and has no 'paper' recipe. Leave recipe out.")
    return recipe
