"""An optimizer under which the word vectors learn more slowly than the rest of a network.

Adam moves a rare word's vector by the full rate whenever it meets the word, however little that
one text says. At a rate that suits a new encoder, this erases what trained vectors knew.
"""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf import internals
from mvcnn_tf.training.optimizers import OPTIMIZERS


def slow_tables_optimizer(
    name: str, rate: float, tables: Sequence[keras.Variable], share: float
) -> keras.optimizers.Optimizer:
    """The optimizer of that name, with `share` of its rate for `tables`."""
    kind: Any = OPTIMIZERS[name]

    class SlowTables(kind):
        def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
            # By position, since under a strategy `variable` is one replica's copy.
            positions = [internals.variable_position(self, table) for table in tables]
            if internals.variable_position(self, variable) in positions:
                learning_rate = learning_rate * share
            super().update_step(gradient, variable, learning_rate)

    return kind(rate) if share == 1 else SlowTables(rate)
