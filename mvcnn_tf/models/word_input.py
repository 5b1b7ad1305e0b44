"""From tokens to what an encoder takes: table rows, and vectors made from spellings."""

from dataclasses import dataclass
from typing import NamedTuple

import keras
import tensorflow as tf

from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.layers._gathered import gathered
from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.character_ngrams import CharacterNGrams
from mvcnn_tf.text.spelling import Spelling, distinct_words, spell
from mvcnn_tf.text.vocabulary import UNKNOWN, Vocabulary


@dataclass(frozen=True)
class Additions:
    """The sizes of what a classifier adds around its encoder; 0 leaves a part out.

    Attributes:
        projection: The width that all channels are mapped to. The other parts need it.
        ngram_dim: The width of the character n-gram channel.
        ngram_buckets: Its rows.
        linear_buckets: The most rows of the linear path.
    """

    projection: int = 0
    ngram_dim: int = 0
    ngram_buckets: int = 0
    linear_buckets: int = 0


class WordInput(NamedTuple):
    """A row for each distinct word, padding first, and each token's place, `[batch, time]`."""

    rows: tf.Tensor
    places: tf.Tensor
    spelling: Spelling | None = None

    @property
    def vectors(self) -> tf.Tensor:
        return gathered(self.rows, self.places)

    @property
    def mask(self) -> tf.Tensor:
        return tf.not_equal(self.places, 0)


class Lexicon(keras.layers.Layer):
    """Makes one narrow vector for each distinct word of a batch, from its rows and its spelling."""

    def __init__(self, width: int, sizes: Additions, dropout: float) -> None:
        super().__init__(name="lexicon")
        widths = [width, sizes.ngram_dim] if sizes.ngram_dim else [width]
        self.projection = ChannelProjection(widths, sizes.projection, dropout, name="projection")
        self.ngrams = None
        if sizes.ngram_dim:
            self.ngrams = CharacterNGrams(sizes.ngram_dim, sizes.ngram_buckets, name="ngrams")
        self.built = True

    def read(
        self,
        tokens: tf.Tensor,
        vocabulary: Vocabulary,
        embedding: MultichannelEmbedding,
        training: bool,
    ) -> WordInput:
        """`tokens` is string `[batch, time]`, padded with ""."""
        words, places = distinct_words(tokens)
        ids, spelling = vocabulary.table.lookup(words), spell(words, places)
        channels = [embedding(ids)]
        if self.ngrams is not None:
            wanted = tf.equal(ids, UNKNOWN) if self.learns_new_words(embedding) else ids > 0
            channels.append(self.ngrams(spelling, wanted))
        return WordInput(self.projection(channels, training=training), places, spelling)

    def learns_new_words(self, embedding: MultichannelEmbedding) -> bool:
        """Beside frozen tables, the n-grams serve the words that those lack, and only those.

        On known words they learned noise. And a frozen table gains nothing by new, random rows.
        """
        return self.ngrams is not None and len(embedding.frozen) == len(embedding.dims)
