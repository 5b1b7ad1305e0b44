"""Ways to learn word vectors from a file with one tokenized text a line."""

from collections import Counter
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

WIDTH = 100
Vectors = tuple[list[str], np.ndarray]  # the words, most frequent first, and a row for each

_CONTEXT_WORDS = 5000
_CONTEXT_PLACES = (-2, -1, 1, 2)


def skip_gram(corpus: Path) -> Vectors:
    """A word predicts each word near it (Mikolov et al., 2013)."""
    return _word2vec(corpus, sg=1, window=10, sample=1e-4, min_count=5, epochs=4)


def cbow(corpus: Path) -> Vectors:
    """The mean of the words near a word predicts it (Mikolov et al., 2013)."""
    return _word2vec(corpus, sg=0, window=5, sample=1e-4, min_count=10, epochs=5, alpha=0.05)


def _word2vec(corpus: Path, **settings: float) -> Vectors:
    # One worker, or the same seed would not give the same vectors.
    model = Word2Vec(corpus_file=str(corpus), vector_size=WIDTH, workers=1, seed=0, **settings)
    return model.wv.index_to_key, model.wv.vectors


def whole_texts(corpus: Path) -> Vectors:
    """Latent semantic analysis: words are alike if they occur in the same texts."""
    words, tokens, texts = _numbered(corpus, min_count=10)
    known = tokens >= 0
    occurs = _counts(tokens[known], texts[known], (len(words), texts.max() + 1)).sign()
    return words, _factorised(_positive_pmi(occurs))


def word_order(corpus: Path) -> Vectors:
    """Words are alike if the same words stand at the same places beside them."""
    words, tokens, texts = _numbered(corpus, min_count=10)
    blocks = []
    for place in _CONTEXT_PLACES:
        beside = np.roll(tokens, -place)
        counted = (tokens >= 0) & (beside >= 0) & (beside < _CONTEXT_WORDS)
        counted &= texts == np.roll(texts, -place)
        blocks.append(_counts(tokens[counted], beside[counted], (len(words), _CONTEXT_WORDS)))
    return words, _factorised(_positive_pmi(sparse.hstack(blocks, "csr")))


def _numbered(corpus: Path, min_count: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The words, and for each token its word's number (-1 if it is rare) and its text's number."""
    lines = corpus.read_text("utf-8").split("\n")
    counts = Counter(word for line in lines for word in line.split())
    words = [word for word, count in counts.most_common() if count >= min_count]
    numbers = {word: number for number, word in enumerate(words)}
    rows = [np.array([numbers.get(word, -1) for word in line.split()], np.int32) for line in lines]
    texts = np.repeat(np.arange(len(rows), dtype=np.int32), [len(row) for row in rows])
    return words, np.concatenate(rows), texts


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _positive_pmi(counts: sparse.csr_array) -> sparse.csr_array:
    """The log of how much more often a word has a context than by chance, or else 0."""
    cells = counts.tocoo()
    by_chance = counts.sum(1)[cells.row] * counts.sum(0)[cells.col] / counts.sum()
    pmi = np.log(cells.data / by_chance).clip(min=0)
    return sparse.csr_array((pmi, (cells.row, cells.col)), counts.shape)


def _factorised(matrix: sparse.csr_array) -> np.ndarray:
    left, strengths, _ = randomized_svd(matrix, WIDTH, n_iter=4, random_state=0)
    return left * np.sqrt(strengths)
