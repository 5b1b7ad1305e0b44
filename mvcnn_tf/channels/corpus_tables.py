"""The shipped channels that were each learned from a corpus, and have a file of their own."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvcnn_runtime.atomic import staged
from mvcnn_tf.quantization import quantize

NAMES = ("reviews", "topics", "tweets", "wikipedia")
# Rounding to this share of a standard deviation adds 0.2% of noise, and packs to under 5 bits.
_STEP = 0.15


def path(name: str) -> Path:
    return Path(__file__).with_name("weights") / f"{name}.npz"


@functools.cache
def read(name: str) -> tuple[list[str], np.ndarray]:
    """The words, the most frequent first, and an int8 row for each. The scale is arbitrary."""
    with np.load(path(name)) as stored:
        return stored["words"].tobytes().decode().split(" "), stored["values"]


def write(name: str, words: Sequence[str], vectors: np.ndarray) -> None:
    values, _ = quantize(vectors, axis=None, finest_step=_STEP * vectors.std())
    spellings = np.frombuffer(" ".join(words).encode(), np.uint8)
    with staged(path(name)) as draft:
        np.savez_compressed(draft, allow_pickle=False, words=spellings, values=values)
