"""How much of a text's vocabulary the channels know (Yin and Schütze, 2015, table 2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_tf.channels.channel import as_channels, open_source
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer

_TRAINED_WIDTH = 4  # any width knows the same words


@dataclass(frozen=True)
class Coverage:
    """Counts of distinct words.

    Attributes:
        vocabulary: The words in the texts.
        unknown: For each channel, those that it lacks.
        full_hit: Those in every channel.
        partial_hit: Those in some, which mutual learning gives to the rest.
        no_hit: Those in none.
    """

    vocabulary: int
    unknown: dict[str, int]
    full_hit: int
    partial_hit: int
    no_hit: int


def coverage(texts: Any, channels: Sequence[Any]) -> Coverage:
    """`texts` and `channels` are as for `fit` and `zoo.build`."""
    sources = [open_source(channel.source, _TRAINED_WIDTH) for channel in as_channels(channels)]
    if not sources:
        raise InputError("Coverage needs at least one channel.")
    tokenized = tokenize(as_examples(texts), Tokenizer())
    known: dict[str, np.ndarray] = {}
    for number, source in enumerate(sources, 1):
        source.study(tokenized.sentences, seed=0)
        name = f"{source.name} ({number})" if source.name in known else source.name
        known[name] = ~np.isnan(source.vectors(tokenized.words)[:, 0])
    hits = np.sum(list(known.values()), 0)
    return Coverage(
        vocabulary=len(hits),
        unknown={name: int((~has).sum()) for name, has in known.items()},
        full_hit=int((hits == len(known)).sum()),
        partial_hit=int(((hits > 0) & (hits < len(known))).sum()),
        no_hit=int((hits == 0).sum()),
    )
