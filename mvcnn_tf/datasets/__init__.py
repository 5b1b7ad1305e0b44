"""Benchmark data sets and users' files, as `tf.data` pipelines of (text, label)."""

from mvcnn_tf.datasets.loading import NAMES, Splits, load

__all__ = ["NAMES", "Splits", "load"]
