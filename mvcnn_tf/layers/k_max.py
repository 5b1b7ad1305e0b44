"""The arithmetic of dynamic k-max pooling, which the layer and a folded network share."""

import tensorflow as tf

from mvcnn_tf import internals
from mvcnn_tf.layers.masks import Mask, flatten_features

# Up to this k, k passes of max over time are faster than top_k, which works a row at a time.
_SMALL_K = 8


def dynamic_k_max(
    x: tf.Tensor, mask: Mask, lengths: tf.Tensor | None, k_top: int, layer: int, total_layers: int
) -> tuple[tf.Tensor, Mask | None]:
    """What `DynamicKMaxPooling` gives, and its mask. The top layer has none."""
    if layer == total_layers:
        return _k_max(x, mask, k_top, k_top), None

    def k_for(length: tf.Tensor) -> tf.Tensor:
        # In integers: with floats, ceil(2 / 3 * s) can come out one too high.
        return tf.maximum(k_top, -((layer - total_layers) * length // total_layers))

    lengths = mask.lengths() if lengths is None else tf.cast(lengths, tf.int32)
    k = k_for(tf.reshape(lengths, [-1, 1, 1]))
    if internals.is_tracing_for_xla():
        # XLA needs a width that follows from shapes alone. The first layer's input is at least as
        # long as the sentence, and a later layer's at least as long as its own k.
        time = tf.shape(x)[1]
        width = k_for(time) if layer == 1 else tf.maximum(k_top, time)
    else:
        width = tf.maximum(k_top, tf.reduce_max(k))
    return _k_max(x, mask, k, width), Mask(tf.range(width) < k[:, 0])


def _k_max(inputs: tf.Tensor, mask: Mask, k: int | tf.Tensor, width: int | tf.Tensor) -> tf.Tensor:
    # One more masked step holds the zero that fills unused places.
    end = tf.shape(inputs)[1]
    padding = [[0, 0], [0, tf.maximum(width - end, 1)], [0, 0]]
    x = tf.pad(flatten_features(inputs), padding)
    scores = tf.maximum(tf.cast(tf.stop_gradient(x), tf.float32), tf.float32.min)
    scores = _only(tf.pad(mask.over(inputs), padding), scores)

    if isinstance(k, int) and k <= _SMALL_K:
        positions = _by_repeated_max(scores, k, end)
    else:
        positions = _by_top_k(scores, k, width, end)
    return tf.reshape(_take(x, positions), [tf.shape(x)[0], width, *inputs.shape[2:]])


def _only(keep: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """`scores`, with -inf where not `keep`. On a CPU, a `where` that broadcasts is much slower."""
    return tf.minimum(scores, (tf.cast(keep, tf.float32) - 0.5) * float("inf"))


def _by_repeated_max(scores: tf.Tensor, k: int, end: tf.Tensor) -> tf.Tensor:
    """Ascending positions of the k best scores, `[batch, k, features]`; `end` if none is left."""
    steps = tf.cast(tf.range(tf.shape(scores)[1])[:, None], tf.float32)
    last = tf.cast(end, tf.float32)
    countdown = last - steps
    chosen: list[tf.Tensor] = []
    for _ in range(k):
        best = tf.maximum(tf.reduce_max(scores, 1, keepdims=True), tf.float32.min)
        to_end = tf.reduce_max(tf.cast(scores >= best, tf.float32) * countdown, 1, keepdims=True)
        position = last - to_end
        scores = _only(tf.not_equal(steps, position), scores)
        for index, earlier in enumerate(chosen):  # an insertion sort
            chosen[index], position = tf.minimum(earlier, position), tf.maximum(earlier, position)
        chosen.append(position)
    return tf.cast(tf.concat(chosen, 1), tf.int32)


def _by_top_k(scores: tf.Tensor, k: tf.Tensor, width: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """The same for a k that differs between sentences, `[batch, width, features]`."""
    best, positions = tf.math.top_k(tf.transpose(scores, [0, 2, 1]), width)
    kept = (tf.range(width) < k) & tf.not_equal(best, float("-inf"))
    # XLA's fast top_k takes float32 only.
    positions = tf.cast(tf.where(kept, positions, end), tf.float32)
    ascending = -tf.math.top_k(-positions, width).values
    return tf.transpose(tf.cast(ascending, tf.int32), [0, 2, 1])


def _take(x: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """`x[b, positions[b, j, f], f]`."""
    batch, time, features = tf.unstack(tf.shape(x))
    flat = (tf.range(batch)[:, None, None] * time + positions) * features + tf.range(features)
    return tf.gather(tf.reshape(x, [-1]), flat)
