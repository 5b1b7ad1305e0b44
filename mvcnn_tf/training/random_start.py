"""The random word vectors that a model takes where its general ones would be of no use."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mvcnn_tf.channels import piece_table
from mvcnn_tf.channels.loading import ChannelSet
from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.network import Network
from mvcnn_tf.network.input_stage import empty_tables
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.training.recipe import Recipe


class Start(NamedTuple):
    """All in which a model on general word vectors differs from one on random vectors."""

    embedding: MultichannelEmbedding
    vocabulary: Vocabulary
    unread_channels: ChannelSet | None
    recipe: Recipe


@dataclass
class RandomStart:
    """Held in reserve by a model whose general word vectors are English. Never stored.

    Attributes:
        recipe: The training settings that suit random vectors.
        vocabulary: The words of the texts so far, without those that the general vectors brought.
            A weights file in format 1 or 2 has a row for each, and does not name them.
    """

    recipe: Recipe
    vocabulary: Vocabulary = dataclasses.field(default_factory=Vocabulary)

    def suits(self, network: Network, counts: Mapping[str, int]) -> bool:
        """Only the first text decides. Frozen random vectors would never suit it better."""
        is_open = network.unread_channels is not None and network.input_stage.embedding.trainable
        return is_open and piece_table.is_foreign(counts)

    def note_words(self, words: Iterable[str]) -> None:
        self.vocabulary = self.vocabulary.extended(words)

    def in_place_of(self, general: MultichannelEmbedding) -> Start:
        table = empty_tables(list(general.dims), frozen=[]).resized(len(self.vocabulary))
        table.trainable = general.trainable
        return Start(table, self.vocabulary, None, self.recipe)
