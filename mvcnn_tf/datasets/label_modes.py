"""Labels as the numbers that Keras's own losses take."""

from collections.abc import Iterable

import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.examples import as_texts
from mvcnn_tf.datasets.official import is_official, mark_official

LABEL_MODES = ("string", "int", "categorical", "binary")

_ROWS_AT_ONCE = 4096


def sorted_labels(splits: Iterable[tf.data.Dataset]) -> list[str]:
    """Each string label of these rows once."""
    labels: set[bytes] = set()
    for rows in splits:
        for chunk in rows.ragged_batch(_ROWS_AT_ONCE):
            labels.update(tf.unique(tf.reshape(chunk[1], [-1])).y.numpy())
    return [label.decode() for label in sorted(labels)]


def with_numeric_labels(rows: tf.data.Dataset, names: list[str], mode: str) -> tf.data.Dataset:
    """The rows, with labels of the type and shape that `text_dataset_from_directory` gives."""
    is_multi_label = rows.element_spec[1].shape.rank == 1
    if is_multi_label and mode != "categorical":
        raise InputError(
            f"A text here can have several labels, which label_mode={mode!r} cannot hold. "
            "Pass label_mode='categorical'."
        )
    if mode == "binary" and len(names) != 2:
        raise InputError(
            f"label_mode='binary' needs two classes, and the data has {len(names)}. "
            "Pass label_mode='int'."
        )
    numbers = tf.lookup.KeyValueTensorInitializer(as_texts(names), tf.range(len(names)))
    table = tf.lookup.StaticHashTable(numbers, -1)

    def encoded(label: tf.Tensor) -> tf.Tensor:
        number = table.lookup(label)
        if mode == "int":
            return number
        if mode == "binary":
            return tf.cast(number, tf.float32)[None]
        marks = tf.one_hot(number, len(names))
        return tf.minimum(tf.reduce_sum(marks, 0), 1) if is_multi_label else marks

    numeric = rows.map(lambda text, label, *weight: (text, encoded(label), *weight))
    if is_official(rows):
        mark_official(numeric)
    return numeric
