"""Knows the datasets that we made ourselves.

The benchmarks' own splits are scored whole, so that results can be compared. A fixed dataset gives
the same rows each time, so `fit` reads it only once.
"""

import weakref
from typing import Any

import tensorflow as tf

_SPLITS: weakref.WeakSet[tf.data.Dataset] = weakref.WeakSet()
_FIXED: weakref.WeakSet[tf.data.Dataset] = weakref.WeakSet()


def mark_official(*splits: tf.data.Dataset | None) -> None:
    _SPLITS.update(rows for rows in splits if rows is not None)


def mark_fixed(rows: tf.data.Dataset) -> tf.data.Dataset:
    _FIXED.add(rows)
    return rows


def is_fixed(rows: tf.data.Dataset) -> bool:
    return rows in _FIXED


def is_official(rows: Any) -> bool:
    return isinstance(rows, tf.data.Dataset) and rows in _SPLITS
