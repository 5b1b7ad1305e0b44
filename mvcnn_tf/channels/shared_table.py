"""The word vectors that ship with the package, stored once for all models."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_tf.layers import MultichannelEmbedding
from mvcnn_tf.text.vocabulary import RESERVED

PATH = Path(__file__).with_name("weights") / "table.npz"
SCALE = 0.09  # of one unit of `values`; it gives the vectors a standard deviation of 0.3


class Table(NamedTuple):
    """`values` is int8, a row for each word. `values @ decoders[name]` is one source's channel."""

    words: list[str]
    values: np.ndarray
    decoders: dict[str, np.ndarray]


@functools.cache
def read() -> Table:
    with np.load(PATH) as stored:
        arrays = dict(stored)
    words = arrays.pop("words").tobytes().decode().split(" ")
    return Table(words, np.ascontiguousarray(arrays.pop("columns").T), arrays)


def words() -> list[str]:
    """Those of `read`, without the cost of their vectors."""
    with np.load(PATH) as stored:
        return stored["words"].tobytes().decode().split(" ")


def write(words: Sequence[str], values: np.ndarray, decoders: Mapping[str, np.ndarray]) -> None:
    arrays = {
        "words": np.frombuffer(" ".join(words).encode(), np.uint8),
        "columns": np.ascontiguousarray(values.T),  # a column has one spread, so it packs better
        **{name: decoder.astype(np.float16) for name, decoder in decoders.items()},
    }
    with staged(PATH) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def embedding() -> MultichannelEmbedding:
    """The table as one frozen channel."""
    words, width = read().values.shape
    layer = MultichannelEmbedding(
        RESERVED + words,
        [width],
        quantized=[0],
        embeddings_initializer="zeros",
        name="embedding",
        dtype="float32",
    )
    layer.build()
    fill(layer)
    return layer


def fill(layer: MultichannelEmbedding) -> None:
    layer.tables[0].assign(np.pad(read().values, [(RESERVED, 0), (0, 0)]))
    layer.scales[0].assign(np.full(layer.scales[0].shape, SCALE))
