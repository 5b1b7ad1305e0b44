"""Knows the benchmarks' own splits, which are scored whole so that results can be compared."""

import weakref
from typing import Any

import tensorflow as tf

_SPLITS: weakref.WeakSet[tf.data.Dataset] = weakref.WeakSet()


def mark_official(*splits: tf.data.Dataset | None) -> None:
    _SPLITS.update(rows for rows in splits if rows is not None)


def is_official(rows: Any) -> bool:
    return isinstance(rows, tf.data.Dataset) and rows in _SPLITS
