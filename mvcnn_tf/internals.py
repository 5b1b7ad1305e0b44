"""Every use of a private interface of Keras or TensorFlow. None of them has a public form.

`tests/test_internals.py` pins each, so an upgrade that changes one fails there first.
"""

import contextlib
import functools
import posixpath
import random
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf
from keras.src.backend.common import global_state
from keras.src.backend.tensorflow.optimizer import TFOptimizer
from keras.src.random import seed_generator
from keras.src.saving import saving_lib

# The keyword with which Keras's `fit` calls `evaluate` on the validation batches that it was given.
VALIDATION_KEYWORD = "_use_cached_eval_dataset"

# Keras's optimizers whose rule treats each value on its own, and so can run on some rows alone.
_ELEMENTWISE = [
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Lion",
    "Nadam",
    "RMSprop",
    "SGD",
]

_seeding = threading.RLock()
_scratch_rows: weakref.WeakKeyDictionary[Any, dict[int, tf.Variable]] = weakref.WeakKeyDictionary()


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


def is_built_for(optimizer: keras.optimizers.Optimizer, variables: list[keras.Variable]) -> bool:
    return list(map(id, optimizer._trainable_variables)) == list(map(id, variables))


def optimizer_state(optimizer: Any, names: Mapping[int, str]) -> dict[Any, keras.Variable]:
    """Returns what `build` made, by its attribute and the name of the weight that it serves.

    `names` has the weights' names by their `id`.
    """
    weights = [names.get(id(weight)) for weight in optimizer._trainable_variables]
    state: dict[Any, keras.Variable] = {}
    for attribute, held in vars(optimizer).items():
        if attribute in ("_variables", "_trainable_variables", "_iterations", "_learning_rate"):
            continue
        slots = zip(weights, held, strict=False) if isinstance(held, list) else [("", held)]
        state |= {(attribute, name): x for name, x in slots if isinstance(x, keras.Variable)}
    return state


def build_again(optimizer: Any, variables: list[keras.Variable]) -> None:
    """Keras builds an optimizer only once. It keeps its settings and its count of steps."""
    for variable in list(optimizer._variables):
        if variable is not optimizer._iterations and variable is not optimizer._learning_rate:
            optimizer._tracker.untrack(variable)
    optimizer._trainable_variables_indices.clear()
    _scratch_rows.pop(optimizer, None)
    optimizer.built = False
    optimizer.build(variables)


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


def has_mask(x: Any) -> bool:
    return getattr(x, "_keras_mask", None) is not None


def made_by(x: keras.KerasTensor) -> tuple[Any, list[keras.KerasTensor]]:
    """The op or layer that gave `x` in a functional model, if any did, and its inputs."""
    if not hasattr(x, "_keras_history"):
        return None, []
    operation, node, _ = x._keras_history
    return operation, operation._inbound_nodes[node].input_tensors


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


@contextlib.contextmanager
def names_from_the_start() -> Iterator[None]:
    """Layers that this thread makes in the block are named as if they were the process's first."""
    usual = global_state.get_global_attribute("object_name_uids")
    global_state.set_global_attribute("object_name_uids", None)
    try:
        yield
    finally:
        global_state.set_global_attribute("object_name_uids", usual)


class _OneThreadsRandom:
    def __init__(self, seed: int, for_others: Any) -> None:
        self._thread = threading.get_ident()
        self._own = random.Random(seed)
        self._for_others = for_others

    def __getattr__(self, name: str) -> Any:
        is_ours = threading.get_ident() == self._thread
        return getattr(self._own if is_ours else self._for_others, name)


class AlwaysSetsTrainable:
    """With this base, `trainable = True` reaches the parts of a layer that is itself trainable.

    TensorFlow skips an assignment of the value that an attribute has, setter and all.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "trainable":
            return super().__setattr__(name, value)
        for layer in reversed(self._flatten_layers()):  # type: ignore[attr-defined]
            object.__setattr__(layer, name, value)


class ExportsTables:
    """A layer with this base has its `lookup_tables` written into any SavedModel that holds it."""

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        raise NotImplementedError

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        children = super()._trackable_children(save_type, **kwargs)  # type: ignore[misc]
        if save_type != "savedmodel":
            return children
        return children | {f"lookup_table_{n}": x for n, x in enumerate(self.lookup_tables())}


def update_by_row(tables: Iterable[keras.Variable]) -> None:
    """Has Keras's own optimizers run their rule only on those rows that a gradient names.

    They would pass over the whole of each table at every step, and have no hook for a variable.
    So their base class is wrapped, in a way that leaves all other variables as they were.
    """
    _wrap_optimizers()
    for table in tables:
        table.value._mvcnn_by_row = True


@functools.cache
def _wrap_optimizers() -> None:
    usual = TFOptimizer._backend_apply_gradients
    kinds = {getattr(keras.optimizers, name) for name in _ELEMENTWISE}

    def apply(optimizer: Any, gradients: Any, variables: Any) -> None:
        needs_every_row = optimizer.use_ema or optimizer.gradient_accumulation_steps
        if type(optimizer) not in kinds or needs_every_row or tf.distribute.has_strategy():
            return usual(optimizer, gradients, variables)
        gradients, variables = list(gradients), list(variables)
        with contextlib.ExitStack() as stand_ins:
            for at, (gradient, variable) in enumerate(zip(gradients, variables, strict=True)):
                table = variable.value if isinstance(variable, keras.Variable) else variable
                if isinstance(gradient, tf.IndexedSlices) and hasattr(table, "_mvcnn_by_row"):
                    rows, places = tf.unique(gradient.indices)
                    sums = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
                    gradients[at] = sums
                    variables[at] = stand_ins.enter_context(_only_rows(optimizer, table, rows))
            return usual(optimizer, gradients, variables)

    TFOptimizer._backend_apply_gradients = apply


@contextlib.contextmanager
def _only_rows(optimizer: Any, table: tf.Variable, rows: tf.Tensor) -> Iterator[tf.Variable]:
    """Gives a copy of `rows`, puts the like in the optimizer's slots, and writes them all back."""
    at, scratch = variable_position(optimizer, table), _scratch_rows.setdefault(optimizer, {})
    slot_lists = [
        slots
        for name, slots in vars(optimizer).items()
        if isinstance(slots, list) and name not in ("_variables", "_trainable_variables")
        if at < len(slots) and isinstance(slots[at], keras.Variable)
    ]
    whole_slots = [slots[at] for slots in slot_lists]
    wholes = [table, *(slot.value for slot in whole_slots)]
    for whole in wholes:
        if id(whole) not in scratch:
            with tf.init_scope():
                name, shape = whole.name.removesuffix(":0"), [None, *whole.shape[1:]]
                scratch[id(whole)] = tf.Variable(tf.gather(whole, [0]), name=name, shape=shape)
            scratch[id(whole)]._unique_id = whole._unique_id  # by which Keras finds its slots
        scratch[id(whole)].assign(tf.gather(whole, rows))
    try:
        for slots, whole in zip(slot_lists, wholes[1:], strict=True):
            slots[at] = scratch[id(whole)]
        yield scratch[id(table)]
    finally:
        for slots, slot in zip(slot_lists, whole_slots, strict=True):
            slots[at] = slot
    for whole in wholes:
        whole.scatter_update(tf.IndexedSlices(scratch[id(whole)].value(), rows))
