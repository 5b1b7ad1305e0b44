"""Masks are Keras's usual `[batch, time]`. One may carry a finer mask, where features end apart."""

import math

import tensorflow as tf

Shape = tuple[int | None, ...]


def flatten_features(x: tf.Tensor) -> tf.Tensor:
    """`[batch, time, ...]` to `[batch, time, features]`; a `[batch, time]` mask gets one."""
    shape = tf.shape(x)
    return tf.reshape(x, [shape[0], shape[1], math.prod(x.shape[2:])])


def time_mask(mask: tf.Tensor, by_feature: tf.Tensor) -> tf.Tensor:
    """`mask`, which stock layers can read, with the finer one riding along."""
    mask._by_feature = by_feature
    return mask


def real_steps(x: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    """The time steps at which any feature of `x` is unmasked, `[batch, time]`."""
    if mask is not None and mask.shape.rank == 2:
        return tf.cast(mask, tf.bool)
    return tf.reduce_any(feature_mask(x, mask), 2)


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
    return tf.reduce_sum(tf.cast(real_steps(x, mask), tf.int32), 1)
