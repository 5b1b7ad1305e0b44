"""Every use of a private interface of Keras or TensorFlow. None of them has a public form.

`tests/test_internals.py` pins each, so an upgrade that changes one fails there first.
"""

import contextlib
import posixpath
import random
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf
from keras.src.random import seed_generator
from keras.src.saving import saving_lib

# The keyword with which Keras's `fit` calls `evaluate` on the validation batches that it was given.
VALIDATION_KEYWORD = "_use_cached_eval_dataset"

_seeding = threading.RLock()


def keep_as_branch(result: Any) -> None:
    """Stops the `tf.cond` that gave `result` from being inlined.

    Once inlined, every op of the branch that is not taken is still visited.
    """
    branching = tf.nest.flatten(result)[0].op.inputs[0].op
    branching._set_attr("_lower_using_switch_merge", tf.compat.v1.AttrValue(b=False))


def is_tracing_for_xla() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def forget_strategy(model: keras.Model) -> None:
    """Keeps Keras's `fit` from building `model` on a batch that it tries to share out itself."""
    model._distribute_strategy = None


def variable_position(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    """Among those that `optimizer` was built for. `variable` may be one replica's copy."""
    return optimizer._get_variable_index(variable)


def load_layers(layers: Mapping[str, keras.layers.Layer], store: Any) -> None:
    """Fills each layer from its path in a Keras weights file, during `load_own_variables`.

    The paths start at the model that was given `store`, which may lie inside another.
    """
    root = store._h5_entry_path
    for path, layer in layers.items():
        full_path = posixpath.join(root, path).rstrip("/")
        saving_lib._load_state(layer, store, None, full_path, visited_saveables=set())


def attach_feature_mask(steps: tf.Tensor, features: tf.Tensor) -> None:
    """Lets a `[batch, time]` mask take a finer one from a convolution to the pooling after it.

    Keras hands on one mask from layer to layer, and its own layers need that to be
    `[batch, time]`. Users' models mix those with ours, and pass the pooling nothing else.
    """
    steps._mvcnn_features = features


def attached_feature_mask(steps: tf.Tensor) -> tf.Tensor | None:
    return getattr(steps, "_mvcnn_features", None)


@contextlib.contextmanager
def default_seeds_from(seed: int) -> Iterator[None]:
    """Layers that this thread makes in the block take their unset seeds from `seed`.

    Keras would draw them from Python's global generator, which is the user's. Other threads
    still draw from that.
    """
    with _seeding:
        usual = seed_generator.python_random
        seed_generator.python_random = _OneThreadsRandom(seed, usual)
        try:
            yield
        finally:
            seed_generator.python_random = usual


class _OneThreadsRandom:
    def __init__(self, seed: int, for_others: Any) -> None:
        self._thread = threading.get_ident()
        self._own = random.Random(seed)
        self._for_others = for_others

    def __getattr__(self, name: str) -> Any:
        is_ours = threading.get_ident() == self._thread
        return getattr(self._own if is_ours else self._for_others, name)
