"""The MVCNN as one would first write it: stock layers and optimizer, padded to the longest text."""

import keras
import tensorflow as tf

from zoo.mvcnn import MVCNNConfig


class _KMax(keras.layers.Layer):
    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def call(self, x: tf.Tensor) -> tf.Tensor:
        rows = tf.transpose(x, [0, 2, 1])
        positions = tf.sort(tf.math.top_k(rows, self.k).indices)
        return tf.transpose(tf.gather(rows, positions, batch_dims=2), [0, 2, 1])


def plain_mvcnn(vocabulary_size: int, length: int, classes: int) -> keras.Model:
    config = MVCNNConfig()
    ids = keras.Input((length,), dtype="int32")
    tables = [
        keras.layers.Embedding(vocabulary_size, config.dim) for _ in range(config.random_channels)
    ]
    x = keras.layers.Concatenate()([table(ids) for table in tables])
    for layer in range(1, config.layers + 1):
        k = max(config.k_top, -(-(config.layers - layer) * length // config.layers))
        maps = []
        for size in config.filter_sizes:
            padded = keras.layers.ZeroPadding1D(size - 1)(x)
            maps.append(
                _KMax(k)(keras.layers.Conv1D(config.filters, size, activation="tanh")(padded))
            )
        x = keras.layers.Concatenate()(maps)
    x = keras.layers.Dense(config.hidden_size, "tanh")(keras.layers.Flatten()(x))
    model = keras.Model(ids, keras.layers.Dense(classes, "softmax")(keras.layers.Dropout(0.5)(x)))
    model.compile(keras.optimizers.Adagrad(0.01), "sparse_categorical_crossentropy", None, ["acc"])
    return model
