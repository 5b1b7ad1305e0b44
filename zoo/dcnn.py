"""The dynamic convolutional network, and its form that is pretrained as a language model."""

from dataclasses import dataclass

import keras

from mvcnn_runtime.errors import InputError
from mvcnn_tf.layers import (
    DynamicKMaxPooling,
    Folding,
    MultichannelEmbedding,
    RowBias,
    SentenceLengths,
    WideConv2D,
)
from mvcnn_tf.training.recipe import Recipe
from zoo.registry import Architecture, WideStart, register, word_vectors


@dataclass(frozen=True)
class DCNNConfig(Architecture):
    """Layer i has `filters[i]` maps and filters of width `filter_sizes[i]`."""

    dim: int = 48
    filter_sizes: tuple[int, ...] = (7, 5)
    filters: tuple[int, ...] = (6, 14)
    k_top: int = 4

    def __post_init__(self) -> None:
        if len(self.filter_sizes) != len(self.filters):
            raise InputError(
                f"The DCNN takes one size and one number of filters a layer, but got "
                f"filter_sizes={self.filter_sizes} and filters={self.filters}."
            )


@dataclass(frozen=True)
class DCNNLMConfig(DCNNConfig):
    """A narrow DCNN under `hidden_size` units."""

    dim: int = 16
    k_top: int = 3
    hidden_size: int = 100


_TREC = DCNNConfig(dim=32, filter_sizes=(8,), filters=(5,))


@register(
    paper="Kalchbrenner, Grefenstette and Blunsom, 2014",
    architecture=DCNNConfig(),
    tasks={
        "sst5": DCNNConfig(filter_sizes=(10, 7), filters=(6, 12), k_top=5),
        "trec": _TREC,
        "trec50": _TREC,
        "sentiment140": DCNNConfig(dim=60),
    },
    recipe=Recipe(learning_rate=3e-3, max_epochs=2, vector_range=0.01),
    wide_start=WideStart(
        "shipped:general",
        dim=384,  # all of it: with 256, the gain on SST-2 was gone
        spread=0.5,
        recipe=Recipe(
            optimizer="row_counting_adam",
            learning_rate=3e-3,
            max_epochs=6,
            min_steps=2500,
            patience=25,  # It settles only as its rate falls.
            dropout=0.2,
            word_dropout=0.05,
            vector_dropout=0.3,
            full_dropout_rows=160_000,
            match_vector_scale=True,  # or English words would drown out another language's
        ),
    ),
    paper_recipe=Recipe(
        optimizer="adagrad",
        learning_rate=0.1,
        decay=False,
        batch_size=4,
        max_epochs=25,
        min_steps=0,
        patience=5,
        reset_every=5,
        table_l2=1e-4,
        conv_l2=(3e-5, 3e-6),
        dense_l2=1e-4,
    ),
)
def dcnn(embedding: MultichannelEmbedding, config: DCNNConfig) -> keras.Model:
    """Row-by-row convolutions with folding and dynamic k-max pooling."""
    words = word_vectors(embedding)
    return keras.Model(words, _blocks(words, config), name="encoder")


@register(
    paper="Ceylan, 2023",
    architecture=DCNNLMConfig(),
    recipe=Recipe(
        learning_rate=3e-3,
        objective="windows",
        pretrain_learning_rate=3e-3,
        pretrain_batch_size=256,
        pretrain_words=30_000,
        pretrain_vector_share=0.05,
        window_noise="frequency",
        window_subsampling=1e-3,
        window_dropout=0.0,
        match_vector_scale=True,
    ),
    paper_recipe=Recipe(
        optimizer="sgd",
        learning_rate=0.01,
        decay=False,
        batch_size=1,
        max_epochs=30,
        min_steps=0,
        patience=6,  # From a random start, the first epochs at this rate can stay at chance.
        objective="windows",
        pretrain_optimizer="sgd",
        pretrain_learning_rate=0.1,
        pretrain_words=30_000,
    ),
)
def dcnn_lm(embedding: MultichannelEmbedding, config: DCNNLMConfig) -> keras.Model:
    """A narrow DCNN, to be pretrained as a window language model."""
    words = word_vectors(embedding)
    sentence = keras.layers.Dense(config.hidden_size, "tanh")(_blocks(words, config))
    return keras.Model(words, sentence, name="encoder")


def _blocks(words: keras.KerasTensor, config: DCNNConfig) -> keras.KerasTensor:
    x, lengths = words, SentenceLengths()(words)
    for layer, (size, maps) in enumerate(zip(config.filter_sizes, config.filters, strict=True), 1):
        x = Folding()(WideConv2D(maps, size, rowwise=True, use_bias=False)(x))
        pooling = DynamicKMaxPooling(config.k_top, layer, len(config.filters))
        x = RowBias("tanh")(pooling(x, sentence_lengths=lengths))
    return keras.layers.Flatten()(x)
