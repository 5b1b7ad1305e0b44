"""The automatic validation split."""

import hashlib

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.examples import Examples, as_examples, interned
from mvcnn_tf.datasets.label_sets import are_sets

_ONE_IN = 10
_FEWEST_ROWS = 5


def held_out(examples: Examples) -> np.ndarray:
    """Which examples go to validation: a tenth, by a stable hash of the text.

    So a row stays on its side as a file grows, and repeats of a text stay together. A class is
    never held out whole. With fewer than five rows to hold out, none is.
    """
    hashes, labels = [], []
    for chunk in examples.chunks.as_numpy_iterator():
        keys = [text_key(text.decode(errors="replace")) for text in chunk["text"]]
        hashes.append(np.array(keys, np.uint64))
        labels.append(interned(chunk["label"]))
    if not hashes:
        return np.zeros(0, bool)
    text, label = np.concatenate(hashes), np.concatenate(labels)
    held = text % _ONE_IN == 0
    if not are_sets(label):
        label = label if label.ndim == 1 else label.argmax(1)
        for lost in set(label[held]) - set(label[~held]):
            held &= ~np.isin(text, text[label == lost])
    return held & (held.sum() >= _FEWEST_ROWS)


def split_validation(dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, tf.data.Dataset | None]:
    """The training and validation parts that `fit` would make of unbatched (text, label) pairs."""
    held = held_out(as_examples(dataset))
    return split_by(dataset, held) if held.any() else (dataset, None)


def split_by(dataset: tf.data.Dataset, held: np.ndarray) -> tuple[tf.data.Dataset, tf.data.Dataset]:
    """The unbatched rows that `held` does not mark, and those that it does."""

    def part(wanted: np.ndarray) -> tf.data.Dataset:
        marks = tf.data.Dataset.from_tensor_slices(wanted)
        chunks = tf.data.Dataset.zip(dataset, marks).ragged_batch(4096)
        kept = chunks.map(lambda rows, keep: tuple(tf.ragged.boolean_mask(c, keep) for c in rows))
        return kept.unbatch().apply(tf.data.experimental.assert_cardinality(wanted.sum()))

    return part(~held), part(held)


def shared_texts(train: tf.data.Dataset, other: tf.data.Dataset) -> int:
    """How many of `other`'s texts are also in `train`."""
    return int(np.isin(_keys(as_examples(other)), _keys(as_examples(train))).sum())


def _keys(examples: Examples) -> np.ndarray:
    texts = (text for chunk in examples.texts().as_numpy_iterator() for text in chunk)
    return np.fromiter((text_key(text.decode(errors="replace")) for text in texts), np.uint64)


def text_key(text: str) -> int:
    """A stable hash, which texts that differ only in case and spacing share."""
    folded = " ".join(text.casefold().split()).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(folded, digest_size=8).digest(), "big")
