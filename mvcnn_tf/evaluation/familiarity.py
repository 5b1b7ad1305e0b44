"""How like a model's own texts a text is, whatever the model thinks of it.

A word scores the log of how much more often it occurs in those texts than in general English, and
a pair of words scores if it has occurred there. A text's familiarity is its mean score.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvcnn_runtime.hashing import joined, word_hash
from mvcnn_tf.channels import shared_table
from mvcnn_tf.datasets.tokenized import Tokenized

_UNSEEN_RATIO = 0.3  # keeps a new word, such as a name, from sinking a text
_KNOWN_PAIR = 0.5
_ZIPF = 0.08  # a word's share of general text, times its rank plus 1
_SHARE_OF_A_MARK, _SHARE_OF_AN_UNLISTED_WORD = 3e-3, 1e-6
_POINTS = 512  # for a score of 1
_BUCKETS_FOR_A_PAIR = 8
_MOST_BUCKETS = 1 << 19


class _Features(NamedTuple):
    """Some texts' words and pairs by hash, each beside the number of its text.

    `rarities` are the inverse of each word's share of general text. Equal texts have equal `keys`.
    """

    words: np.ndarray
    word_texts: np.ndarray
    rarities: np.ndarray
    pairs: np.ndarray
    pair_texts: np.ndarray
    keys: np.ndarray


class Familiarity:
    """Counts the words and pairs of some texts. A text that is repeated counts once.

    Without `with_pairs` it is less sharp, but tells no more of the texts than a vocabulary does.
    """

    def __init__(self, parts: Sequence[Tokenized], with_pairs: bool = True) -> None:
        features = list(map(_features, parts))
        self._known_pair = _KNOWN_PAIR * with_pairs
        hashes = [part.pairs if with_pairs else part.words for part in features]
        distinct = len(np.unique(np.concatenate(hashes)))
        self._buckets = min(1 << (_BUCKETS_FOR_A_PAIR * distinct).bit_length(), _MOST_BUCKETS)
        self._rarities, self._pairs = np.zeros((2, self._buckets))
        self._keys, self._words = np.zeros(0, np.int64), 1
        for part in features:
            is_new = np.zeros(len(part.keys), bool)
            is_new[np.unique(part.keys, return_index=True)[1]] = True
            is_new &= ~np.isin(part.keys, self._keys)
            self._keys = np.concatenate([self._keys, part.keys[is_new]])
            words = self._first_in_its_text(part.words, part.word_texts, is_new)
            pairs = self._first_in_its_text(part.pairs, part.pair_texts, is_new)
            np.add.at(self._rarities, part.words[words] % self._buckets, part.rarities[words])
            np.add.at(self._pairs, part.pairs[pairs] % self._buckets, 1)
            self._words += len(words)

    def scores(self, texts: Tokenized) -> np.ndarray:
        """Each text's familiarity. One that was counted is scored as if it had not been."""
        part = _features(texts)
        counted = np.isin(part.keys, self._keys)
        rarities = self._rarities[part.words % self._buckets]
        of_words = self._word_scores(rarities - part.rarities * counted[part.word_texts])
        of_pairs = self._known_pair * (
            self._pairs[part.pairs % self._buckets] > counted[part.pair_texts]
        )
        totals = np.bincount(part.pair_texts, of_pairs)
        totals += np.bincount(part.word_texts, of_words, len(texts))
        return totals / (texts.lengths + 1)

    def points(self, least: float) -> np.ndarray:
        """The table of an `Abstention`, by which a text is familiar if it scores `least`."""
        # A text has a pair for each of the steps that its mean is taken over, so they pay for it.
        scores = [self._word_scores(self._rarities), self._known_pair * (self._pairs > 0) - least]
        return np.ceil(_POINTS * np.array(scores)).astype(np.int16)

    def _word_scores(self, rarities: np.ndarray) -> np.ndarray:
        return np.log(_UNSEEN_RATIO + np.maximum(rarities, 0) / self._words)

    def _first_in_its_text(
        self, hashes: np.ndarray, texts: np.ndarray, is_wanted: np.ndarray
    ) -> np.ndarray:
        firsts = np.unique(texts * self._buckets + hashes % self._buckets, return_index=True)[1]
        return firsts[is_wanted[texts[firsts]]]


def _features(texts: Tokenized) -> _Features:
    used, places = np.unique(texts.own_tokens(), return_inverse=True)
    words, shares = [texts.words[number] for number in used.tolist()], _general_shares()
    hashes = np.array(list(map(word_hash, words)), np.int64)[places]
    rarities = np.array([1 / shares.get(word, _SHARE_OF_AN_UNLISTED_WORD) for word in words])
    numbers = np.arange(len(texts))
    word_texts, pair_texts = numbers.repeat(texts.lengths), numbers.repeat(texts.lengths + 1)
    # The words' hashes in a line, with a 0 before, between and after the texts.
    line = np.zeros(len(pair_texts) + 1, np.int64)
    line[np.arange(len(hashes)) + word_texts + 1] = hashes
    pairs = joined(line[:-1], line[1:])
    keys = np.add.reduceat(pairs * pairs, np.searchsorted(pair_texts, numbers))  # which may wrap
    return _Features(hashes, word_texts, rarities[places], pairs, pair_texts, keys)


@functools.cache
def _general_shares() -> dict[str, float]:
    """By Zipf's law. The shipped table lists the marks, and then the words by frequency."""
    words = shared_table.words()
    first = next(at for at, word in enumerate(words) if word.isalpha())
    shares = {word: _ZIPF / (rank + 1) for rank, word in enumerate(words[first:], 1)}
    return dict.fromkeys(words[:first], _SHARE_OF_A_MARK) | shares
