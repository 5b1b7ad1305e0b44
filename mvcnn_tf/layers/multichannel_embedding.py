"""Several tables of word vectors over one vocabulary."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers.mask_reading import note_masked
from mvcnn_tf.layers.masks import Shape
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.layers.weight_options import stored_options
from mvcnn_tf.quantization import Quantized, quantize, take_rows
from mvcnn_tf.scopes import outside_strategy


@keras.saving.register_keras_serializable("mvcnn_tf")
class MultichannelEmbedding(keras.layers.Layer):
    """Looks each word up in every channel and joins the vectors (Yin and Schütze, 2015).

    Id 0 is padding: it is masked, and its vector is zero. Gradients are sparse, so with an
    optimizer from `mvcnn_tf.training` a step costs the same for any size of vocabulary.

    Input int `[batch, time]`, output `[batch, time, sum(dims)]`.

    Args:
        vocabulary_size: The number of rows in each table, padding included.
        dims: The width of each channel.
        frozen: Positions in `dims` of the channels that training leaves alone.
        quantized: Positions of channels stored as int8 with one scale a row. They are frozen too.
        embeddings_initializer: As in `Embedding`, like the regularizer and the constraint.
        weights: The vectors to start with: a `[vocabulary_size, dim]` array for each channel, or
            one array with the channels side by side.

    >>> MultichannelEmbedding(1000, dims=(50, 25), frozen=[1])(tf.constant([[7, 4, 0]])).shape
    TensorShape([1, 3, 75])
    """

    def __init__(
        self,
        vocabulary_size: int,
        dims: Sequence[int],
        frozen: Sequence[int] = (),
        quantized: Sequence[int] = (),
        embeddings_initializer: Any = "uniform",
        embeddings_regularizer: Any = None,
        embeddings_constraint: Any = None,
        weights: np.ndarray | Sequence[np.ndarray] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if vocabulary_size < 1 or not dims or min(dims) < 1:
            raise ValueError(f"Need positive sizes, got {vocabulary_size=} and {dims=}.")
        if not {*frozen, *quantized} <= set(range(len(dims))):
            raise ValueError(f"{frozen=} and {quantized=} must be positions in {dims=}.")
        self.vocabulary_size = vocabulary_size
        self.dims = self.table_dims = tuple(dims)  # which differ in a `FactorisedEmbedding`
        self.frozen = tuple(sorted({*frozen, *quantized}))
        self.quantized = tuple(quantized)
        self.embeddings_initializer = keras.initializers.get(embeddings_initializer)
        self.embeddings_regularizer = keras.regularizers.get(embeddings_regularizer)
        self.embeddings_constraint = keras.constraints.get(embeddings_constraint)
        self.autocast = False
        if weights is not None:
            self._start_with(weights)

    def _start_with(self, weights: Any) -> None:
        arrays = list(weights) if np.ndim(weights[0]) == 2 else [weights]
        shapes = [np.shape(array) for array in arrays]
        by_channel = [(self.vocabulary_size, dim) for dim in self.dims]
        if shapes not in (by_channel, [(self.vocabulary_size, sum(self.dims))]):
            raise ValueError(f"The weights must have the shapes {by_channel}, not {shapes}.")
        self.build()
        self._fill(np.concatenate(arrays, 1))

    def _fill(self, joined: np.ndarray) -> None:
        for channel, vectors in enumerate(np.split(joined, np.cumsum(self.dims)[:-1], 1)):
            self.set_channel(channel, vectors)

    def build(self, input_shape: Shape | None = None) -> None:
        if self.built:
            return
        self.tables = [self._add_table(channel) for channel in range(len(self.dims))]
        self.scales = [
            self.add_weight(
                name=f"scale_{channel}",
                shape=(self.vocabulary_size, 1),
                initializer="ones",
                trainable=False,
                autocast=False,
            )
            for channel in self.quantized
        ]
        if isinstance(self.embeddings_initializer, keras.initializers.Zeros):
            return
        # One draw for all: a Keras initializer that is called twice repeats its values.
        shape = (self.vocabulary_size, sum(self.dims))
        self._fill(np.asarray(self.embeddings_initializer(shape, dtype="float32")))

    def _add_table(self, channel: int) -> keras.Variable:
        add = functools.partial(
            self.add_weight,
            name=f"channel_{channel}",
            shape=(self.vocabulary_size, self.table_dims[channel]),
            initializer="zeros",
            trainable=channel not in self.frozen,
            autocast=False,
        )
        if channel not in self.quantized:
            return add(
                regularizer=self.embeddings_regularizer, constraint=self.embeddings_constraint
            )
        # Workers cannot mirror int8, and have no need to: it never changes.
        return outside_strategy(lambda: add(dtype="int8"))

    def set_channel(self, channel: int, vectors: np.ndarray) -> None:
        """Fills one channel of a built layer from a `[vocabulary_size, dim]` array."""
        for variable, values in self._stored(channel, vectors):
            variable.assign(values)

    def resized(self, vocabulary_size: int) -> "MultichannelEmbedding":
        """A built layer with the same settings, and tables of zeros of another length."""
        changes = {"vocabulary_size": vocabulary_size, "embeddings_initializer": "zeros"}
        layer = self.from_config(self.get_config() | changes)
        layer.build()
        return layer

    def extended(self, rows: Sequence[np.ndarray]) -> "MultichannelEmbedding":
        """A copy with more words, whose rows in the tables are `rows[channel]`."""
        longer = self.resized(self.vocabulary_size + len(rows[0]))
        targets = {variable.name: variable for variable in longer.weights}
        for channel, vectors in enumerate(rows):
            for old, added in self._stored(channel, vectors):
                targets[old.name].assign(np.concatenate([old.numpy(), added]))
        return longer

    def _stored(self, channel: int, vectors: np.ndarray) -> list[tuple[keras.Variable, np.ndarray]]:
        """A channel's variables, each with its rows for `vectors`."""
        table = self.tables[channel]
        if channel not in self.quantized:
            return [(table, vectors.astype(table.dtype))]
        values, scales = quantize(vectors, axis=1)
        return [(table, values), (self.scales[self.quantized.index(channel)], scales)]

    def get_channel(self, channel: int) -> np.ndarray:
        """One channel as a float `[vocabulary_size, dim]` array."""
        return self.get_table(channel)

    def get_table(self, channel: int) -> np.ndarray:
        """The same before any map that narrows its rows, `[vocabulary_size, table_dim]`."""
        return self._rows(channel, tf.range(self.vocabulary_size)).numpy()

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        ids = tf.cast(inputs, tf.int32)
        vectors = tf.concat([self._rows(channel, ids) for channel in range(len(self.dims))], -1)
        return vectors * tf.cast(tf.not_equal(ids, 0), vectors.dtype)[..., None]

    def _rows(self, channel: int, ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(take_rows(self._table(channel), ids), self.compute_dtype)

    def _table(self, channel: int) -> Any:
        values = self.tables[channel].value
        if channel not in self.quantized:
            return values
        return Quantized(values, self.scales[self.quantized.index(channel)].value)

    def fold(self) -> list[Operation]:
        return [Operation("look_up", {"table": self._table(n)}) for n in range(len(self.dims))]

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> tf.Tensor:
        if not isinstance(inputs, keras.KerasTensor):
            note_masked(inputs)
        return keras.ops.not_equal(inputs, 0)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, sum(self.dims))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "dims": list(self.dims),
            "frozen": list(self.frozen),
            "quantized": list(self.quantized),
            "embeddings_initializer": keras.initializers.serialize(self.embeddings_initializer),
            **stored_options(self, "embeddings_regularizer", "embeddings_constraint"),
        }
