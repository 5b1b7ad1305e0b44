"""Sorts many short columns, all at once.

`top_k` takes one column at a time, and mispredicts a branch at every other comparison. A sorting
network makes the same comparisons for every column, so each is one vector operation.
"""

import functools

import numpy as np
import tensorflow as tf

LONGEST = 64  # a power of two


def descending(columns: tf.Tensor) -> tf.Tensor:
    """Sorts along the first axis, which is `LONGEST` at most, with the largest first."""
    time = tf.shape(columns)[0]
    positions = tf.range(time)
    partners, shortest = _rounds()
    partners = tf.boolean_mask(partners, shortest <= time)[:, :time]

    def one_round(number: tf.Tensor, x: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Position i is in `x[rows[i]]`, since putting the rows back would cost another pass."""
        partner = partners[number]
        roles = tf.where(partner >= time, 2, tf.cast(partner < positions, tf.int32))
        firsts, seconds, idle = tf.dynamic_partition(positions, roles, 3)
        one, other, rest = (tf.gather(x, tf.gather(rows, at)) for at in (firsts, seconds, idle))
        x = tf.concat([tf.maximum(one, other), tf.minimum(one, other), rest], 0)
        return number + 1, x, tf.math.invert_permutation(tf.concat([firsts, seconds, idle], 0))

    _, x, rows = tf.while_loop(
        lambda number, *_: number < tf.shape(partners)[0],
        one_round,
        (0, columns, positions),
        parallel_iterations=1,
    )
    return tf.gather(x, rows)


@functools.cache
def _rounds() -> tuple[np.ndarray, np.ndarray]:
    """For each round, each position's partner or `LONGEST`, and the shortest column that needs it.

    This is Batcher's merge exchange (Knuth, The Art of Computer Programming, algorithm 5.2.2 M),
    in his letters. Less the pairs that reach past its end, it sorts any shorter column too.
    """
    powers = [1 << n for n in reversed(range(LONGEST.bit_length() - 1))]
    partners, shortest = [], []
    for p in powers:
        passes = [(p, 0, p), *((q - p, p, q) for q in powers if q > p)]
        for d, r, q in passes:
            partner = np.full(LONGEST, LONGEST, np.int32)
            for i in range(LONGEST - d):
                if i & p == r:
                    partner[i], partner[i + d] = i + d, i
            partners.append(partner)
            shortest.append(q + 1)
    return np.array(partners), np.array(shortest, np.int32)
