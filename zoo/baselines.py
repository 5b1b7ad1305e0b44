"""The baselines of the papers' tables."""

import dataclasses
from dataclasses import dataclass

import keras

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.channels import Channel
from mvcnn_tf.layers import (
    DynamicKMaxPooling,
    MultichannelEmbedding,
    SumChannels,
    SumOverTime,
    WideConv2D,
)
from mvcnn_tf.training.recipe import Recipe
from zoo.registry import Architecture, register, word_vectors

_KIM_VARIANTS = ("auto", "random", "static", "non-static", "multichannel")


@dataclass(frozen=True)
class KimConfig(Architecture):
    """`variant` is Kim's; "auto" is "non-static" with channels and "random" without."""

    dim: int = 300
    filter_sizes: tuple[int, ...] = (3, 4, 5)
    filters: int = 100
    variant: str = "auto"

    CHANNEL_OPTIONS = ("dim", "variant")

    def arrange(self, channels: list[Channel]) -> list[Channel]:
        if self.variant not in _KIM_VARIANTS:
            raise unknown_name("variant", self.variant, _KIM_VARIANTS)
        if self.variant != "auto" and bool(channels) == (self.variant == "random"):
            need = "takes no" if channels else "needs pretrained"
            raise InputError(f"The {self.variant} variant of kim_cnn {need} channels.")
        frozen = [dataclasses.replace(channel, trainable=False) for channel in channels]
        arranged = {"static": frozen, "multichannel": frozen + channels}
        return arranged.get(self.variant) or super().arrange(channels)


@register(paper="Kim, 2014", architecture=KimConfig(), recipe=Recipe(learning_rate=1e-3))
def kim_cnn(embedding: MultichannelEmbedding, config: KimConfig) -> keras.Model:
    """One layer of convolutions of several sizes, with max pooling."""
    x = words = word_vectors(embedding)
    if config.variant == "multichannel":
        x = SumChannels(2)(x)
    x = WideConv2D(config.filters, config.filter_sizes, activation="relu")(x)
    return keras.Model(words, keras.layers.Flatten()(DynamicKMaxPooling(1)(x)), name="encoder")


@dataclass(frozen=True)
class MaxTDNNConfig(Architecture):
    dim: int = 48
    filter_size: int = 6
    filters: int = 48


@register(paper="Collobert and Weston, 2008", architecture=MaxTDNNConfig(), recipe=Recipe())
def max_tdnn(embedding: MultichannelEmbedding, config: MaxTDNNConfig) -> keras.Model:
    """One convolution, then the maximum over time."""
    words = word_vectors(embedding)
    x = WideConv2D(config.filters, config.filter_size, activation="tanh")(words)
    return keras.Model(words, keras.layers.Flatten()(DynamicKMaxPooling(1)(x)), name="encoder")


@register(
    paper="Kalchbrenner, Grefenstette and Blunsom, 2014",
    architecture=Architecture(dim=48),
    recipe=Recipe(),
)
def nbow(embedding: MultichannelEmbedding, config: Architecture) -> keras.Model:
    """A neural bag of words: the sum of the word vectors, then tanh."""
    words = word_vectors(embedding)
    sentence = keras.layers.Activation("tanh")(SumOverTime()(words))
    return keras.Model(words, sentence, name="encoder")
