"""Ceylan's objective: tell a window of 11 words from a copy whose middle word is random."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import prefetched
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.training.pretraining.fixed_shape import as_fixed_shape
from mvcnn_tf.training.pretraining.objectives import Objective
from mvcnn_tf.training.pretraining.windows import WindowSampler
from mvcnn_tf.training.recipe import Recipe


class WindowDiscriminator(Objective):
    """Padding is a step like any other here, with a vector of zeros, so all windows are alike."""

    def __init__(self, network: Network, counts: np.ndarray, recipe: Recipe) -> None:
        super().__init__(network, counts)
        self.sampler = WindowSampler(
            network.vocabulary, counts, recipe.window_noise, recipe.window_subsampling
        )
        self.dropout = keras.layers.Dropout(recipe.window_dropout)
        dense = [layer for layer in network.encoder.layers if isinstance(layer, keras.layers.Dense)]
        untrained = [(layer, layer.get_weights()) for layer in dense]
        self._untrained = lambda: untrained  # in a closure, where Keras does not track them

        dcnn = as_fixed_shape(network.encoder)
        self._fixed_shape = dcnn and tf.function(
            dcnn.encode, jit_compile=self.strategy is None, autograph=False
        )

    def add_head(self) -> None:
        self.head = keras.layers.Dense(2, "softmax")
        self.head.build(self.network.encoder.output_shape)

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        words = self.words.batch(ids)
        vectors = tf.gather(self.network.word_vectors(words), words.places)
        vectors = tf.ensure_shape(vectors, [*ids.shape, None])
        if self._fixed_shape:
            sentences = self._fixed_shape(vectors)
        else:
            sentences = self.network.encoder(vectors, mask=tf.ones_like(ids, tf.bool))
        return self.head(self.dropout(sentences, training=training))

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        return tf.nn.compute_average_loss(keras.losses.sparse_categorical_crossentropy(y, y_pred))

    def batches(self, block: Tokenized, size: int, seed: int) -> tuple[tf.data.Dataset, int]:
        """The last batch is filled from the first, or XLA would compile anew for each block."""
        windows, is_true = self.sampler.pairs(block, seed)
        rows = tf.data.Dataset.from_tensor_slices((windows, is_true)).repeat()
        return prefetched(rows.batch(size, drop_remainder=True)), -(-len(windows) // size)

    def finish(self) -> None:
        """Only the word vectors and the convolutions are transferred."""
        for layer, weights in self._untrained():
            layer.set_weights(weights)
