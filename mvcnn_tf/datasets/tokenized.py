"""Examples that have been tokenized once, at four bytes a token."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.examples import Examples
from mvcnn_tf.errors import InputError
from mvcnn_tf.text import Tokenizer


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

    def word_counts(self) -> dict[str, int]:
        """The words of these examples, most frequent first."""
        edges = np.zeros(len(self.tokens) + 1, np.int8)
        filled = self.lengths > 0
        edges[self.starts[filled]] += 1
        edges[(self.starts + self.lengths)[filled]] -= 1
        counts = np.bincount(self.tokens[edges.cumsum(dtype=np.int8)[:-1] > 0])
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {self.words[word]: int(counts[word]) for word in order}

    def sentences(self) -> list[list[str]]:
        words = np.array(self.words, object)
        spans = zip(self.starts, self.starts + self.lengths, strict=True)
        return [words[self.tokens[start:end]].tolist() for start, end in spans]


def tokenize(examples: Examples, tokenizer: Tokenizer) -> Tokenized:
    """Reads `examples` once. Without labels or weights, they are zeros and ones."""

    def split(chunk: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        tokens = tokenizer(chunk["text"])
        words, positions = tf.unique(tokens.flat_values)
        lengths = tokens.row_lengths()
        defaults = {"label": tf.zeros_like(lengths), "weight": tf.ones_like(lengths)}
        return {**defaults, **chunk, "words": words, "positions": positions, "lengths": lengths}

    numbers: dict[bytes, int] = {}
    parts = []
    for chunk in examples.chunks.map(split, num_parallel_calls=2).as_numpy_iterator():
        known = np.array([numbers.setdefault(w, len(numbers)) for w in chunk["words"]], np.int32)
        parts.append((known[chunk["positions"]], chunk["lengths"], chunk["label"], chunk["weight"]))
    if not parts:
        raise InputError("There are no examples. Pass at least one text.")
    tokens, lengths, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    words = [word.decode() for word in numbers]
    starts = lengths.cumsum() - lengths
    return Tokenized(words, tokens, starts, lengths, labels, weights.astype(np.float32))
