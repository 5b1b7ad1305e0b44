"""Dynamic k-max pooling."""

from typing import Any

import keras
import tensorflow as tf

from mvcnn_tf.layers._masks import Shape, count_steps, feature_mask, flatten_features

# Up to this k, k passes of max over time are faster than top_k, which works a row at a time.
_SMALL_K = 8


@keras.saving.register_keras_serializable("mvcnn_tf")
class DynamicKMaxPooling(keras.layers.Layer):
    """Keeps each feature's k largest values, in their order (Kalchbrenner et al., 2014).

    In layer i of L, k = max(k_top, ceil((L - i) / L * s)), where s is the sentence's own length.
    Ties go to the earlier position, masked steps never compete, and fewer than k values are
    followed by zeros.

    Input `[batch, time, ...]`. The top layer's output is `[batch, k_top, ...]`, with no mask.
    A lower layer's is padded on axis 1, and masked past each sentence's k.

    Args:
        k_top: k in the top layer, and the least k in the others.
        layer: i, counted from 1.
        total_layers: L.

    Call arguments:
        sentence_lengths: s, `[batch]`. The default is the number of unmasked steps, which after
            a wide convolution is more than s; take `SentenceLengths` of the word vectors.

    >>> x = tf.constant([[[3.0], [1.0], [5.0], [4.0]]])
    >>> DynamicKMaxPooling(k_top=3)(x).numpy().ravel().tolist()
    [3.0, 5.0, 4.0]
    """

    def __init__(self, k_top: int, layer: int = 1, total_layers: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if k_top < 1 or not 1 <= layer <= total_layers:
            raise ValueError(
                f"Need k_top >= 1 and 1 <= layer <= total_layers, got {k_top=}, {layer=} and "
                f"{total_layers=}."
            )
        self.k_top = k_top
        self.layer = layer
        self.total_layers = total_layers
        self.input_spec = keras.InputSpec(min_ndim=2)

    def call(
        self,
        inputs: tf.Tensor,
        sentence_lengths: tf.Tensor | None = None,
        mask: tf.Tensor | None = None,
        inputs_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        # Keras fills in `mask` for a call with one tensor, and `inputs_mask` for one with two.
        mask = inputs_mask if mask is None else mask
        if self.layer == self.total_layers:
            k = width = self.k_top
        else:
            if sentence_lengths is None:
                sentence_lengths = count_steps(inputs, mask)
            k = self._k(tf.reshape(tf.cast(sentence_lengths, tf.int32), [-1, 1, 1]))
            width = self._width(k, tf.shape(inputs)[1])

        # One more masked step holds the zero that fills unused places.
        end = tf.shape(inputs)[1]
        padding = [[0, 0], [0, tf.maximum(width - end, 1)], [0, 0]]
        x = tf.pad(flatten_features(inputs), padding)
        real = tf.pad(feature_mask(inputs, mask), padding)
        scores = tf.maximum(tf.cast(tf.stop_gradient(x), tf.float32), tf.float32.min)
        scores = _only(real, scores)

        if isinstance(k, int) and k <= _SMALL_K:
            positions = _by_repeated_max(scores, k, end)
        else:
            positions = _by_top_k(scores, k, width, end)
        pooled = tf.reshape(_take(x, positions), [tf.shape(x)[0], width, *inputs.shape[2:]])
        if not isinstance(k, int):
            # Set here because compute_mask is not given the sentence lengths.
            pooled._keras_mask = tf.range(width) < k[:, 0]
        return pooled

    def _k(self, lengths: tf.Tensor) -> tf.Tensor:
        above = self.total_layers - self.layer
        # In integers: with floats, ceil(2 / 3 * s) can come out one too high.
        return tf.maximum(self.k_top, -(-above * lengths // self.total_layers))

    def _width(self, k: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        if tf.__internal__.get_enclosing_xla_context() is None:
            return tf.maximum(self.k_top, tf.reduce_max(k))
        # XLA needs a width that follows from shapes alone. The first layer's input is at least as
        # long as the sentence, and a later layer's at least as long as its own k.
        return self._k(time) if self.layer == 1 else tf.maximum(self.k_top, time)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None

    def compute_output_spec(
        self, inputs: keras.KerasTensor, *args: Any, **kwargs: Any
    ) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        width = self.k_top if self.layer == self.total_layers else None
        return (input_shape[0], width, *input_shape[2:])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "k_top": self.k_top,
            "layer": self.layer,
            "total_layers": self.total_layers,
        }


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
