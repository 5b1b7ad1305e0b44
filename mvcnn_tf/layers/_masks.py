"""Masks are Keras's usual `[batch, time]`. One may carry a finer mask, where features end apart."""

import math

import numpy as np
import tensorflow as tf

Shape = tuple[int | None, ...]


def flatten_features(x: tf.Tensor) -> tf.Tensor:
    """`[batch, time, ...]` to `[batch, time, features]`; a `[batch, time]` mask gets one."""
    shape = tf.shape(x)
    return tf.reshape(x, [shape[0], shape[1], math.prod(x.shape[2:])])


def spread(by_group: tf.Tensor, group_size: int) -> tf.Tensor:
    """From a value for each group of adjacent features to one for each; a lone group stays."""
    groups = by_group.shape[2]
    return (
        by_group
        if groups == 1
        else tf.gather(by_group, np.repeat(range(groups), group_size), axis=2)
    )


def time_mask(by_group: tf.Tensor, group_size: int) -> tf.Tensor:
    """A `[batch, time]` mask that stock layers can read, with the finer one riding along."""
    mask = tf.reduce_any(by_group, 2)
    mask._by_feature = spread(by_group, group_size)
    return mask


def feature_mask(x: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    """The mask of `x` as `[batch, time, 1 or features]`; all true if there is none."""
    if mask is None:
        return tf.ones(tf.concat([tf.shape(x)[:2], [1]], 0), tf.bool)
    finer = getattr(mask, "_by_feature", None)
    if finer is not None and finer.shape[2:] == x.shape[2:]:
        return finer
    return flatten_features(tf.cast(mask, tf.bool))


def count_steps(x: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    """The number of unmasked time steps in each sentence, `[batch]`."""
    return tf.reduce_sum(tf.cast(tf.reduce_any(feature_mask(x, mask), 2), tf.int32), 1)
