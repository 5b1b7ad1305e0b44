"""Finds the k largest of each of many short columns, for all columns at once.

`top_k` takes one column at a time, and mispredicts a branch at every other comparison. A sorting
network makes the same comparisons for every column, so each is one vector operation.
"""

import functools

import numpy as np
import tensorflow as tf

LONGEST = 64  # a power of two


def k_max_positions(scores: tf.Tensor, k: tf.Tensor, width: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """Ascending positions of each feature's k best scores, `[batch, width, features]`.

    `scores` is `[batch, time, features]`, with -inf for padding, and `k` is `[batch, 1, 1]`. Ties
    go to the earlier position. `end` fills the places that are left over.
    """
    batch, time, features = tf.shape(scores)[0], tf.shape(scores)[1], scores.shape[2]
    sentences = tf.range(batch)
    # [time, batch, features]. Gathering whole rows is several times faster than transposing.
    columns = tf.gather(
        tf.reshape(scores, [-1, features]), sentences * time + tf.range(time)[:, None]
    )
    descending = tf.reshape(_sorted(columns), [-1, features])
    kth = tf.gather(descending, (tf.reshape(k, [-1]) - 1) * batch + sentences)
    kth = tf.maximum(kth, tf.float32.min)  # so that padding never reaches it

    # How many values have been kept up to each step. Ties with the kth fill what room is left.
    above, reaching = _running_count(columns > kth), _running_count(columns >= kth)
    room = tf.cast(k[:, 0], tf.float32) - above[-1]
    kept = tf.cast(tf.minimum(reaching, above + room), tf.int32)

    # The nth kept value is at the first step whose count is n. Counts of 0 are thrown away.
    first_slots = sentences[:, None] * (width + 1) * features + tf.range(features)
    steps = tf.broadcast_to(tf.range(time)[:, None, None], tf.shape(kept))
    slots = batch * (width + 1) * features
    positions = tf.math.unsorted_segment_min(steps, kept * features + first_slots, slots)
    return tf.minimum(tf.reshape(positions, [batch, width + 1, features])[:, 1:], end)


def _sorted(columns: tf.Tensor) -> tf.Tensor:
    """Along the first axis, the largest first."""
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


def _running_count(marks: tf.Tensor) -> tf.Tensor:
    """Along the first axis. A product with a triangle of ones is ten times faster than `cumsum`."""
    steps = tf.range(tf.shape(marks)[0])
    triangle = tf.cast(steps[:, None] >= steps, tf.float32)
    counts = triangle @ tf.reshape(tf.cast(marks, tf.float32), [tf.size(steps), -1])
    return tf.reshape(counts, tf.shape(marks))
