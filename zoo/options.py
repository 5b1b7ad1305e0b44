"""Sorts `zoo.build`'s keyword options into an architecture and a recipe."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.training.recipe import Recipe
from zoo.registry import Architecture

Settings = TypeVar("Settings", Architecture, Recipe)

_ACCEPTED = {int: numbers.Integral, float: numbers.Real}


def apply_options(
    architecture: Architecture, recipe: Recipe, options: Mapping[str, Any]
) -> tuple[Architecture, Recipe]:
    known = [*dataclasses.asdict(architecture), *dataclasses.asdict(recipe)]
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)
    architecture = replaced(architecture, options)
    for field in dataclasses.fields(architecture):
        value = getattr(architecture, field.name)
        least = 0 if field.name in architecture.MAY_BE_ZERO else 1
        sizes = value if isinstance(value, tuple) else (value,)
        if not sizes or any(type(size) is int and size < least for size in sizes):
            raise InputError(f"{field.name} must be {least} or more, got {value}.")
    return architecture, replaced(recipe, options)


def replaced(settings: Settings, options: Mapping[str, Any]) -> Settings:
    """`settings` with those of `options` that it has, each in the type of the value it replaces."""
    current = dataclasses.asdict(settings)
    changes = {n: _like(current[n], value, n) for n, value in options.items() if n in current}
    return dataclasses.replace(settings, **changes)


def _like(example: Any, value: Any, name: str) -> Any:
    if isinstance(example, tuple):
        values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(_like(example[0], item, name) for item in values)
    kind = type(example)
    if not isinstance(value, _ACCEPTED.get(kind, kind)):
        raise InputError(f"{name} takes a value like {example!r}, not {value!r}.")
    return kind(value)
