"""The multichannel variable-size convolutional network."""

from dataclasses import dataclass

import keras

from mvcnn_runtime.errors import unknown_name
from mvcnn_tf.channels import Channel
from mvcnn_tf.layers import DynamicKMaxPooling, MultichannelEmbedding, SentenceLengths, WideConv2D
from mvcnn_tf.training.recipe import Recipe
from zoo.registry import Architecture, register, word_vectors

_ACTIVATIONS = ("tanh", "relu")


@dataclass(frozen=True)
class MVCNNConfig(Architecture):
    """`filters` kernels of each size in each of `layers` layers, then `hidden_size` units.

    Two options go beyond the paper, for wide channels: `projection` maps them all to that many
    dimensions before the first layer, and `activation` replaces tanh.
    """

    dim: int = 50
    random_channels: int = 5
    filter_sizes: tuple[int, ...] = (3, 5, 7, 9)
    filters: int = 5
    layers: int = 2
    k_top: int = 4
    hidden_size: int = 50
    projection: int = 0
    activation: str = "tanh"

    CHANNEL_OPTIONS = ("dim", "random_channels")
    MAY_BE_ZERO = ("projection",)

    def __post_init__(self) -> None:
        if self.activation not in _ACTIVATIONS:
            raise unknown_name("activation", self.activation, _ACTIVATIONS)

    def arrange(self, channels: list[Channel]) -> list[Channel]:
        return channels or [Channel("random")] * self.random_channels


@register(
    paper="Yin and Schütze, 2015",
    architecture=MVCNNConfig(),
    tasks={"sentiment140": MVCNNConfig(layers=3)},
    general_channels=tuple(
        f"shipped:{name}" for name in ("web", "reviews", "topics", "tweets", "wikipedia")
    ),
    recipe=Recipe(
        optimizer="row_counting_adam",
        learning_rate=1e-3,
        min_steps=2000,
        dropout=0.2,
        word_dropout=0.05,
        vector_dropout=0.4,
        objective="matching",
        pretrain_optimizer="row_counting_adam",
        pretrain_learning_rate=1e-3,
        pretrain_batch_size=128,
        pretrain_vector_share=0.5,
        pretrain_head_floor=0.015,
    ),
    paper_recipe=Recipe(
        optimizer="adagrad",
        learning_rate=0.01,
        decay=False,
        max_epochs=25,
        min_steps=0,
        patience=2,
        dropout=0.8,
        # None on the tables: AdaGrad would make a full step of it, and erase the channels.
        conv_l2=(5e-3,),
        dense_l2=5e-3,
        pretrain_epochs=1,
        pretrain_optimizer="adagrad",
        pretrain_learning_rate=0.01,
    ),
)
def mvcnn(embedding: MultichannelEmbedding, config: MVCNNConfig) -> keras.Model:
    """Multichannel variable-size convolutions with dynamic k-max pooling."""
    x = words = word_vectors(embedding)
    lengths = SentenceLengths()(words)
    if config.projection:
        x = keras.layers.Dense(config.projection, use_bias=False)(x)
    for layer in range(1, config.layers + 1):
        x = WideConv2D(config.filters, config.filter_sizes, activation=config.activation)(x)
        x = DynamicKMaxPooling(config.k_top, layer, config.layers)(x, sentence_lengths=lengths)
    sentence = keras.layers.Dense(config.hidden_size, config.activation)(keras.layers.Flatten()(x))
    return keras.Model(words, sentence, name="encoder")
