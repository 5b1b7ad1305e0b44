"""Training on several devices or machines, under a `tf.distribute` strategy.

Every worker reads all the data, so all arrive at one vocabulary and one order of batches. Each
replica then computes on its own share of every batch.
"""

import contextlib
import functools
import json
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.text.word_list import WordBatch

Method = TypeVar("Method", bound=Callable[..., Any])

NO_STRATEGY = tf.distribute.get_strategy()
_MOST_VALUES_TO_SHARE_A_BROADCAST = 100_000


def current() -> tf.distribute.Strategy | None:
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else None


def in_scope(method: Method) -> Method:
    """For a model's methods that make variables, which have to be mirrored like its others."""

    @functools.wraps(method)
    def scoped(model: Any, *args: Any, **kwargs: Any) -> Any:
        with model.strategy.scope() if model.strategy else contextlib.nullcontext():
            return method(model, *args, **kwargs)

    return cast(Method, scoped)


def is_chief(strategy: tf.distribute.Strategy | None) -> bool:
    """Whether this process is the one that writes."""
    return strategy is None or bool(strategy.extended.should_checkpoint)


def own_share(batch: Any) -> Any:
    """This replica's rows. If they do not divide evenly, the first few are used twice."""
    if isinstance(batch, WordBatch):  # Every replica keeps all the batch's distinct words.
        pieces = batch.pieces and batch.pieces._replace(texts=own_share(batch.pieces.texts))
        return batch._replace(places=own_share(batch.places), pieces=pieces)
    if isinstance(batch, tuple):
        return tuple(map(own_share, batch))
    replica, rows = tf.distribute.get_replica_context(), tf.shape(batch)[0]
    size = -(-rows // replica.num_replicas_in_sync)
    chosen = (tf.cast(replica.replica_id_in_sync_group, tf.int32) * size + tf.range(size)) % rows
    return tf.gather(batch, chosen)


def from_chief(strategy: tf.distribute.Strategy | None, value: Any) -> Any:
    """The chief's `value`, which is anything that JSON holds. Every worker has to call this."""
    if not _has_several_workers(strategy):
        return value
    return json.loads(_broadcast(strategy, json.dumps(value).encode()))


def copy_from_chief(
    strategy: tf.distribute.Strategy | None, variables: Iterable[keras.Variable]
) -> None:
    """Assigning to a mirrored variable, as a restored checkpoint does, reaches no other worker."""
    if not _has_several_workers(strategy):
        return
    # Each broadcast is traced afresh, so the small variables share one.
    small = []
    for variable in variables:
        if math.prod(variable.shape) <= _MOST_VALUES_TO_SHARE_A_BROADCAST:
            small.append(variable)
        else:
            _copy_together(strategy, [variable])
    _copy_together(strategy, small)


def _copy_together(strategy: Any, variables: list[keras.Variable]) -> None:
    arrays = [np.asarray(variable.numpy()) for variable in variables]
    data, start = _broadcast(strategy, b"".join(own.tobytes() for own in arrays)), 0
    for variable, own in zip(variables, arrays, strict=True):
        variable.assign(np.frombuffer(data, own.dtype, own.size, start).reshape(own.shape).copy())
        start += own.nbytes


def _has_several_workers(strategy: tf.distribute.Strategy | None) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def _broadcast(strategy: Any, data: bytes) -> bytes:
    """A gather to which only the first replica gives anything. Collectives take no bytes."""
    words = np.append(np.int64(len(data)), np.frombuffer(data + bytes(-len(data) % 8), np.int64))
    values = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(words[: 1 if replica.replica_id_in_sync_group else None])
    )
    gathered = strategy.gather(values, 0).numpy()
    return gathered[1:].tobytes()[: gathered[0]]
