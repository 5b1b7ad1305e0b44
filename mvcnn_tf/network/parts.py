"""What a network is made from."""

from dataclasses import dataclass

import keras

from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.character_ngrams import CharacterNGrams


@dataclass(frozen=True)
class Parts:
    """What a builder returns for a model that is more than an encoder over its word vectors.

    Attributes:
        encoder: Word vectors in, sentence vector out.
        spelling: A second kind of word vector, beside the embedding's. It needs `projection`.
        projection: Maps the embedding's vector, and the spelling's, to the encoder's input.
        linear_buckets: The most rows of a linear path from n-grams to the logits; 0 is no path.
            The path is made when the labels are known, with fewer rows if they are many.
    """

    encoder: keras.Model
    spelling: CharacterNGrams | None = None
    projection: ChannelProjection | None = None
    linear_buckets: int = 0


@dataclass(frozen=True)
class DropoutRates:
    """The shares of whole words, of their vectors' dimensions and of the sentence vector's."""

    words: float = 0
    vectors: float = 0
    sentences: float = 0
