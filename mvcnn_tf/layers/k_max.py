"""The arithmetic of dynamic k-max pooling, which the layer and a folded network share."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mvcnn_tf import internals
from mvcnn_tf.graph_ops import if_any
from mvcnn_tf.layers import sorting_network
from mvcnn_tf.layers.masks import Mask, flatten_features

# From scores, k, the output's width and the position of a zero, to the ascending positions of each
# feature's k best scores, `[batch, width, features]`. The zero's fills the places left over.
Method = Callable[[tf.Tensor, Any, Any, tf.Tensor], tf.Tensor]

# Up to this k, k passes of max over time are faster than top_k, which works a row at a time.
_SMALL_K = 8
# On fewer columns than this, starting a sorting network's many ops costs more than top_k does.
_MANY_COLUMNS = 800


def dynamic_k_max(
    x: tf.Tensor,
    mask: Mask,
    lengths: tf.Tensor | None,
    k_top: int,
    layer: int,
    total_layers: int,
    portable: bool,
) -> tuple[tf.Tensor, Mask | None]:
    """What `DynamicKMaxPooling` gives, and its mask. The top layer has none.

    If `portable`, the graph has no loop or branch, so that any other runtime can take it.
    """
    if layer == total_layers:
        by_method = _by_repeated_max if k_top <= _SMALL_K else _by_top_k
        return _k_max(x, mask, k_top, k_top, by_method), None

    def k_for(length: tf.Tensor) -> tf.Tensor:
        return tf.maximum(k_top, share_of_length(length, layer, total_layers))

    lengths = mask.lengths() if lengths is None else tf.cast(lengths, tf.int32)
    k = k_for(tf.reshape(lengths, [-1, 1, 1]))
    if internals.is_tracing_for_xla():
        # XLA needs a width that follows from shapes alone. The first layer's input is at least as
        # long as the sentence, and a later layer's at least as long as its own k.
        time, portable = tf.shape(x)[1], True
        width = k_for(time) if layer == 1 else tf.maximum(k_top, time)
    else:
        width = tf.maximum(k_top, tf.reduce_max(k))
    pooled = _k_max(x, mask, k, width, _by_top_k if portable else _by_the_faster_way)
    return pooled, Mask(tf.range(width) < k[:, 0])


def share_of_length(length: Any, layer: int, total_layers: int) -> Any:
    """The paper's ceil((L - l) / L * s), for a number or a tensor. k is this, or `k_top` if larger.

    It is in integers: with floats, ceil(2 / 3 * s) can come out one too high. None of them is
    negative, because ONNX rounds a quotient towards zero.
    """
    return ((total_layers - layer) * length + total_layers - 1) // total_layers


def _k_max(inputs: tf.Tensor, mask: Mask, k: Any, width: Any, find: Method) -> tf.Tensor:
    # One more masked step holds the zero that fills unused places.
    end = tf.shape(inputs)[1]
    padding = [[0, 0], [0, tf.maximum(width - end, 1)], [0, 0]]
    x = tf.pad(flatten_features(inputs), padding)
    scores = tf.maximum(tf.cast(tf.stop_gradient(x), tf.float32), tf.float32.min)
    scores = _only(tf.pad(mask.over(inputs), padding), scores)
    positions = find(scores, k, width, end)
    return tf.reshape(_take(x, positions), [tf.shape(x)[0], width, *inputs.shape[2:]])


def _only(keep: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """`scores`, with -inf where not `keep`. On a CPU, a `where` that broadcasts is much slower."""
    return tf.minimum(scores, (tf.cast(keep, tf.float32) - 0.5) * float("inf"))


def _by_repeated_max(scores: tf.Tensor, k: int, width: int, end: tf.Tensor) -> tf.Tensor:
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
    best, positions = tf.math.top_k(tf.transpose(scores, [0, 2, 1]), width)
    kept = (tf.range(width) < k) & tf.not_equal(best, float("-inf"))
    # XLA's fast top_k takes float32 only.
    positions = tf.cast(tf.where(kept, positions, end), tf.float32)
    ascending = -tf.math.top_k(-positions, width).values
    return tf.transpose(tf.cast(ascending, tf.int32), [0, 2, 1])


def _by_the_faster_way(
    scores: tf.Tensor, k: tf.Tensor, width: tf.Tensor, end: tf.Tensor
) -> tf.Tensor:
    batch, time = tf.shape(scores)[0], tf.shape(scores)[1]
    given = (scores, k, width, end)

    def of_short_texts() -> tf.Tensor:
        suits_network = tf.cast(batch * scores.shape[2] >= _MANY_COLUMNS, tf.int32)
        return if_any(suits_network, lambda: _by_sorting(*given), lambda: _by_top_k(*given))

    return if_any(time - sorting_network.LONGEST, lambda: _by_selection(*given), of_short_texts)


def _by_sorting(scores: tf.Tensor, k: tf.Tensor, width: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    batch, columns = tf.shape(scores)[0], _time_first(scores)
    descending = tf.reshape(sorting_network.descending(columns), [-1, scores.shape[2]])
    kth = tf.gather(descending, (tf.reshape(k, [-1]) - 1) * batch + tf.range(batch))
    return _reaching(kth, columns, k, width, end, _short_running_count)


def _by_selection(scores: tf.Tensor, k: tf.Tensor, width: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """The time that this takes is linear in the texts' length, where any sort takes more."""
    # The op takes one rank for all texts, so infinities make up for a k that is less than `width`.
    spare = width - k
    fillers = tf.where(tf.range(tf.reduce_max(spare)) < spare, float("inf"), float("-inf"))
    rows = tf.concat(
        [tf.transpose(scores, [0, 2, 1]), tf.tile(fillers, [1, scores.shape[2], 1])], 2
    )
    kth = tf.raw_ops.NthElement(input=rows, n=width - 1, reverse=True)
    return _reaching(kth, _time_first(scores), k, width, end, tf.cumsum)


