"""Runs a network over a batch of any size in parts, side by side, inside the graph."""

from collections.abc import Callable

import tensorflow as tf

from mvcnn_tf.graph_ops import has_only_cpus, if_any, ranges

Function = Callable[[tf.Tensor], tf.Tensor]  # texts to `[texts, width]`

MOST_BYTES_UNCUT = 2_000
PART_BYTES = 50_000
PARTS_AT_ONCE = 16
_MOST_BYTES_TIMES_WIDTH = 5_000_000  # in a part
_BYTES_FOR_A_TEXT = 8


def map_in_parts(network: Function, texts: tf.Tensor, width: int, longest: int) -> tf.Tensor:
    """`network` of `texts`, in memory that does not grow with them.

    The parts are alike in bytes, of which a text counts for at most `longest`.
    """
    traced = tf.function(network, [tf.TensorSpec([None], tf.string)], autograph=False)
    sizes = tf.cast(tf.minimum(tf.strings.length(texts), longest) + _BYTES_FOR_A_TEXT, tf.int64)
    total, shape = tf.reduce_sum(sizes), tf.TensorShape([None, width])
    most = min(PART_BYTES, _MOST_BYTES_TIMES_WIDTH // width)

    def in_rounds() -> tf.Tensor:
        rounds = total // (most * PARTS_AT_ONCE) + 1
        at_once = 2 * (total // (2 * most * rounds) + 1)  # even, as the number of cores is
        cuts = tf.range(rounds * at_once + 1) * total // (rounds * at_once)
        bounds = tf.searchsorted(tf.cumsum(sizes, exclusive=True), cuts)
        starts, ends = (tf.reshape(x, [rounds, at_once]) for x in (bounds[:-1], bounds[1:]))

        def one_round(n: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            return n + 1, done.write(n, _side_by_side(traced, texts, starts[n], ends[n], width))

        count = tf.cast(rounds, tf.int32)
        empty = tf.TensorArray(tf.float32, count, infer_shape=False, element_shape=shape)
        _, done = tf.while_loop(
            lambda n, _: n < count, one_round, (0, empty), parallel_iterations=1
        )
        return done.concat()

    results = if_any(total - MOST_BYTES_UNCUT, in_rounds, lambda: traced(texts))
    return tf.ensure_shape(results, shape)


def _side_by_side(
    network: Function, texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, width: int
) -> tf.Tensor:
    """Each op takes one thread. Sharing each among all the cores costs a third more time."""
    if not has_only_cpus():
        return network(texts[starts[0] : ends[-1]])
    rows = tf.reduce_max(ends - starts)

    def padded(start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
        return tf.pad(network(texts[start:end]), [[0, rows - (end - start)], [0, 0]])

    bound = tf.TensorSpec([], tf.int32)
    function = tf.function(padded, autograph=False).get_concrete_function(bound, bound)
    (results,) = tf.raw_ops.MapDefun(
        arguments=[starts, ends],
        captured_inputs=function.captured_inputs,
        output_types=[tf.float32],
        output_shapes=[tf.TensorShape([None, width])],
        f=function,
        max_intra_op_parallelism=1,
    )
    firsts = rows * tf.range(tf.size(starts))
    return tf.gather(tf.reshape(results, [-1, width]), ranges(firsts, firsts + ends - starts)[1])
