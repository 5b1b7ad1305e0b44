"""A classifier's settings as Keras stores them, with the versions of the format and tokenizer."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from mvcnn_runtime import rules
from mvcnn_runtime.errors import InputError
from mvcnn_tf.network import Network, Parts
from mvcnn_tf.seeding import new_layers
from mvcnn_tf.storage import legacy
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.training.recipe import Recipe

FORMAT_VERSION = 5
BACKBONE_VERSION = 1

_LAYERS = ("embedding", "spelling", "projection", "encoder")


@dataclass(frozen=True)
class Origin:
    """The zoo's name for a model and its architecture's options, which `weights=` takes up.

    `request` has the arguments that `zoo.build` was given, and `rebuild` calls it again with
    some of them changed. Neither is stored with the model.
    `is_from_scratch` says that it holds none of the shipped weights, and is stored with its own.
    """

    model: str = ""
    architecture: dict[str, Any] = dataclasses.field(default_factory=dict)
    request: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, compare=False)
    is_from_scratch: bool = dataclasses.field(default=False, repr=False, compare=False)
    rebuild: Callable[..., Any] | None = dataclasses.field(default=None, repr=False, compare=False)


def learned_settings(network: Network, fits: int) -> dict[str, Any]:
    """Those that training changes. They are stored with the arrays too, whose shapes they give."""
    return {
        "words": " ".join(network.vocabulary.words),  # no token holds an ASCII space
        "labels": list(network.labels.values),
        "multi_label": network.labels.multi,
        "linear_buckets": network.head.buckets,
        "piece_shape": network.piece_shape,
        "threshold": network.threshold,
        "fits": fits,
    }


def fixed_settings(network: Network, recipe: Recipe, origin: Origin) -> dict[str, Any]:
    named = json.dumps({"model": origin.model, "architecture": origin.architecture})
    return {"format_version": FORMAT_VERSION, **_structure(network, recipe), "origin": named}


def backbone_sizes(network: Network) -> dict[str, Any]:
    """Returns the settings that a backbone stores with its arrays too."""
    return {
        "backbone_version": BACKBONE_VERSION,
        "tokenizer_version": network.tokenizer.version,
        "words": " ".join(network.vocabulary.words),
        "piece_shape": network.piece_shape,
    }


def backbone_settings(network: Network, recipe: Recipe) -> dict[str, Any]:
    return backbone_sizes(network) | _structure(network, recipe)


def backbone_network(config: dict[str, Any]) -> tuple[Network, Recipe]:
    """Returns what `backbone_settings` describe. The network has no labels."""
    check_versions(config)
    settings, recipe = dict(config), Recipe(**json.loads(config["recipe"]))
    embedding, parts = _pop_layers(settings)
    tokenizer = Tokenizer(config["max_tokens"], config["tokenizer_version"])
    vocabulary = Vocabulary(split_words(config["words"]))
    network = Network(embedding, parts, tokenizer, vocabulary, recipe.dropout_rates, config["seed"])
    network.takes_pieces = config["takes_pieces"]
    network.take_pieces(config["piece_shape"])
    return network, recipe


def _structure(network: Network, recipe: Recipe) -> dict[str, Any]:
    stage = network.input_stage
    layers = (stage.embedding, stage.spelling, stage.projection, network.encoder)
    return {
        "tokenizer_version": network.tokenizer.version,
        "max_tokens": network.tokenizer.max_tokens,
        **dict(zip(_LAYERS, map(keras.saving.serialize_keras_object, layers), strict=True)),
        "most_linear_buckets": network.head.most_buckets,
        "takes_pieces": network.takes_pieces,
        # As JSON text, which Keras does not rewrite as it does tuples.
        "recipe": json.dumps(dataclasses.asdict(recipe)),
        "seed": network.seed,
    }


def classifier_arguments(config: dict[str, Any], custom_objects: Any = None) -> dict[str, Any]:
    """The arguments of `TextClassifier`, from a configuration in any format so far."""
    check_versions(config)
    settings = legacy.upgraded(config) if config["format_version"] < 3 else dict(config)
    del settings["format_version"]
    embedding, parts = _pop_layers(settings, custom_objects)
    return settings | {
        "embedding": embedding,
        "encoder": parts,
        "words": split_words(settings["words"]),
        "recipe": Recipe(**json.loads(settings["recipe"])),
        "origin": Origin(**json.loads(settings["origin"])),
    }


def _pop_layers(settings: dict[str, Any], custom_objects: Any = None) -> tuple[Any, Parts]:
    with new_layers():
        embedding, spelling, projection, encoder = (
            keras.saving.deserialize_keras_object(settings.pop(name), custom_objects)
            for name in _LAYERS
        )
    return embedding, Parts(encoder, spelling, projection, settings.pop("most_linear_buckets"))


def split_words(joined: str) -> list[str]:
    return joined.split(" ") if joined else []


def check_versions(config: dict[str, Any]) -> None:
    own = ("format_version", FORMAT_VERSION)
    if "backbone_version" in config:
        own = ("backbone_version", BACKBONE_VERSION)
    for key, newest in (own, ("tokenizer_version", rules.VERSION)):
        if config[key] > newest:
            raise InputError(
                f"the model has {key.replace('_', ' ')} {config[key]}, and this release reads up "
                f"to {newest}. Upgrade mvcnn-tf."
            )
