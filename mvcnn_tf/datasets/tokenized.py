"""Examples that have been tokenized once, at four bytes a token, on disk if they are many."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.labelled_texts import token_hashes, word_hashes
from mvcnn_runtime.spool import TextSpool, joined_int32
from mvcnn_tf.datasets.examples import Examples, interned
from mvcnn_tf.text import Tokenizer

_ROWS_AT_ONCE = 8192
_TOKENS_IN_A_SAMPLE = 200_000
# A pipeline splits two chunks at once, but takes as long to set up as that saves on this many.
_CHUNKS_THAT_REPAY_A_PIPELINE = 32


@dataclass(frozen=True)
class Tokenized:
    """Example i is the words at `tokens[starts[i] : starts[i] + lengths[i]]`."""

    words: Sequence[str]
    tokens: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: np.ndarray | slice) -> "Tokenized":
        return dataclasses.replace(
            self,
            starts=self.starts[rows],
            lengths=self.lengths[rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
        )

    def own_tokens(self) -> np.ndarray:
        """The tokens of these examples, end to end."""
        shifts = np.repeat(self.starts - (self.lengths.cumsum() - self.lengths), self.lengths)
        return np.asarray(self.tokens[shifts + np.arange(len(shifts))])

    def sample(self) -> "Tokenized":
        """Evenly spaced examples, few enough to keep in memory, with only their own words."""
        part = self[:: int(self.lengths.sum() + len(self)) // _TOKENS_IN_A_SAMPLE + 1]
        used, tokens = np.unique(part.own_tokens(), return_inverse=True)
        words, lengths = [self.words[number] for number in used.tolist()], part.lengths.copy()
        starts = lengths.cumsum() - lengths
        return Tokenized(words, tokens, starts, lengths, np.zeros(len(part)), np.ones(len(part)))

    def word_counts(self) -> dict[str, int]:
        """The words of these examples, most frequent first."""
        counts = np.zeros(len(self.words), np.int64)
        for first in range(0, len(self), _ROWS_AT_ONCE):
            part = self[first : first + _ROWS_AT_ONCE]
            np.add.at(counts, part.own_tokens(), 1)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {self.words[word]: int(counts[word]) for word in order}

    def hashes(self) -> np.ndarray:
        """A stable `uint64` for each example. Texts with the same tokens have the same."""
        of_words, hashes = word_hashes(self.words), [np.zeros(0, np.uint64)]
        for first in range(0, len(self), _ROWS_AT_ONCE):
            part = self[first : first + _ROWS_AT_ONCE]
            hashes.append(token_hashes(of_words[part.own_tokens()], part.lengths))
        return np.concatenate(hashes)

    def sentences(self) -> Iterator[list[str]]:
        for start, length in zip(self.starts, self.lengths, strict=True):
            yield [self.words[word] for word in self.tokens[start : start + length].tolist()]


def tokenize(examples: Examples, tokenizer: Tokenizer, texts: TextSpool | None = None) -> Tokenized:
    """Reads `examples` once. Without labels or weights, they are zeros and ones.

    The raw texts are added to `texts`, since a dataset may come in another order each time.
    """

    def split(chunk: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        tokens = tokenizer.distinct(chunk["text"])
        used, positions = tf.unique(tokens.places)
        words, lengths = tf.gather(tokens.words, used), tokens.splits[1:] - tokens.splits[:-1]
        lengths = tf.cast(lengths, tf.int64)
        defaults = {"label": tf.zeros_like(lengths), "weight": tf.ones_like(lengths)}
        return {**defaults, **chunk, "words": words, "positions": positions, "lengths": lengths}

    numbers: dict[bytes, int] = {}
    parts = []

    def numbered() -> Iterator[np.ndarray]:
        for chunk in _mapped(split, examples.chunks):
            parts.append((chunk["lengths"], interned(chunk["label"]), chunk["weight"]))
            if texts is not None:
                texts.extend(text.decode(errors="replace") for text in chunk["text"])
            known = [numbers.setdefault(word, len(numbers)) for word in chunk["words"]]
            yield np.array(known, np.int32)[chunk["positions"]]

    tokens = joined_int32(numbered())
    if not parts:
        raise InputError("There are no examples. Pass at least one text.")
    lengths, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    words = [word.decode() for word in numbers]
    starts = lengths.cumsum() - lengths
    return Tokenized(words, tokens, starts, lengths, labels, weights.astype(np.float32))


def _mapped(
    function: Callable[[dict[str, tf.Tensor]], dict[str, tf.Tensor]], chunks: tf.data.Dataset
) -> Iterable[dict[str, np.ndarray]]:
    if 0 <= chunks.cardinality() < _CHUNKS_THAT_REPAY_A_PIPELINE:
        return ({key: x.numpy() for key, x in function(chunk).items()} for chunk in chunks)
    return chunks.map(function, num_parallel_calls=2).as_numpy_iterator()
