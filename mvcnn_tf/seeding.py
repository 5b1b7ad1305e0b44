"""Layers that start the same way each time, whatever the caller's global settings are."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np

from mvcnn_tf import internals


def derive_seed(*parts: int) -> int:
    """One well-mixed seed from several numbers."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0] >> 1)


@contextmanager
def new_layers(seed: int = 0) -> Iterator[None]:
    """Layers that are made in this block start from `seed`, and compute in float32.

    Their names do not depend on what was built before, so a saved model's bytes do not either.
    Half precision would gain nothing on a CPU. Keras keeps its policy for each thread, so no
    other thread sees the change.
    """
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        with internals.default_seeds_from(seed), internals.names_from_the_start():
            yield
    finally:
        keras.config.set_dtype_policy(policy)
