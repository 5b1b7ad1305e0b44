"""Reproducible randomness that leaves the caller's global generators as they were."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np


def derive_seed(*parts: int) -> int:
    """One well-mixed seed from several numbers."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0] >> 1)


@contextmanager
def seeded_layers(seed: int) -> Iterator[None]:
    """Layers made in this block start from `seed`: Keras draws unset seeds from `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def reseed_dropout(model: keras.Model, seed: int) -> None:
    """Sets the state of the model's dropout generators, which saved models do not hold."""
    states = [variable for variable in model.variables if "seed_generator" in variable.path]
    for number, state in enumerate(states):
        state.assign([derive_seed(seed, number), 0])
