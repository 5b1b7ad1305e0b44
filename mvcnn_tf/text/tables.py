"""String look-up tables that outlive the graph being traced."""

from collections.abc import Sequence

import tensorflow as tf


def static_table(
    keys: Sequence[str], values: Sequence[str] | Sequence[int], default: str | int
) -> tf.lookup.StaticHashTable:
    """A table from `keys` to `values`, which are of the type of `default`."""
    dtype = tf.string if isinstance(default, str) else tf.int32
    with tf.init_scope():
        pairs = tf.lookup.KeyValueTensorInitializer(
            tf.constant(keys, tf.string), tf.constant(list(values), dtype)
        )
        return tf.lookup.StaticHashTable(pairs, default)
