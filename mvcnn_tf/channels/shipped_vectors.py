"""The `shipped:` channels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvcnn_runtime.errors import unknown_name
from mvcnn_tf.channels import corpus_tables, shared_table
from mvcnn_tf.channels.source import Source

WEB_DECODER = Path(__file__).with_name("weights") / "web.npy"


class ShippedVectors(Source):
    """A corpus's own table, the whole shared table (`general`), or a linear map of that one."""

    always_at_hand = True

    def __init__(self, name: str) -> None:
        self.name = f"shipped:{name}"
        self._decoder: np.ndarray | None = None
        if name in corpus_tables.NAMES:
            self._words, self._values = corpus_tables.read(name)
        else:
            self._words, self._values, _ = shared_table.read()
            self._decoder = _decoder(name)
        self.width = (self._values if self._decoder is None else self._decoder).shape[1]

    def frequent_words(self, count: int) -> list[str]:
        return self._words[:count]

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        numbers = {word: row for row, word in enumerate(self._words)}
        rows = np.array([numbers.get(word, -1) for word in words], int)
        known = self._values[rows[rows >= 0]].astype(np.float32)
        table = self.nothing_known(words)
        if self._decoder is None:
            table[rows >= 0] = known * shared_table.SCALE
        else:
            table[rows >= 0] = known @ self._decoder
        return table


def _decoder(name: str) -> np.ndarray | None:
    """What the shared table is multiplied by to give the channel."""
    if name == "general":
        return None
    if name == "web":
        return np.load(WEB_DECODER)
    decoders = shared_table.read().decoders
    if name not in decoders:
        names = ["general", "web", *corpus_tables.NAMES, *decoders]
        raise unknown_name("shipped channel", name, names)
    return decoders[name]
