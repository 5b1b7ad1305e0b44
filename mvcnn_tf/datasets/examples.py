"""Turns whatever `fit`, `evaluate` and `predict` are given into one kind of stream."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.texts import as_rows, as_utf8, to_utf8
from mvcnn_tf.datasets import label_sets
from mvcnn_tf.datasets.official import is_fixed

_CHUNK = 2048
_FIELDS = ("text", "label", "weight")


@dataclass(frozen=True)
class Examples:
    """Raw examples that can be read more than once.

    Attributes:
        chunks: Dictionaries of equally long tensors: `text`, and perhaps `label` and `weight`.
        batch_size: The size of the batches that the caller's own dataset came in.
        read_again: Gives the next epoch's examples, if those may be others.
    """

    chunks: tf.data.Dataset
    batch_size: int | None = None
    read_again: Callable[[], "Examples"] | None = None

    @property
    def labelled(self) -> bool:
        return "label" in self.chunks.element_spec

    def texts(self) -> tf.data.Dataset:
        return self.chunks.map(lambda chunk: chunk["text"])


def as_examples(
    x: Any, y: Any = None, weights: Any = None, steps: int | None = None, step_size: int = 1
) -> Examples:
    """Checks and wraps texts, labels and weights.

    `steps` bounds a dataset that repeats forever: it counts the dataset's own batches, or groups
    of `step_size` if it has none.
    """
    if isinstance(x, Iterator):  # of single texts, or of batches
        first = list(itertools.islice(x, 1))
        x = itertools.chain(first, x)
        if not (first and _is_a_batch(first[0])):
            x = list(x)
    if is_a_stream(x):
        if y is not None or weights is not None:
            raise InputError("With a dataset, labels and weights go inside it, as tuples.")
        if isinstance(x, tf.data.Dataset):
            return _from_dataset(x, steps, step_size)
        if isinstance(x, keras.utils.PyDataset):
            return _from_py_dataset(x, steps)
        return _from_batches(itertools.islice(x, steps))
    columns = {"text": as_texts(x)}
    if y is not None:
        columns["label"] = _labels(y)
    if weights is not None:
        columns["weight"] = _weights(weights)
    for field, values in columns.items():
        if len(values) != len(columns["text"]):
            raise InputError(f"Got {len(columns['text'])} texts but {len(values)} {field}s.")
    return Examples(tf.data.Dataset.from_tensor_slices(columns).batch(_CHUNK))


def is_a_stream(x: Any) -> bool:
    """Says whether `x` may bring its own labels and batches, unlike a list of texts."""
    return isinstance(x, tf.data.Dataset | keras.utils.PyDataset | Iterator)


def labelled_examples(*arguments: Any, **options: Any) -> Examples:
    """`as_examples`, for the methods that need labels."""
    examples = as_examples(*arguments, **options)
    if not examples.labelled:
        raise InputError("The texts have no labels. Pass labels, or a dataset of (text, label).")
    return examples


def validation_examples(data: Any, **options: Any) -> Examples:
    """`validation_data` in any of Keras's forms: a dataset, or (texts, labels[, weights])."""
    columns = data if isinstance(data, tuple | list) and len(data) in (2, 3) else (data,)
    return labelled_examples(*columns, **options)


def as_strings(source: Any) -> list[str]:
    """The texts of `Examples`, or of anything that `as_examples` takes. None has none."""
    if source is None:
        return []
    chunks = (source if isinstance(source, Examples) else as_examples(source)).texts()
    return [text.decode(errors="replace") for chunk in chunks.as_numpy_iterator() for text in chunk]


def to_python(values: np.ndarray) -> list[Any]:
    """Labels that came out of a tensor, as plain Python values; a set of them is a tuple."""
    plain = {
        value: label_sets.unpack(value.decode()) if isinstance(value, bytes) else value
        for value in set(values.tolist())
    }
    return [plain[value] for value in values.tolist()]


def interned(labels: np.ndarray) -> np.ndarray:
    """Equal strings as one object, which takes a tenth of the memory."""
    if labels.dtype != object or labels.ndim > 1:
        return labels
    seen: dict[bytes, bytes] = {}
    return np.array([seen.setdefault(label, label) for label in labels], object)


def _is_a_batch(item: Any) -> bool:
    return isinstance(item, list | tuple) or len(getattr(item, "shape", ())) > 0


def _from_batches(batches: Iterable[Any]) -> Examples:
    """Each batch is texts alone, or (texts, labels[, weights])."""
    columns: list[list[Any]] = [[], [], []]
    batch_size = None
    for number, batch in enumerate(batches):
        has_parts = isinstance(batch, tuple | list) and batch and _is_a_batch(batch[0])
        given = batch[: len(_FIELDS)] if has_parts else [batch]
        parts = [as_rows(x, f"{field}s") for x, field in zip(given, _FIELDS, strict=False)]
        if len(set(sizes := list(map(len, parts)))) > 1:
            raise InputError(f"The parts of batch {number} differ in length: {sizes}.")
        for column, part in zip(columns, parts, strict=False):
            column.extend(part)
        batch_size = batch_size or sizes[0]
    texts, labels, weights = columns
    return Examples(as_examples(texts, labels or None, weights or None).chunks, batch_size)


