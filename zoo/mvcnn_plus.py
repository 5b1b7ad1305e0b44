"""Our own variant of the MVCNN: the most accurate one that stays fast."""

from dataclasses import dataclass, replace

import keras

from mvcnn_tf.layers import GatedContext, MaxMeanPooling, MultichannelEmbedding, WideConv2D
from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.character_ngrams import CharacterNGrams
from mvcnn_tf.network import Parts
from mvcnn_tf.training.recipe import Recipe
from zoo.registry import Architecture, register


@dataclass(frozen=True)
class PlusConfig(Architecture):
    """All channels are mapped to `projection` dimensions, under `filters` kernels of each size.

    `ngram_dim` and `ngram_buckets` size the character n-gram channel, and `linear_buckets` the
    linear path from n-grams to the logits; 0 leaves either out.
    """

    dim: int = 300
    projection: int = 64
    filter_sizes: tuple[int, ...] = (1, 2, 3)
    filters: int = 64
    ngram_dim: int = 32
    ngram_buckets: int = 1 << 15
    linear_buckets: int = 1 << 18

    MAY_BE_ZERO = ("ngram_dim", "linear_buckets")


_RECIPE = Recipe(
    learning_rate=2e-3,
    batch_size=32,
    max_epochs=4,
    min_steps=1500,
    steps_per_root_row=15,
    max_steps=6000,
    patience=5,
    dropout=0.3,
    word_dropout=0.1,
    vector_dropout=0.3,
    objective="matching",
    pretrain_learning_rate=3e-4,
    pretrain_batch_size=128,
    pretrain_head_floor=0.015,
    pretrain_max_change=0.025,
)


@register(
    paper="This project",
    architecture=PlusConfig(),
    recipe=_RECIPE,
    general_recipe=replace(
        _RECIPE, starts_from_probe=True, max_epochs=3, min_steps=1200, steps_per_root_row=8
    ),
)
def mvcnn_plus(embedding: MultichannelEmbedding, config: PlusConfig) -> Parts:
    """Wide frozen channels, a gate, variable-size convolutions and a linear path."""
    # A word is its rows in the tables and its character n-grams, projected to one narrow vector.
    widths, spelling = [sum(embedding.dims)], None
    if config.ngram_dim:
        widths.append(config.ngram_dim)
        spelling = CharacterNGrams(config.ngram_dim, config.ngram_buckets, name="ngrams")
    projection = ChannelProjection(widths, config.projection, name="projection")

    words = keras.Input((None, config.projection), name="word_vectors")
    x = GatedContext()(words)
    x = WideConv2D(config.filters, config.filter_sizes, activation="relu")(x)
    encoder = keras.Model(words, MaxMeanPooling()(x), name="encoder")

    # Beside all that, a linear path goes straight from the text's n-grams to the logits.
    # For other languages than English, `fit` adds shipped word pieces to both paths.
    return Parts(encoder, spelling, projection, linear_buckets=config.linear_buckets)
