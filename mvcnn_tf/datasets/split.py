"""Ways to choose the rows that validate, and to part them from the others."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.wording import text_key
from mvcnn_tf.datasets.duplicates import duplicate_keys
from mvcnn_tf.datasets.examples import Examples, as_examples, interned
from mvcnn_tf.datasets.label_sets import are_sets

_ONE_IN = 10
_FEWEST_ROWS = 5
_SHARE_OF_A_LARGE_GROUP = 0.02


def held_out(examples: Examples) -> np.ndarray:
    """Returns `tenth` for some labelled examples, with near-duplicates on one side."""
    texts, labels = texts_and_labels(examples)
    return tenth(duplicate_keys(texts), labels)


def tenth(keys: np.ndarray, labels: np.ndarray, by_hash_alone: bool = False) -> np.ndarray:
    """Marks the examples that go to validation: a tenth, by their keys, which are stable hashes.

    So a row stays on its side as a file grows, and rows with one key stay together. If some keys
    have so many rows that this could miss a tenth by far, whole groups are taken until it is met.
    """
    distinct, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    large = max(_SHARE_OF_A_LARGE_GROUP * len(keys), _FEWEST_ROWS)
    if by_hash_alone or sizes.max(initial=0) <= large:
        return _sparing_classes(keys % _ONE_IN == 0, keys, labels)
    wanted, taken = max(len(keys) / _ONE_IN, _FEWEST_ROWS), np.zeros(len(sizes), bool)
    most, total = max(2 * wanted, min(sizes.min(), len(keys) / 2)), 0
    for group in np.argsort(distinct % _ONE_IN, kind="stable").tolist():
        if total < wanted and total + sizes[group] <= most:
            taken[group] = True
            total += sizes[group]
    return _sparing_classes(taken[groups], keys, labels)


def latest(keys: np.ndarray, labels: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """Marks about the `count` latest examples. Rows with one key count as old as their first."""
    groups = np.unique(keys, return_inverse=True)[1]
    starts = np.full(groups.max() + 1, np.inf)
    np.minimum.at(starts, groups, times)
    ages = starts[groups]
    border = np.sort(ages)[-min(max(count, _FEWEST_ROWS), len(ages))]
    held = ages >= border if (ages >= border).mean() <= 0.5 else ages > border
    return _sparing_classes(held, keys, labels)


def _sparing_classes(held: np.ndarray, keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Holds no class out whole, and no row at all if fewer than five are left."""
    if len(labels) and not are_sets(labels):
        classes = labels if labels.ndim == 1 else labels.argmax(1)
        for lost in set(classes[held]) - set(classes[~held]):
            held = held & ~np.isin(keys, keys[classes == lost])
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
