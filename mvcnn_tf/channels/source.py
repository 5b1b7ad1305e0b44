"""What every source of word vectors offers."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from mvcnn_runtime.spellings import plain_letters, spellings_1

Value = TypeVar("Value")
Sentences = Callable[[], Iterable[list[str]]]  # the training text as tokens, readable again
Entry = tuple[str, Callable[[], np.ndarray]]  # a word, and what parses its vector


class Source(ABC):
    """Word vectors of one `width`. Making one is cheap; `vectors` does the reading."""

    name: str
    width: int
    always_at_hand = False  # whether a model can do without the training text to choose its rows

    @abstractmethod
    def vectors(self, words: Sequence[str]) -> np.ndarray:
        """`[len(words), width]`, with a row of NaN for each word that the source lacks."""

    def frequent_words(self, count: int) -> list[str]:
        """Up to `count` words that the source knows, the most frequent first."""
        return []

    def study(self, sentences: Sentences, seed: int) -> None:
        """Shows the source the training text, before `vectors` is called."""
        return

    def nothing_known(self, words: Sequence[str]) -> np.ndarray:
        return np.full((len(words), self.width), np.nan, np.float32)


class ListedSource(Source):
    """A source that is read from top to bottom, keeping only the rows that are needed.

    Tokens are lower-case. One takes the first entry in lower case that has its letters ("straße"
    for "strasse"), or failing that the first in another case or spelling ("Paris", "-LRB-").
    """

    @abstractmethod
    def entries(self) -> Iterator[Entry]: ...

    def frequent_words(self, count: int) -> list[str]:
        return [word.lower() for word, _ in itertools.islice(self.entries(), count)]

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        table = self.nothing_known(words)
        for row, read in matches(self.entries(), words):
            table[row] = read()
        return table


def matches(
    entries: Iterable[tuple[str, Value]], words: Sequence[str]
) -> Iterator[tuple[int, Value]]:
    """The values of the entries that match `words`, by row. A later one is a better match."""
    wanted = {word: row for row, word in enumerate(words)}
    approximate: set[int] = set()
    spellings = spellings_1()
    for word, value in entries:
        lower = word.lower()
        plain = lower if word.isascii() else plain_letters(word)
        if word in wanted or (word == lower and plain in wanted and lower not in spellings):
            yield wanted.pop(word if word in wanted else plain), value
            continue
        row = wanted.get(spellings.get(lower, lower), wanted.get(plain))
        if row is not None and row not in approximate:
            approximate.add(row)
            yield row, value
