"""Words as a network takes them: as numbers, with each distinct word of a batch given once."""

from typing import NamedTuple

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_places, ranges, row_numbers
from mvcnn_tf.text.piece_vectors import PieceTable, PieceVectors
from mvcnn_tf.text.spelling import Spelling, spell
from mvcnn_tf.text.vocabulary import Vocabulary

_SPELLED_AT_ONCE = 1 << 15


class WordBatch(NamedTuple):
    """A batch of texts.

    Attributes:
        ids: `[words]`, the id of each distinct word. The first is padding's, 0.
        places: `[texts, time]`, each token's position among those words.
        spelling: The same words' hashes, for a network that reads them.
        pieces: The sums of their pieces, and the texts', for a network that has a table of those.
    """

    ids: tf.Tensor
    places: tf.Tensor
    spelling: Spelling | None = None
    pieces: PieceVectors | None = None

    def end_to_end(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The places without the padding, and where each text's start."""
        real = self.places > 0
        splits = tf.pad(tf.cumsum(tf.reduce_sum(tf.cast(real, tf.int32), 1)), [[1, 0]])
        return tf.gather_nd(self.places, tf.where(real)), splits


class WordList:
    """All the words of some texts, each looked up and hashed once, to cut batches from.

    Args:
        words: A vector of distinct strings. The first is "", for padding.
        vocabulary: Gives their ids.
        spelled: Whether batches carry a `Spelling`.
        clusters: What `Tokenizer.clusters` says of the words.
        pieces: The table from which batches that are spelled take their `PieceVectors`.
    """

    def __init__(
        self,
        words: tf.Tensor,
        vocabulary: Vocabulary,
        spelled: bool,
        clusters: tf.Tensor | None = None,
        pieces: PieceTable | None = None,
    ) -> None:
        self.spelled = spelled
        self._clusters = clusters
        self._pieces = pieces
        self._ids = vocabulary.table.lookup(words)
        if spelled:
            parts = zip(*map(_hashed, _in_parts(words)), strict=True)
            self._hashes, self._grams, gram_counts = (tf.concat(part, 0) for part in parts)
            self._gram_splits = tf.pad(tf.cumsum(gram_counts), [[1, 0]])
        if pieces is not None:
            parts = zip(*(_cut(part, pieces) for part in _in_parts(words)), strict=True)
            self._piece_rows, piece_counts = (tf.concat(part, 0) for part in parts)
            self._piece_splits = tf.pad(tf.cumsum(piece_counts), [[1, 0]])

    def batch(self, numbers: tf.Tensor) -> WordBatch:
        """`numbers` is `[texts, time]`: each token's position in the list, padded with 0."""
        used, places = distinct_places(numbers)
        ids = tf.gather(self._ids, used)
        if not self.spelled:
            return WordBatch(ids, places)
        owners, grams = _lists(self._grams, self._gram_splits, used)
        clusters = None if self._clusters is None else tf.gather(self._clusters, used)
        hashes = tf.gather(self._hashes, used)
        batch = WordBatch(ids, places, Spelling(hashes, tf.cast(grams, tf.int64), owners, clusters))
        if self._pieces is None:
            return batch
        sums = self._pieces.sums(_lists(self._piece_rows, self._piece_splits, used), tf.size(used))
        of_texts = self._pieces.text_vectors(sums, hashes, *batch.end_to_end())
        return batch._replace(pieces=PieceVectors(sums, of_texts))


def _lists(values: tf.Tensor, splits: tf.Tensor, used: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The values of the `used` lists, after the position in `used` to which each belongs."""
    new_splits, chosen = ranges(tf.gather(splits, used), tf.gather(splits, used + 1))
    return row_numbers(new_splits), tf.gather(values, chosen)


def _in_parts(words: tf.Tensor) -> list[tf.Tensor]:
    """Hashing takes many times the memory of its result. A graph only ever has a batch's words."""
    if not tf.executing_eagerly():
        return [words]
    return [words[at : at + _SPELLED_AT_ONCE] for at in range(0, len(words), _SPELLED_AT_ONCE)]


def _hashed(words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The words' hashes, their n-grams' in half the space, and each word's number of n-grams."""
    spelling = spell(words)
    counts = tf.math.bincount(spelling.owners, minlength=tf.size(words))
    return spelling.words, tf.cast(spelling.grams, tf.int32), counts


def _cut(words: tf.Tensor, pieces: PieceTable) -> tuple[tf.Tensor, tf.Tensor]:
    """The rows of the words' pieces, word after word, and each word's number of them."""
    owners, rows = pieces.cut(words)
    counts = tf.math.bincount(owners, minlength=tf.size(words))
    return tf.gather(rows, tf.argsort(owners, stable=True)), counts
