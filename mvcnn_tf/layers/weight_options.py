"""Initializers, regularizers and constraints, as Keras's own layers take and store them."""

from typing import Any

import keras


def stored_options(layer: keras.layers.Layer, *names: str) -> dict[str, Any]:
    """Returns the configuration of those of the layer's attributes that are not None."""
    given = {name: getattr(layer, name) for name in names if getattr(layer, name) is not None}
    return {name: keras.saving.serialize_keras_object(value) for name, value in given.items()}


class WithBias:
    """Gives a layer the three options of a bias. By default the bias starts as zeros."""

    add_weight: Any

    def take_bias_options(self, initializer: Any, regularizer: Any, constraint: Any) -> None:
        self.bias_initializer = keras.initializers.get(initializer)
        self.bias_regularizer = keras.regularizers.get(regularizer)
        self.bias_constraint = keras.constraints.get(constraint)

    def add_bias(self, shape: tuple[int | None, ...]) -> Any:
        return self.add_weight(
            name="bias",
            shape=shape,
            initializer=self.bias_initializer or "zeros",
            regularizer=self.bias_regularizer,
            constraint=self.bias_constraint,
        )

    def bias_config(self) -> dict[str, Any]:
        return stored_options(self, "bias_initializer", "bias_regularizer", "bias_constraint")
