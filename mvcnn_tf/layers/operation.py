"""What a layer folds into: a kind of computation, with named arrays and plain settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import keras

_ACTIVATIONS = ("linear", "relu", "sigmoid", "tanh")


@dataclass(frozen=True)
class Operation:
    """One step of a folded network.

    Attributes:
        kind: Says what to compute. `mvcnn_tf.network` has a function for each kind.
        arrays: The weights, by name. A table may be `Quantized`.
        settings: Numbers, strings and booleans, by name.
    """

    kind: str
    arrays: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


class CannotFold(Exception):
    """No operation does what this layer does, so predictions have to call the layer itself."""


def activation_name(activation: Callable[..., Any]) -> str:
    for name in _ACTIVATIONS:
        if activation is keras.activations.get(name):
            return name
    raise CannotFold
