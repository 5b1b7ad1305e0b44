"""From named channels to a model's tables."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.rules import VERSION, rules_of
from mvcnn_runtime.spellings import plain_letters
from mvcnn_tf.channels.channel import Channel, RandomVectors, as_channels, open_source
from mvcnn_tf.channels.mutual_learning import fill_missing
from mvcnn_tf.channels.source import Sentences, Source
from mvcnn_tf.datasets.examples import as_strings
from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.text.vocabulary import RESERVED_NAMES

logger = logging.getLogger(__name__)

EXTRA_WORDS = 50_000
_SPREAD = 0.1
_RANDOM_RANGE = 0.05


class ChannelSet:
    """A model's channels, opened but not yet read: which rows matter depends on the text.

    `spread` is the root mean square of each table's values.
    """

    def __init__(
        self,
        channels: Sequence[Channel],
        dim: int,
        mutual_learning: bool,
        extra_words: int,
        spread: float = _SPREAD,
    ) -> None:
        if extra_words < 0:
            raise InputError(f"extra_words must not be negative, got {extra_words}.")
        self.mutual_learning = mutual_learning
        self.extra_words = extra_words
        self.spread = spread
        # A source that is named twice, say frozen and tuned, is read once.
        self._keys = [(id(channel.source), channel.dim or dim) for channel in channels]
        named = dict(zip(self._keys, channels, strict=True))
        self._sources = {key: open_source(c.source, key[1]) for key, c in named.items()}
        self.dims = [min(key[1], self._sources[key].width) for key in self._keys]
        self.frozen = [n for n, channel in enumerate(channels) if not channel.trainable]
        self.pretrained = not all(isinstance(s, RandomVectors) for s in self._sources.values())
        self.always_at_hand = all(source.always_at_hand for source in self._sources.values())

    def load(
        self,
        words: Sequence[str],
        sentences: Sentences,
        seed: int,
        tokenizer_version: int = VERSION,
    ) -> tuple[list[str], list[np.ndarray]]:
        """`words` and then the extra words, with a table for each channel; NaN is unknown."""
        extended = list(dict.fromkeys((*words, *self._frequent_words(tokenizer_version))))
        tables = []
        for (_, dim), source in self._sources.items():
            source.study(sentences, seed)
            tables.append(standardised(source.vectors(extended), dim, self.spread))
            _report(source, tables[-1][: len(words)])
        if self.mutual_learning:
            tables = fill_missing(tables)
        by_key = dict(zip(self._sources, tables, strict=True))
        return extended, [by_key[key] for key in self._keys]

    def _frequent_words(self, version: int) -> list[str]:
        """Taken from the sources in turn, leaving out what the tokenizer could never give."""
        # Twice as many, since a cased source lists most words more than once.
        ranked = [source.frequent_words(2 * self.extra_words) for source in self._sources.values()]
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*ranked))
        if self.always_at_hand:  # so that the words are exactly those of the shipped tables
            version = 1
        spelled = plain_letters if rules_of(version).normalizes else str
        words = list(dict.fromkeys(map(spelled, filter(None, in_turn))))
        tokens = Tokenizer(version=version).tokenize(words)
        return [w for w, split in zip(words, tokens, strict=True) if split == [w]][
            : self.extra_words
        ]


def embedding(
    channels: Any,
    vocabulary: Sequence[str],
    *,
    dim: int = 300,
    mutual_learning: bool = True,
    texts: Any = None,
    seed: int | None = None,
    **kwargs: Any,
) -> MultichannelEmbedding:
    """Returns a layer whose row i holds the channels' vectors for `vocabulary[i]`.

    Args:
        channels: Sources of word vectors, or `Channel`s, as in `zoo.build`.
        vocabulary: That of a `TokenIds`. It starts with "", for padding.
        dim: The width of a random channel, and the most that a pretrained one keeps by default.
        mutual_learning: Whether a channel's missing words are predicted from the other channels.
        texts: What a `train:` channel learns from.
        seed: For the words that get no vector in those ways, and start at random.
        **kwargs: Those of `MultichannelEmbedding`, such as `trainable` or `name`.
    """
    vocabulary = list(vocabulary)
    words = [word for word in dict.fromkeys(vocabulary) if word not in RESERVED_NAMES]
    if vocabulary[:1] != [""] or not words:
        raise InputError('The vocabulary must be "" and then words, as in an adapted TokenIds.')
    tokenized = None if texts is None else Tokenizer().tokenize(as_strings(texts))

    def sentences() -> Iterable[list[str]]:
        if tokenized is None:
            raise InputError("A train: channel learns from texts. Pass them as texts=.")
        return tokenized

    # The extra words give PCA and mutual learning enough rows, however few the user's are.
    chosen = ChannelSet(as_channels(channels or "random"), dim, mutual_learning, EXTRA_WORDS)
    seed = keras.random.SeedGenerator(seed).state.numpy()[0].item()
    _, tables = chosen.load(words, sentences, seed)
    numbers = {word: number for number, word in enumerate(words)}
    rows = np.array([numbers.get(word, -1) for word in vocabulary])
    random, weights = np.random.default_rng(seed), []
    for table in tables:
        guesses = random.uniform(-_RANDOM_RANGE, _RANDOM_RANGE, (len(rows), table.shape[1]))
        vectors = np.where(np.isnan(table[rows]), guesses, table[rows])
        weights.append(vectors * (rows >= 0)[:, None])
    kwargs.setdefault("embeddings_initializer", "zeros")
    return MultichannelEmbedding(len(rows), chosen.dims, chosen.frozen, weights=weights, **kwargs)


def standardised(table: np.ndarray, dim: int, spread: float = _SPREAD) -> np.ndarray:
    """The table's first `dim` principal components, if it is wider, at one common scale."""
    known = ~np.isnan(table[:, 0])
    rows = table[known]
    if table.shape[1] > dim and len(rows):
        if len(rows) > dim:  # centring fewer rows would lose one of their dimensions
            rows -= rows.mean(0)
        _, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
        rows = rows @ axes[:, ::-1][:, :dim].astype(np.float32)
    result = np.full((len(table), min(dim, table.shape[1])), np.nan, np.float32)
    if len(rows):
        result[known] = rows * (spread / max(np.sqrt(np.square(rows).mean()), 1e-12))
    return result


def _report(source: Source, table: np.ndarray) -> None:
    if len(table) and not isinstance(source, RandomVectors):
        known = int((~np.isnan(table[:, 0])).sum())
        level = logging.INFO if known else logging.WARNING
        logger.log(level, "%s knows %d of the text's %d words.", source.name, known, len(table))
