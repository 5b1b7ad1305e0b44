"""A model that a user registers, with a layer of their own that the project knows nothing of."""

from dataclasses import dataclass

import keras

from mvcnn_tf.layers import DynamicKMaxPooling, WideConv2D
from mvcnn_tf.training.recipe import Recipe
from zoo.registry import Architecture, register, word_vectors


@keras.saving.register_keras_serializable("tests")
class Highway(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, shape):
        self.scale = self.add_weight(name="scale", shape=(shape[-1],))
        self.gate = keras.layers.Dense(shape[-1], "sigmoid")
        self.gate.build(shape)

    def call(self, x):
        return x + self.gate(x) * self.scale * x


@dataclass(frozen=True)
class HighwayConfig(Architecture):
    dim: int = 4
    filters: int = 3


def highway(embedding, config):
    """A gate on each word, then a convolution."""
    words = word_vectors(embedding)
    x = WideConv2D(config.filters, (1, 3), activation="tanh")(Highway()(words))
    return keras.Model(words, keras.layers.Flatten()(DynamicKMaxPooling(2)(x)), name="encoder")


def register_highway():
    register(paper="A user's", architecture=HighwayConfig(), recipe=Recipe())(highway)
