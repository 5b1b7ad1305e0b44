"""The automatic validation split."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.duplicates import text_key
from mvcnn_tf.datasets.examples import Examples, as_examples, interned
from mvcnn_tf.datasets.label_sets import are_sets
from mvcnn_tf.datasets.spool import TextSpool

_ONE_IN = 10
_FEWEST_ROWS = 5


def held_out(examples: Examples) -> np.ndarray:
    """Returns `tenth` for some labelled examples."""
    texts, labels = texts_and_labels(examples)
    return tenth(text_keys(texts), labels)


def tenth(keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Marks the examples that go to validation: a tenth, by a stable hash of each text.

    So a row stays on its side as a file grows, and rows with one key stay together. A class is
    never held out whole. With fewer than five rows to hold out, none is.
    """
    held = keys % _ONE_IN == 0
    if len(labels) and not are_sets(labels):
        classes = labels if labels.ndim == 1 else labels.argmax(1)
        for lost in set(classes[held]) - set(classes[~held]):
            held &= ~np.isin(keys, keys[classes == lost])
    return held & (held.sum() >= _FEWEST_ROWS)


def texts_and_labels(examples: Examples) -> tuple[TextSpool, np.ndarray]:
    """Reads `examples` once. The labels are as they come out of a pipeline."""
    texts, labels = TextSpool(), []
    for chunk in examples.chunks.as_numpy_iterator():
        texts.extend(text.decode(errors="replace") for text in chunk["text"])
        labels.append(interned(chunk["label"]))
    return texts, np.concatenate(labels) if labels else np.zeros(0)


def text_keys(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(text_key, texts), np.uint64)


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
    return text_keys(text.decode(errors="replace") for text in texts)
