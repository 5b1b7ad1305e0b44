"""Runs a network over texts of any lengths with little padding, inside the graph."""

from collections.abc import Callable

import tensorflow as tf

_TOKENS_AT_ONCE = 4096


def map_by_length(
    network: Callable[[tf.Tensor], tf.Tensor], ids: tf.RaggedTensor, width: int
) -> tf.Tensor:
    """`network` of each row of `ids`, as `[batch, width]`, taken in groups of like length.

    So one long text does not make the whole batch long, and memory does not grow with the batch.
    """
    lengths = tf.cast(ids.row_lengths(), tf.int32)
    starts = tf.cast(ids.row_starts(), tf.int32) + 1
    flat = tf.concat([tf.zeros([1], ids.dtype), ids.flat_values], 0)  # padding gathers position 0
    order = tf.argsort(lengths, direction="DESCENDING")

    def group(done: tf.Tensor, results: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        longest = tf.maximum(lengths[order[done]], 1)
        rows = order[done : done + tf.maximum(_TOKENS_AT_ONCE // longest, 1)]
        offsets = tf.range(longest)
        real = offsets < tf.gather(lengths, rows)[:, None]
        padded = tf.gather(flat, tf.where(real, tf.gather(starts, rows)[:, None] + offsets, 0))
        results = tf.tensor_scatter_nd_update(results, rows[:, None], network(padded))
        return done + tf.size(rows), results

    _, results = tf.while_loop(
        lambda done, _: done < tf.size(order),
        group,
        (tf.constant(0), tf.zeros([tf.size(order), width])),
        parallel_iterations=2,
    )
    return results
