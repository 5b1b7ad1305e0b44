"""Optimizers, training settings and pretraining."""

from mvcnn_tf.training.optimizers import RowwiseAdagrad, RowwiseAdam

__all__ = ["RowwiseAdagrad", "RowwiseAdam"]
