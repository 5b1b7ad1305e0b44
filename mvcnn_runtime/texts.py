"""The forms in which a model takes texts and other columns, with or without TensorFlow."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError

_SURROGATE = re.compile("[\ud800-\udfff]")


class Lines(Sequence[str]):
    """The lines of `text`, between its newlines. The runtime answers them without splitting it."""

    def __init__(self, text: str) -> None:
        self.text, self._bytes = text, to_utf8(text)
        self._count = np.count_nonzero(np.frombuffer(self._bytes, np.uint8) == ord("\n")) + 1

    def joined(self) -> bytes:
        """With a NUL between each two."""
        return self._bytes.replace(b"\n", b"\0")

    def __len__(self) -> int:
        return int(self._count)

    def __getitem__(self, index: Any) -> Any:
        return self._lines[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")


def as_rows(values: Any, what: str) -> list[Any]:
    """`values` as a new list, with a single column unwrapped."""
    if hasattr(values, "to_pylist"):  # pyarrow's, which would yield its own kind of scalar
        return _arrow_rows(values)
    if isinstance(values, str | bytes | os.PathLike | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"Expected a list of {what}, got one {type(values).__name__}.")
    if hasattr(values, "shape"):
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if not array.ndim:
            return as_rows(array.item(), what)
        return (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    rows = list(values)
    return [row.as_py() for row in rows] if rows and hasattr(rows[0], "as_py") else rows


def as_utf8(texts: Iterable[Any], first_position: int = 0) -> list[bytes]:
    """Checks that each is a string, and encodes it. Bytes stay as they are."""
    encoded = []
    for position, text in enumerate(texts, first_position):
        if not isinstance(text, str | bytes):
            raise InputError(
                f"Text {position} is {text!r:.60}, not a string. Pass one raw string for each "
                'example, with "" for a missing one.'
            )
        encoded.append(to_utf8(text) if isinstance(text, str) else text)
    return encoded


def to_utf8(text: str) -> bytes:
    """UTF-8 with a space for each lone surrogate, which has no encoding."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub(" ", text).encode()


def _arrow_rows(values: Any) -> list[Any]:
    """A table's rows are lists, as those of a DataFrame are."""
    if not hasattr(values, "columns"):
        return values.to_pylist()
    columns = [column.to_pylist() for column in values.columns]
    return columns[0] if len(columns) == 1 else list(map(list, zip(*columns, strict=True)))