def _from_py_dataset(dataset: keras.utils.PyDataset, steps: int | None) -> Examples:
    if dataset.num_batches is None and steps is None:
        raise InputError("The PyDataset has no end. Give it a length, or give the steps.")
    count = steps if dataset.num_batches is None else dataset.num_batches
    dataset.on_epoch_begin()
    examples = _from_batches(dataset[number] for number in range(count or 0))
    dataset.on_epoch_end()
    if dataset.num_batches is None:
        return examples
    return dataclasses.replace(examples, read_again=lambda: _from_py_dataset(dataset, steps))


def _from_dataset(dataset: tf.data.Dataset, steps: int | None, step_size: int) -> Examples:
    endless = dataset.cardinality() == tf.data.INFINITE_CARDINALITY
    if endless and steps is None:
        raise InputError("The dataset repeats forever. Remove its repeat(), or give the steps.")
    spec, may_change = dataset.element_spec, not (endless or is_fixed(dataset))
    if isinstance(spec, Mapping):
        fields = [field for field in _FIELDS if field in spec]
        dataset = dataset.map(lambda row: {field: row[field] for field in fields})
    else:
        dataset = dataset.map(lambda *row: dict(zip(_FIELDS, row, strict=False)))
    text = dataset.element_spec.get("text")
    if not isinstance(text, tf.TensorSpec) or text.dtype != tf.string:
        raise InputError(f"A dataset must hold raw strings or (string, label) pairs, not {spec}.")

    batch_size = None
    if text.shape.rank != 0:
        first = next(iter(dataset), None)
        # Elements of unknown rank, as from_generator can give, may be single examples.
        if first is not None and first["text"].shape.rank:
            batch_size = len(first["text"])
            dataset = dataset.unbatch()
    label = dataset.element_spec.get("label")
    if label is not None and label.dtype == tf.string and _is_a_list(label.shape):
        dataset = dataset.map(lambda row: row | {"label": label_sets.pack_tensor(row["label"])})
    if endless and steps:
        dataset = dataset.take(steps * (batch_size or step_size))
    examples = Examples(dataset.batch(_CHUNK).map(_one_text_a_row), batch_size)
    return dataclasses.replace(examples, read_again=lambda: examples) if may_change else examples


def _is_a_list(shape: tf.TensorShape) -> bool:
    return shape.rank == 1 and shape[0] != 1


def _one_text_a_row(chunk: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    return {**chunk, "text": tf.reshape(chunk["text"], tf.shape(chunk["text"])[:1])}


def as_texts(values: Any) -> tf.Tensor:
    """A list, array or Series of strings as a string tensor."""
    return tf.constant(as_utf8(as_rows(values, "texts")), tf.string)


def as_dataset(texts: TextSpool, *columns: tf.Tensor | tf.RaggedTensor) -> tf.data.Dataset:
    """Rows of a text, and then a value from each of `columns`."""
    if texts.is_in_memory:
        strings = tf.constant(list(texts.encoded()), tf.string)
        return tf.data.Dataset.from_tensor_slices((strings, *columns))
    bounds = tf.constant(texts.bounds, tf.int64)

    def block(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
        strings = tf.numpy_function(lambda n: np.array(texts.block(n), object), [number], tf.string)
        rows = slice(bounds[number], bounds[number + 1])
        return tf.reshape(strings, [-1]), *(column[rows] for column in columns)

    blocks = tf.data.Dataset.range(len(bounds) - 1).map(block)
    return blocks.unbatch().apply(tf.data.experimental.assert_cardinality(len(texts)))


def _labels(values: Any) -> tf.Tensor:
    rows = as_rows(values, "labels")
    labels = [label.item() if isinstance(label, np.generic) else label for label in rows]
    if labels and all(
        isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in labels
    ):
        return _rows_of_labels(labels)
    for position, label in enumerate(labels):
        if not isinstance(label, str | bytes | int | float) or label != label:
            raise InputError(
                f"Label {position} is {label!r:.60}. Give every text a string, integer or boolean."
            )
    kinds = {type(label) for label in labels}
    if all(issubclass(kind, str) for kind in kinds):
        return tf.constant([to_utf8(label) for label in labels], tf.string)
    if len(kinds) > 1 and kinds != {int, float}:
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise InputError(f"The labels mix {names}. Convert them to one type.")
    return tf.constant(np.array(labels, object if kinds == {bytes} else None))


def _rows_of_labels(rows: list[Any]) -> tf.Tensor:
    """Equally long rows of fractions, or of 0 and 1, are a matrix. Any others list labels.

    Rows of one number each are a column of plain labels, as in Keras.
    """
    if len({len(row) for row in rows}) == 1 and not isinstance(rows[0], set | frozenset):
        matrix = np.array(rows)
        if matrix.size and matrix.dtype.kind in "biuf":
            if matrix.shape[1:] == (1,):
                return _labels(matrix)
            if matrix.dtype.kind == "f" or np.isin(matrix, (0, 1)).all():
                return tf.constant(matrix.astype(np.float32))
    return tf.constant([to_utf8(packed) for packed in label_sets.pack(rows)], tf.string)


def _weights(values: Any) -> tf.Tensor:
    weights = np.array(as_rows(values, "sample weights"), np.float32)
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold one finite number, 0 or more, for each text.")
    return tf.constant(weights)
