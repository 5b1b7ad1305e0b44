"""The one scheme: a value is a whole number, by default from -127 to 127, times a scale."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class Quantized(NamedTuple):
    """An array that is `values * scales`. The scales are one a row, one a column, or one in all."""

    values: Any
    scales: Any


class Sparse(NamedTuple):
    """A table whose row i is `rows[places[i]]`, so that all its empty rows are stored as one."""

    places: Any
    rows: Any


def quantize(
    array: np.ndarray, axis: int | None, finest_step: float = 1e-14, dtype: Any = np.int8
) -> Quantized:
    """The values along `axis` share a scale; with None, all do. No scale is below `finest_step`."""
    largest = np.abs(array).max(axis, keepdims=True)
    scales = np.maximum(largest / np.iinfo(dtype).max, finest_step).astype(np.float32)
    return Quantized(np.rint(array / scales).astype(dtype), scales)


def take_rows(table: Any, rows: tf.Tensor) -> tf.Tensor:
    """Some rows of a table that may be `Quantized` or `Sparse`.

    Pass variables as they are: reading one as a tensor would copy the whole table.
    """
    if isinstance(table, Sparse):
        return take_rows(table.rows, tf.gather(table.places, rows))
    if not isinstance(table, Quantized):
        return tf.gather(table, rows)
    scales = tf.gather(table.scales, rows) if table.scales.shape[0] > 1 else table.scales[0]
    return tf.cast(tf.gather(table.values, rows), tf.float32) * scales


def row_count(table: Any) -> int:
    return (table[0] if isinstance(table, Quantized | Sparse) else table).shape[0]
