"""Turns the argument MODEL, and the model flags, into a classifier."""

import dataclasses
import inspect
from argparse import Namespace
from pathlib import Path
from typing import Any

import zoo
from mvcnn_cli.run_files import is_runtime_file
from mvcnn_tf import InputError, TextClassifier, load_model
from mvcnn_tf.storage.archive import HUB_PREFIX, stored_name
from zoo import registry, shipped

# The other parameters of `zoo.build` have flags.
_SETTABLE = {"extra_words", "max_tokens", "word_pieces", "options"}


def open_model(source: str) -> TextClassifier:
    if is_runtime_file(source):
        raise InputError(
            f"{source} serves only predict, evaluate and serve. Give the run folder or the .keras "
            "file that it came from."
        )
    name, _, weights = source.partition(":")
    return zoo.build(name, weights=weights) if is_named(source) else load_model(source)


def is_named(source: str) -> bool:
    """Whether it is MODEL:WEIGHTS, and neither a path nor on the hub."""
    return source.find(":") > 1 and not _is_stored(source)  # one letter is a Windows drive


def _is_stored(source: str) -> bool:
    return source.startswith(HUB_PREFIX) or Path(source).exists()


def build_model(arguments: Namespace, **settings: Any) -> TextClassifier:
    weights = None if arguments.weights.lower() == "none" else arguments.weights
    options = dict(arguments.options)
    for taken in options.keys() & inspect.signature(zoo.build).parameters.keys() - _SETTABLE:
        raise InputError(f"{taken} cannot be given with --set. See --help for its flag.")
    return zoo.build(
        arguments.model or _implied_model(arguments, weights),
        weights=weights,
        channels=arguments.channels,
        recipe=arguments.recipe,
        seed=arguments.seed,
        mutual_learning=arguments.mutual_learning,
        **settings,
        **options,
    )


def _implied_model(arguments: Namespace, weights: str | None) -> str:
    """That of the weights; or `mvcnn`, for flags that only the paper's model takes."""
    default = str(arguments.default_model)
    if weights is not None and weights not in shipped.names(default) and _is_stored(weights):
        return stored_name(weights)
    paper, own = (dataclasses.asdict(registry.find(n).architecture) for n in ("mvcnn", default))
    only_the_papers = any(name in paper and name not in own for name, _ in arguments.options)
    return "mvcnn" if only_the_papers or arguments.recipe == "paper" else default
