"""Operations on rows that lie end to end, in as few TensorFlow ops as they can take.

For one short text, the number of ops in the graph decides the latency.
"""

from collections.abc import Callable
from typing import TypeVar

import tensorflow as tf

from mvcnn_tf import internals

Result = TypeVar("Result")


def ranges(starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The splits and the values of `range(start, end)` for each pair."""
    return tf.raw_ops.RaggedRange(
        starts=starts, limits=ends, deltas=tf.ones([], starts.dtype), Tsplits=tf.int32
    )


def row_numbers(splits: tf.Tensor) -> tf.Tensor:
    """The row of each value. `tf.repeat` needs a padded mask for this, and `tf.cumsum` is slow."""
    lengths = tf.cast(splits[1:] - splits[:-1], tf.int64)
    starts = tf.range(tf.size(lengths, tf.int64) * 2**31, delta=2**31)
    return tf.cast(tf.bitwise.right_shift(ranges(starts, starts + lengths)[1], 31), tf.int32)


def distinct_in_each(rows: tf.Tensor, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's distinct int64 `values`, which are below 2**31: the row's number, the value."""
    keys = tf.unique(tf.cast(rows, tf.int64) * 2**31 + values).y
    numbers = tf.cast(tf.bitwise.right_shift(keys, 31), tf.int32)
    return numbers, tf.bitwise.bitwise_and(keys, 2**31 - 1)


def distinct_places(padded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct values of `[batch, time]`, with padding's 0 first, and each one's place."""
    values, places = tf.unique(
        tf.concat([tf.zeros([1], padded.dtype), tf.reshape(padded, [-1])], 0)
    )
    return values, tf.reshape(places[1:], tf.shape(padded))


def padded_rows(
    values_at: Callable[[tf.Tensor], tf.Tensor],
    starts: tf.Tensor,
    lengths: tf.Tensor,
    width: tf.Tensor,
    padding: tf.Tensor | int,
) -> tf.Tensor:
    """`[rows, width]`. There has to be a value at position 0, even if all rows are empty."""
    offsets = tf.range(width)
    real = offsets < lengths[:, None]
    return tf.where(real, values_at(tf.where(real, starts[:, None] + offsets, 0)), padding)


def padded(rows: tf.RaggedTensor) -> tf.Tensor:
    """Pads the rows with zeros, to at least one column even if all are empty."""
    dense = rows.to_tensor()
    return tf.pad(dense, [[0, 0], [0, tf.maximum(1 - tf.shape(dense)[1], 0)]])


def spread(values: tf.Tensor, slots: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """`size` zeros, with `values` in the ascending `slots`. `tf.scatter_nd` is ten times slower."""
    return tf.raw_ops.SparseToDense(
        sparse_indices=slots,
        output_shape=[size],
        sparse_values=values,
        default_value=0,
        validate_indices=False,
    )


def has_only_cpus() -> bool:
    """A function that is not inlined runs on one device, and no other has the string ops."""
    return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())


def if_any(marks: tf.Tensor, then: Callable[[], Result], otherwise: Callable[[], Result]) -> Result:
    """`then()` if any of the integer `marks` is above 0."""
    result = tf.cond(tf.reduce_max(marks) > 0, then, otherwise)
    if has_only_cpus() and not tf.executing_eagerly():
        internals.keep_as_branch(result)
    return result
