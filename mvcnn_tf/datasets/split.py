"""The automatic validation split."""

import hashlib

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.examples import Examples, as_examples

_ONE_IN = 10
_FEWEST_ROWS = 5


def held_out(examples: Examples) -> np.ndarray:
    """Which examples go to validation: a tenth, by a stable hash of the text.

    So a row stays on its side as a file grows, and repeats of a text stay together. A class is
    never held out whole. With fewer than five rows to hold out, none is.
    """
    hashes, labels = [], []
    for chunk in examples.chunks.as_numpy_iterator():
        hashes.append(np.array([_hash(text) for text in chunk["text"]], np.uint64))
        labels.append(chunk["label"] if chunk["label"].ndim == 1 else chunk["label"].argmax(1))
    if not hashes:
        return np.zeros(0, bool)
    text, label = np.concatenate(hashes), np.concatenate(labels)
    held = text % _ONE_IN == 0
    for lost in set(label[held]) - set(label[~held]):
        held &= ~np.isin(text, text[label == lost])
    return held & (held.sum() >= _FEWEST_ROWS)


def split_validation(dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, tf.data.Dataset | None]:
    """The training and validation parts that `fit` would make of unbatched (text, label) pairs."""
    held = held_out(as_examples(dataset))
    if not held.any():
        return dataset, None

    def part(wanted: np.ndarray) -> tf.data.Dataset:
        marks = tf.data.Dataset.from_tensor_slices(wanted)
        chunks = tf.data.Dataset.zip(dataset, marks).batch(4096)
        kept = chunks.map(lambda rows, keep: tuple(column[keep] for column in rows))
        return kept.unbatch().apply(tf.data.experimental.assert_cardinality(wanted.sum()))

    return part(~held), part(held)


def _hash(text: bytes) -> int:
    folded = " ".join(text.decode(errors="replace").casefold().split())
    return int.from_bytes(hashlib.blake2b(folded.encode(), digest_size=8).digest(), "big")
