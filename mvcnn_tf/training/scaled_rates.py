"""An optimizer under which some of a model's weights learn faster or more slowly than the rest."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf import internals
from mvcnn_tf.training.optimizers import OPTIMIZERS

Group = tuple[Sequence[keras.Variable], float]  # weights, and what their rate is multiplied by


def scaled_rates_optimizer(
    name: str, rate: float, groups: Sequence[Group]
) -> keras.optimizers.Optimizer:
    """The optimizer of that name. A weight in none of the `groups` learns at `rate`."""
    kind: Any = OPTIMIZERS[name]
    scaled = [(weight, factor) for weights, factor in groups for weight in weights if factor != 1]

    class ScaledRates(kind):
        def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
            # By position, since under a strategy `variable` is one replica's copy.
            factors = {internals.variable_position(self, x): factor for x, factor in scaled}
            factor = factors.get(internals.variable_position(self, variable), 1)
            super().update_step(gradient, variable, learning_rate * factor)

    return ScaledRates(rate) if scaled else kind(rate)
