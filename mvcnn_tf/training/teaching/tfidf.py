"""TF-IDF of words, pairs of words and character n-grams, in little memory."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from mvcnn_tf.datasets.tokenized import Tokenized

_ROWS_AT_ONCE = 2000


class TfIdf:
    """Stands for a sparse `[texts, features]` matrix whose rows have length 1.

    The whole matrix would take about 100 bytes for each word of each text. So only the counts of
    words and pairs are kept, and rows are made when they are asked for. Only the first `real`
    texts count towards a feature's frequency.
    """

    def __init__(self, texts: Tokenized, real: int) -> None:
        words, pairs = _words_and_pairs(texts)
        counter = CountVectorizer(analyzer=_character_ngrams, dtype=np.float32)
        ngrams = counter.fit_transform([*texts.words, ""])  # The empty word has a column too.

        counts = sparse.hstack([words, pairs], "csr")
        kept, self._word_idf = _shared_features(lambda rows: counts[rows], real)
        self._counts = counts[:, kept]
        kept, self._ngram_idf = _shared_features(lambda rows: words[rows] @ ngrams, real)
        self._words = words
        self._ngrams = ngrams[:, kept]
        self.shape = (len(texts), len(self._word_idf) + len(self._ngram_idf))

    def __getitem__(self, rows: np.ndarray | slice) -> sparse.csr_matrix:
        of_words = _weighted(self._counts[rows], self._word_idf)
        of_ngrams = _weighted(self._words[rows] @ self._ngrams, self._ngram_idf)
        return normalize(sparse.hstack([of_words, of_ngrams], "csr"), copy=False)

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return np.concatenate([part @ other for part in self.parts()])

    def parts(self) -> Iterator[sparse.csr_matrix]:
        """Yields all the rows, some at a time."""
        return (self[rows] for rows in _slices(self.shape[0]))


def _words_and_pairs(texts: Tokenized) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Counts each text's words, and its pairs of neighbouring words."""
    tokens = texts.own_tokens()
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), texts.lengths)
    is_pair = rows[:-1] == rows[1:]
    keys = tokens[:-1][is_pair].astype(np.int64) * len(texts.words) + tokens[1:][is_pair]
    distinct, pairs = np.unique(keys, return_inverse=True)

    def counted(rows: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_matrix:
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_matrix((ones, (rows, columns)), (len(texts), width))

    words = counted(rows, tokens, len(texts.words) + 1)
    return words, counted(rows[1:][is_pair], pairs, len(distinct))


def _character_ngrams(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[at : at + n] for n in range(2, 6) for at in range(len(padded) - n + 1)]


def _shared_features(
    counts_of: Callable[[slice], sparse.csr_matrix], real: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the features that two real texts have, and their smoothed inverse frequencies.

    No other feature says which texts are alike. If there is no such feature, all are returned.
    """
    texts_with = functools.reduce(np.add, (counts_of(rows).getnnz(0) for rows in _slices(real)))
    kept = np.flatnonzero(texts_with > 1) if texts_with.max() > 1 else np.arange(len(texts_with))
    return kept, (np.log((1 + real) / (1 + texts_with[kept])) + 1).astype(np.float32)


def _weighted(counts: sparse.csr_matrix, idf: np.ndarray) -> sparse.csr_matrix:
    values = (1 + np.log(counts.data)) * idf[counts.indices]
    weighted = sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)
    return normalize(weighted, copy=False)


def _slices(rows: int) -> Iterator[slice]:
    return (slice(at, min(at + _ROWS_AT_ONCE, rows)) for at in range(0, rows, _ROWS_AT_ONCE))
