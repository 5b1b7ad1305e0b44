"""From a batch's distinct words to the vectors that an encoder takes."""

from dataclasses import dataclass

import keras
import tensorflow as tf

from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.character_ngrams import CharacterNGrams
from mvcnn_tf.layers.factorised_embedding import FactorisedEmbedding
from mvcnn_tf.layers.word_pieces import WordPieces
from mvcnn_tf.text.vocabulary import RESERVED, UNKNOWN
from mvcnn_tf.text.word_list import WordBatch


@dataclass
class InputStage:
    """A word's rows in the tables, and in some models its spelling and its pieces, projected."""

    embedding: MultichannelEmbedding
    spelling: CharacterNGrams | None = None
    projection: ChannelProjection | None = None
    pieces: WordPieces | None = None

    @property
    def spells_only_unknown_words(self) -> bool:
        """Beside frozen tables, the n-grams serve the words that those lack, and only those.

        On known words they learned noise. And a frozen table gains nothing by new, random rows,
        so such a network's vocabulary does not grow.
        """
        return self.spelling is not None and len(self.embedding.frozen) == len(self.embedding.dims)

    @property
    def projects(self) -> bool:
        """Whether a learned map narrows the tables' rows, and so can drop their dimensions out."""
        return self.projection is not None or isinstance(self.embedding, FactorisedEmbedding)

    @property
    def tables(self) -> list[keras.Variable]:
        """The weights of which a batch reads only a few rows."""
        return [*self.embedding.tables, *([] if self.spelling is None else [self.spelling.table])]

    def set_trainable(self, trainable: bool) -> None:
        for layer in (self.embedding, self.projection):
            if layer is not None:
                layer.trainable = trainable
        self.take_pieces(self.pieces)

    def take_pieces(self, pieces: WordPieces | None) -> None:
        """Beside pieces the n-grams stay as they are, or they would learn the texts by heart."""
        self.pieces, learns = pieces, self.projection is not None and self.projection.trainable
        if pieces is not None:
            pieces.trainable = learns
        if self.spelling is not None:
            self.spelling.trainable = learns and pieces is None

    def vectors(self, batch: WordBatch, dropout: float = 0) -> tf.Tensor:
        """`[words, width]`, a row for each of the batch's distinct words. Padding's is zero."""
        if not self.projects:
            return self.embedding(batch.ids)
        if self.projection is None:  # so the embedding has a map of its own
            return self.embedding(batch.ids, dropout=dropout)
        channels = [self.embedding(batch.ids)]
        if self.spelling is not None:
            ids = batch.ids
            wanted = tf.equal(ids, UNKNOWN) if self.spells_only_unknown_words else ids > 0
            channels.append(self.spelling(batch.spelling, wanted))
        vectors = self.projection(channels, dropout=dropout)
        if self.pieces is None or batch.pieces is None:
            return vectors
        return vectors + self.pieces(batch.pieces.words, dropout=dropout)


def empty_tables(dims: list[int], frozen: list[int]) -> MultichannelEmbedding:
    """Tables for a network that knows no word yet. An unknown word's vector is zero."""
    return MultichannelEmbedding(
        RESERVED, dims, frozen, embeddings_initializer="zeros", name="embedding", dtype="float32"
    )
