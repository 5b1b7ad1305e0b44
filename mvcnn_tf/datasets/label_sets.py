"""Multi-label targets. A set of labels travels through the pipeline as one marked string."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError

# Control characters. A set of integers has a mark of its own, so that they come back as integers.
_OF_STRINGS, _OF_INTEGERS, _BETWEEN = "\x1e", "\x1d", "\x1f"


def pack(rows: Iterable[Iterable[Any]]) -> list[str]:
    sets = [[x.item() if isinstance(x, np.generic) else x for x in row] for row in rows]
    kinds = {type(label) for labels in sets for label in labels}
    if not (kinds <= {int} or all(issubclass(kind, str) for kind in kinds)):
        raise InputError("In lists of labels, the labels must be all strings or all integers.")
    mark = _OF_INTEGERS if kinds == {int} else _OF_STRINGS
    return [mark + _BETWEEN.join(map(str, labels)) for labels in sets]


def pack_tensor(labels: tf.Tensor) -> tf.Tensor:
    """One example's vector of string labels."""
    return _OF_STRINGS + tf.strings.reduce_join(labels, separator=_BETWEEN)


def unpack(value: str) -> str | tuple[Any, ...]:
    """A packed set as a tuple, and any other string as it is."""
    if not value.startswith((_OF_STRINGS, _OF_INTEGERS)):
        return value
    labels = dict.fromkeys(filter(None, value[1:].split(_BETWEEN)))
    return tuple(map(int, labels) if value[0] == _OF_INTEGERS else labels)


def are_sets(labels: np.ndarray) -> bool:
    """Whether labels from the pipeline are packed sets, or rows of 0 and 1 that are not one-hot."""
    if labels.ndim > 1:
        return bool(np.isin(labels, (0, 1)).all() and (labels.sum(1) != 1).any())
    return isinstance(labels[0], bytes) and isinstance(unpack(labels[0].decode()), tuple)
