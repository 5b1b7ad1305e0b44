"""String look-up tables that outlive the graph being traced."""

from collections.abc import Mapping, Sequence

import tensorflow as tf


def string_table(pairs: Mapping[str, str], default: str) -> tf.lookup.StaticHashTable:
    with tf.init_scope():
        filling = tf.lookup.KeyValueTensorInitializer(list(pairs), list(pairs.values()))
        return tf.lookup.StaticHashTable(filling, default)


def position_table(keys: Sequence[str], default: int) -> tf.lookup.StaticHashTable:
    """Gives each key its position."""
    with tf.init_scope():
        return tf.lookup.StaticHashTable(_Counting(keys), default)


class _Counting(tf.lookup.KeyValueTensorInitializer):
    """Counts as it fills the table, so that an export need not store four bytes for each key."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._all_keys = tf.constant(keys, tf.string)
        super().__init__([""], [0])

    def initialize(self, table: tf.lookup.StaticHashTable) -> tf.Operation:
        positions = tf.range(tf.size(self._all_keys))
        return tf.raw_ops.LookupTableImportV2(
            table_handle=table.resource_handle, keys=self._all_keys, values=positions
        )
