"""Reads a model file's settings and arrays, and refuses any of the wrong type or shape."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mvcnn_runtime.errors import InputError

Shape = tuple[int | None, ...]  # None is any size but 0
T = TypeVar("T")

_MOST_ROWS = 2**31 - 1  # The kernel numbers rows in 32 bits.


class BadContents(InputError):
    """Settings and arrays that make no network. The message is a clause about them."""


class Table(NamedTuple):
    """`[rows, width]`: `floats`, or whole numbers times a scale for each row or each column."""

    rows: int
    width: int
    floats: np.ndarray | None = None
    bytes: np.ndarray | None = None
    shorts: np.ndarray | None = None
    row_scales: np.ndarray | None = None
    column_scales: np.ndarray | None = None


class Strings(NamedTuple):
    """String i is the UTF-8 bytes `text[bounds[i] : bounds[i + 1]]`."""

    text: np.ndarray
    bounds: np.ndarray


def string_arrays(name: str, strings: Sequence[str]) -> dict[str, np.ndarray]:
    """The arrays from which `Stored.strings` reads them."""
    encoded = [string.encode() for string in strings]
    bounds = np.cumsum([0, *map(len, encoded)]).astype(np.uint32)
    return {f"{name}.text": np.frombuffer(b"".join(encoded), np.uint8), f"{name}.bounds": bounds}


class Stored:
    """One part of a description, and the arrays whose names start with its `prefix`."""

    def __init__(self, settings: Any, arrays: Mapping[str, np.ndarray], prefix: str = "") -> None:
        self._settings, self._arrays, self._prefix = settings, arrays, prefix
        self.require(isinstance(settings, dict), "has no settings")

    def require(self, condition: object, otherwise: str) -> None:
        if not condition:
            raise BadContents(f"{self._prefix.rstrip('.') or 'the model'} {otherwise}")

    def setting(self, name: str, kind: type[T], default: T | None = None) -> T:
        value = self._settings.get(name, default)
        self.require(type(value) is kind, f"has no {name} of type {kind.__name__}")
        return value

    def number(self, name: str, most: int) -> int:
        value = self.setting(name, int)
        self.require(1 <= value <= most, f"has a {name} that is not from 1 to {most:,}")
        return value

    def choice(self, name: str, options: Collection[str]) -> str:
        value = self.setting(name, str)
        self.require(value in options, f"has the unknown {name} {value!r:.40}")
        return value

    def operations(self, name: str, kinds: Collection[str]) -> list["Stored"]:
        listed = enumerate(self.setting(name, list, []))
        operations = [Stored(each, self._arrays, f"{name}.{at}.") for at, each in listed]
        for operation in operations:
            operation.choice("kind", kinds)
        return operations

    def exactly(self, name: str, *kinds: str) -> list["Stored"]:
        """The operations under `name`, which must be none or else one of each of `kinds`."""
        operations = self.operations(name, kinds)
        found = tuple(operation.setting("kind", str) for operation in operations)
        self.require(found in ((), kinds), f"has the wrong operations for {name}")
        return operations

    def has(self, name: str) -> bool:
        return self._prefix + name in self._arrays

    def array(self, name: str, shape: Shape, dtype: type = np.float32) -> np.ndarray:
        array = self._typed(name, dtype)
        sizes = zip(array.shape, shape, strict=False)
        fits = array.ndim == len(shape) and all(n and wanted in (n, None) for n, wanted in sizes)
        self.require(fits, f"has a {name} of shape {array.shape}, where {shape} belongs")
        return array

    def table(self, name: str, shape: Shape) -> Table:
        """One of a single dimension has a width of 1."""
        is_quantized = self.has(f"{name}.scales")
        is_fine = self.has(name) and self._arrays[self._prefix + name].dtype == np.int16
        whole_numbers = np.int16 if is_fine else np.int8
        values = self.array(name, shape, whole_numbers if is_quantized else np.float32)
        rows, width = len(values), values[0].size
        self.require(rows <= _MOST_ROWS, f"has too many rows in its {name}")
        if not is_quantized:
            return Table(rows, width, floats=values)
        if is_fine:
            scales = self.array(f"{name}.scales", (rows, 1))
            return Table(rows, width, shorts=values, row_scales=scales)
        scales = self._typed(f"{name}.scales", np.float32)
        if scales.shape == (rows, 1):
            return Table(rows, width, bytes=values, row_scales=scales)
        scales = self.array(f"{name}.scales", (1, *values.shape[1:]))
        return Table(rows, width, bytes=values, column_scales=scales)

    def strings(self, name: str) -> Strings:
        text = self._typed(f"{name}.text", np.uint8)
        bounds = self.array(f"{name}.bounds", (None,), np.uint32)
        is_ordered = (bounds[:-1] <= bounds[1:]).all() and bounds[-1] == text.size
        self.require(is_ordered, f"has a {name} whose bounds do not fit its text")
        return Strings(text, bounds)

    def _typed(self, name: str, dtype: type) -> np.ndarray:
        self.require(self.has(name), f"lacks the array {name}")
        array = self._arrays[self._prefix + name]
        self.require(array.dtype == dtype, f"has a {name} of type {array.dtype}")
        return np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED"])
