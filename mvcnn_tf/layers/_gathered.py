"""Word vectors that remember the rows they were gathered from.

A batch repeats its words, so a layer that is linear in each word can work on the distinct ones.
"""

import tensorflow as tf

Source = tuple[tf.Tensor, tf.Tensor]  # rows, places


def gathered(rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`rows[places]`, `[batch, time, width]`. Place 0 is for padding, and its row is zero."""
    vectors = tf.gather(rows, places)
    vectors._source = (rows, places)
    return vectors


def source(vectors: tf.Tensor) -> Source | None:
    """The arguments of `gathered`, if `vectors` come straight from it."""
    return getattr(vectors, "_source", None)
