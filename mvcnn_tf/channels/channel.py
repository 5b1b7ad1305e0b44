"""A channel as the user names it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.channels.files import open_file
from mvcnn_tf.channels.gensim_vectors import InMemory, Trained, downloaded
from mvcnn_tf.channels.shipped_vectors import ShippedVectors
from mvcnn_tf.channels.source import Source
from mvcnn_tf.channels.spacy_vectors import SpacyVectors
from mvcnn_tf.channels.text_vectors import SennaVectors
from mvcnn_tf.channels.token_table import TokenTable

_FROZEN = "frozen:"
# By the word before the colon.
SOURCE_OPENERS: dict[str, Callable[[str], Source]] = {
    "gensim": downloaded,
    "hf": TokenTable,
    "shipped": ShippedVectors,
    "spacy": SpacyVectors,
}


@dataclass(frozen=True)
class Channel:
    """One table of word vectors in a model.

    Attributes:
        source: A file's path, SENNA's (words, numbers) paths, gensim `KeyedVectors`,
            `shipped:NAME`, `gensim:NAME`, `hf:REPO`, `spacy:PACKAGE`, `train:word2vec`,
            `train:fasttext` or `random`.
        dim: The most dimensions to keep, by PCA. The default is the model's `dim`.
        trainable: Whether training tunes the vectors.
    """

    source: Any
    dim: int | None = None
    trainable: bool = True

    def __post_init__(self) -> None:
        if self.dim is not None and self.dim < 1:
            raise InputError(f"A channel's dim must be 1 or more, got {self.dim}.")


def as_channels(named: Any) -> list[Channel]:
    """Channels from a source or a list of them. `frozen:SOURCE` is one that is not trainable."""
    channels = []
    for item in named if isinstance(named, list | tuple) else [named]:
        if isinstance(item, str) and item.startswith(_FROZEN):
            item = Channel(item.removeprefix(_FROZEN), trainable=False)
        channels.append(item if isinstance(item, Channel) else Channel(item))
    return channels


class RandomVectors(Source):
    """Knows no word, so the model starts every vector at random."""

    name = "random"

    def __init__(self, width: int) -> None:
        self.width = width

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        return self.nothing_known(words)


def open_source(source: Any, dim: int) -> Source:
    """`dim` is the width of the sources that have none of their own."""
    if hasattr(getattr(source, "wv", source), "index_to_key"):
        return InMemory(getattr(source, "wv", source))
    if isinstance(source, tuple) and len(source) == 2:
        return SennaVectors(*map(Path, source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A channel is a path, a name or KeyedVectors, not {source!r:.60}.")
    path = Path(source).expanduser()
    if source == "random":
        return RandomVectors(dim)
    scheme, colon, name = str(source).partition(":")
    if path.exists() or not colon or len(scheme) == 1:  # one letter is a Windows drive
        return open_file(path)
    if scheme == "train":
        return Trained(name, dim)
    if scheme not in SOURCE_OPENERS:
        known = [f"{kind}:" for kind in (*SOURCE_OPENERS, "train", "frozen")]
        raise unknown_name("kind of channel", f"{scheme}:", known)
    return SOURCE_OPENERS[scheme](name)
