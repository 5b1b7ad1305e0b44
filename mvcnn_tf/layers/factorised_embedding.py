"""A table of narrow word vectors that is held as a wide table and a learned map."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.multichannel_embedding import MultichannelEmbedding
from mvcnn_tf.layers.operation import Operation
from mvcnn_tf.seeding import new_layers


@keras.saving.register_keras_serializable("mvcnn_tf")
class FactorisedEmbedding(MultichannelEmbedding):
    """One channel, in which a word's vector is its row of a wide table times a shared kernel.

    Cutting pretrained vectors down by PCA loses much of what a task needs. Here training chooses
    what to keep, and its choice holds for every word, also those that the training text lacks.

    Input int `[batch, time]`, output `[batch, time, dim]`.

    Args:
        vocabulary_size: The number of rows, padding included. They start as zeros.
        table_dim: The width of the table.
        dim: The width of a word's vector.

    Call arguments:
        dropout: The share of each row's dimensions to hide. The input must then be `[words]`.

    >>> FactorisedEmbedding(1000, table_dim=192, dim=48)(tf.constant([[7, 4, 0]])).shape
    TensorShape([1, 3, 48])
    """

    def __init__(self, vocabulary_size: int, table_dim: int, dim: int, **kwargs: Any) -> None:
        kwargs["embeddings_initializer"] = "zeros"
        super().__init__(vocabulary_size, [table_dim], **kwargs)
        self.dims = (dim,)
        self.projection = ChannelProjection(
            [table_dim], dim, name="narrowing", trainable=self.trainable, dtype=self.dtype_policy
        )

    @property
    def kernel(self) -> keras.Variable:
        return self.projection.kernels[0]

    def call(self, inputs: tf.Tensor, dropout: float = 0) -> tf.Tensor:
        return self.projection([super().call(inputs)], dropout=dropout)

    def get_channel(self, channel: int) -> np.ndarray:
        return self.get_table(channel) @ self.kernel.numpy()

    def set_channel(self, channel: int, vectors: np.ndarray) -> None:
        """The table gets the shortest rows that the kernel maps to `vectors`."""
        super().set_channel(channel, vectors @ np.linalg.pinv(self.kernel.numpy()))

    def resized(self, vocabulary_size: int) -> MultichannelEmbedding:
        with new_layers():  # or drawing a kernel that is not kept would use the caller's seeds
            layer: Any = super().resized(vocabulary_size)
        layer.kernel.assign(self.kernel.numpy())
        return layer

    def fold(self) -> list[Operation]:
        return super().fold() + self.projection.fold(0)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for fixed in ("dims", "frozen", "quantized", "embeddings_initializer"):
            del config[fixed]
        return config | {"table_dim": self.table_dims[0], "dim": self.dims[0]}
