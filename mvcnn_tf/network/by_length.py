"""Runs a network over texts of any lengths with little padding, inside the graph."""

import functools
from collections.abc import Callable

import tensorflow as tf

from mvcnn_tf.graph_ops import padded_rows

_TOKENS_AT_ONCE = 2048


def map_by_length(
    network: Callable[[tf.Tensor], tf.Tensor], ids: tf.RaggedTensor, width: int
) -> tf.Tensor:
    """`network` of each row of `ids`, as `[batch, width]`, taken in groups of like length.

    So one long text does not make the whole batch long, and memory does not grow with the batch.
    """
    lengths = tf.cast(ids.row_lengths(), tf.int32)
    starts = tf.cast(ids.row_starts(), tf.int32)
    padding = tf.zeros([], ids.dtype)
    values_at = functools.partial(tf.gather, tf.concat([ids.flat_values, [padding]], 0))
    order = tf.argsort(lengths, direction="DESCENDING")

    def group(
        number: tf.Tensor, done: tf.Tensor, results: tf.TensorArray
    ) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray]:
        longest = tf.maximum(lengths[order[done]], 1)
        rows = order[done : done + tf.maximum(_TOKENS_AT_ONCE // longest, 1)]
        spans = (tf.gather(starts, rows), tf.gather(lengths, rows))
        padded = padded_rows(values_at, *spans, longest, padding)
        return number + 1, done + tf.size(rows), results.write(number, network(padded))

    shape = tf.TensorShape([None, width])
    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=shape)
    _, _, results = tf.while_loop(
        lambda _, done, __: done < tf.size(order),
        group,
        (1, 0, empty.write(0, tf.zeros([0, width]))),  # so that no texts give no rows
        parallel_iterations=2,
    )
    return tf.ensure_shape(tf.gather(results.concat(), tf.math.invert_permutation(order)), shape)
