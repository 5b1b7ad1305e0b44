"""Vectors from gensim: in memory, from its downloader, or trained on the spot."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.channels.files import open_file
from mvcnn_tf.channels.source import Entry, ListedSource, Sentences, Source

_BUCKETS = 200_000


class InMemory(ListedSource):
    """gensim `KeyedVectors`. fastText's kind also gives vectors to words that it never saw."""

    name = "KeyedVectors"

    def __init__(self, keyed: Any) -> None:
        self.keyed, self.width = keyed, keyed.vector_size

    def entries(self) -> Iterator[Entry]:
        for key in self.keyed.index_to_key:
            yield str(key), functools.partial(self.keyed.get_vector, key)

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        table = super().vectors(words)
        if getattr(self.keyed, "bucket", 0):
            for row in np.flatnonzero(np.isnan(table[:, 0])).tolist():
                table[row] = self.keyed.get_vector(words[row])
        return table


class Trained(Source):
    """Skip-gram vectors of the training text, with the MVCNN paper's settings."""

    def __init__(self, method: str, width: int) -> None:
        if method not in ("word2vec", "fasttext"):
            raise unknown_name("channel", f"train:{method}", ["train:word2vec", "train:fasttext"])
        self.name, self.width = f"train:{method}", width

    def study(self, sentences: Sentences, seed: int) -> None:
        self._sentences, self._seed = sentences, seed

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        from gensim.models import FastText, Word2Vec

        subwords = functools.partial(FastText, bucket=_BUCKETS)
        model = (subwords if self.name == "train:fasttext" else Word2Vec)(
            # One worker, or the same seed would not give the same vectors.
            vector_size=self.width,
            sg=1,
            window=5,
            min_count=1,
            seed=self._seed,
            workers=1,
        )
        corpus = _Restricted(self._sentences, words)
        model.build_vocab(corpus)
        if not len(model.wv):
            return self.nothing_known(words)
        model.train(corpus, total_examples=model.corpus_count, epochs=model.epochs)
        return InMemory(model.wv).vectors(words)


class _Restricted:
    """The sentences, without words outside the vocabulary, as gensim's restartable iterable."""

    def __init__(self, sentences: Sentences, words: Sequence[str]) -> None:
        self.sentences, self.words = sentences, set(words)

    def __iter__(self) -> Iterator[list[str]]:
        return ([word for word in row if word in self.words] for row in self.sentences())


def downloaded(name: str) -> Source:
    """A model of gensim-data, read as a file: `gensim.downloader.load` would keep every row."""
    from gensim import downloader

    try:
        with contextlib.redirect_stdout(sys.stderr):  # its progress bar
            path = downloader.load(name, return_path=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not get gensim:{name} ({error}). Check the name and the network, or give the "
            "path of a copy."
        ) from error
    source = open_file(Path(path))
    source.name = f"gensim:{name}"
    return source
