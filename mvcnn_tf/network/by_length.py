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

    def group(done: tf.Tensor, results: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        longest = tf.maximum(lengths[order[done]], 1)
        rows = order[done : done + tf.maximum(_TOKENS_AT_ONCE // longest, 1)]
        spans = (tf.gather(starts, rows), tf.gather(lengths, rows))
        padded = padded_rows(values_at, *spans, longest, padding)
        results = tf.tensor_scatter_nd_update(results, rows[:, None], network(padded))
        return done + tf.size(rows), results

    _, results = tf.while_loop(
        lambda done, _: done < tf.size(order),
        group,
        (tf.constant(0), tf.zeros([tf.size(order), width])),
        parallel_iterations=2,
    )
    return results
