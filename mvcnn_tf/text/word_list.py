"""Words as a network takes them: as numbers, with each distinct word of a batch given once."""

from typing import NamedTuple

import tensorflow as tf

from mvcnn_tf.graph_ops import distinct_places, ranges, row_numbers
from mvcnn_tf.text.spelling import Spelling, spell
from mvcnn_tf.text.vocabulary import Vocabulary

_SPELLED_AT_ONCE = 1 << 15


class WordBatch(NamedTuple):
    """A batch of texts.

    Attributes:
        ids: `[words]`, the id of each distinct word. The first is padding's, 0.
        places: `[texts, time]`, each token's position among those words.
        spelling: The same words' hashes, for a network that reads them.
    """

    ids: tf.Tensor
    places: tf.Tensor
    spelling: Spelling | None = None


class WordList:
    """All the words of some texts, each looked up and hashed once, to cut batches from.

    Args:
        words: A vector of distinct strings. The first is "", for padding.
        vocabulary: Gives their ids.
        spelled: Whether batches carry a `Spelling`.
        clusters: What `Tokenizer.clusters` says of the words.
    """

    def __init__(
        self,
        words: tf.Tensor,
        vocabulary: Vocabulary,
        spelled: bool,
        clusters: tf.Tensor | None = None,
    ) -> None:
        self.spelled = spelled
        self._clusters = clusters
        self._ids = vocabulary.table.lookup(words)
        if spelled:
            parts = zip(*map(_hashed, _in_parts(words)), strict=True)
            self._hashes, self._grams, gram_counts = (tf.concat(part, 0) for part in parts)
            self._gram_splits = tf.pad(tf.cumsum(gram_counts), [[1, 0]])

    def batch(self, numbers: tf.Tensor) -> WordBatch:
        """`numbers` is `[texts, time]`: each token's position in the list, padded with 0."""
        used, places = distinct_places(numbers)
        ids = tf.gather(self._ids, used)
        if not self.spelled:
            return WordBatch(ids, places)
        starts, ends = tf.gather(self._gram_splits, used), tf.gather(self._gram_splits, used + 1)
        splits, chosen = ranges(starts, ends)
        grams = tf.cast(tf.gather(self._grams, chosen), tf.int64)
        clusters = None if self._clusters is None else tf.gather(self._clusters, used)
        spelling = Spelling(tf.gather(self._hashes, used), grams, row_numbers(splits), clusters)
        return WordBatch(ids, places, spelling)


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