def _reaching(
    kth: tf.Tensor,
    columns: tf.Tensor,
    k: tf.Tensor,
    width: tf.Tensor,
    end: tf.Tensor,
    running_count: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """What a `Method` gives, from the kth best of each of `columns`, `[time, batch, features]`."""
    time, batch, features = tf.shape(columns)[0], tf.shape(columns)[1], columns.shape[2]
    kth = tf.maximum(kth, tf.float32.min)  # so that padding never reaches it

    # How many values have been kept up to each step. Ties with the kth fill what room is left.
    above = running_count(tf.cast(columns > kth, tf.float32))
    reaching = running_count(tf.cast(columns >= kth, tf.float32))
    room = tf.cast(k[:, 0], tf.float32) - above[-1]
    kept = tf.cast(tf.minimum(reaching, above + room), tf.int32)

    # The nth kept value is at the first step whose count is n. Counts of 0 are thrown away.
    first_slots = tf.range(batch)[:, None] * (width + 1) * features + tf.range(features)
    steps = tf.broadcast_to(tf.range(time)[:, None, None], tf.shape(kept))
    slots = batch * (width + 1) * features
    positions = tf.math.unsorted_segment_min(steps, kept * features + first_slots, slots)
    return tf.minimum(tf.reshape(positions, [batch, width + 1, features])[:, 1:], end)


def _time_first(scores: tf.Tensor) -> tf.Tensor:
    """Gathering whole rows is several times faster than transposing."""
    batch, time = tf.shape(scores)[0], tf.shape(scores)[1]
    rows = tf.range(batch) * time + tf.range(time)[:, None]
    return tf.gather(tf.reshape(scores, [-1, scores.shape[2]]), rows)


def _short_running_count(marks: tf.Tensor) -> tf.Tensor:
    """On a short first axis, a product with a triangle is ten times faster than `cumsum`."""
    steps = tf.range(tf.shape(marks)[0])
    triangle = tf.cast(steps[:, None] >= steps, tf.float32)
    return tf.reshape(triangle @ tf.reshape(marks, [tf.size(steps), -1]), tf.shape(marks))


def _take(x: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """`x[b, positions[b, j, f], f]`."""
    batch, time, features = tf.unstack(tf.shape(x))
    flat = (tf.range(batch)[:, None, None] * time + positions) * features + tf.range(features)
    return tf.gather(tf.reshape(x, [-1]), flat)
