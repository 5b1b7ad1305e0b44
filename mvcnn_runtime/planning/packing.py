"""Arrays that are stored in less room than they take. Loading turns them into plain ones.

The description's `packed` has the shape and type of each, and says which of three kinds it is:

- A table of mostly empty rows holds only the others, whose numbers are in the array NAME.rows.
- With a `lag`, it is exact: a zlib stream for each byte of its type, end to end.
- With a `step`, it is rounded: the zlib streams that `pack_rounded` lists.
"""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from mvcnn_runtime.model_file import Contents
from mvcnn_runtime.planning.stored import BadContents, Stored

LEVELS_IN_A_DOUBLING = 2
LAST_LEVEL = 127

_TYPES = ("float32", "int8", "int16", "int32", "uint8", "uint32")
_LAGS = (0, 1, 3)  # sorted numbers are near the one before, and the tokenizer's rows have three
_MOST_AXES = 4
_MOST_BYTES = 1 << 30  # A small file must not be able to ask for all of the memory.
_MOST_RANK = 4096
_BYTES_WORTH_SAVING = 1 << 18

Packed = tuple[dict[str, Any], np.ndarray]  # its settings, and its bytes


class Basis(NamedTuple):
    """A row is `offset + coordinates @ (vectors * scales)`. The vectors are int8."""

    vectors: np.ndarray
    scales: np.ndarray
    offset: np.ndarray


class Rounded(NamedTuple):
    """A matrix whose rows are zero, except for `rows`, which ascend.

    Each of those is its int8 `values` times `step * 2 ** (level / LEVELS_IN_A_DOUBLING)`. With a
    basis, they are the row's coordinates in it.
    """

    rows: np.ndarray
    levels: np.ndarray
    values: np.ndarray
    step: float
    basis: Basis | None = None


def filled_rows(table: np.ndarray) -> np.ndarray | None:
    """The numbers of the rows that are not empty, if it is worth keeping only those."""
    if table.ndim != 2 or table.nbytes < _BYTES_WORTH_SAVING or str(table.dtype) not in _TYPES:
        return None
    rows = np.flatnonzero(table.view(f"u{table.itemsize}").any(1)).astype(np.uint32)
    saved = table.nbytes - len(rows) * (table[0].nbytes + rows.itemsize)
    return rows if len(rows) and saved >= max(_BYTES_WORTH_SAVING, table.nbytes / 4) else None


def without_empty_rows(contents: Contents) -> Contents:
    """Most rows of a hashed table are those of features that training never met."""
    arrays, packed, room = dict(contents.arrays), {}, _MOST_BYTES
    for name, table in contents.arrays.items():
        if table.nbytes <= room and (rows := filled_rows(table)) is not None:
            arrays |= {name: table[rows], f"{name}.rows": rows}
            packed[name] = {"type": str(table.dtype), "shape": list(table.shape)}
            room -= table.nbytes
    return Contents(contents.description | {"packed": packed}, arrays) if packed else contents


def pack_exact(array: np.ndarray) -> Packed:
    """Stores each number's difference from an earlier one, if that is smaller."""
    numbers = array.reshape(-1).view(f"u{array.itemsize}")
    options = []
    for lag in _LAGS if array.itemsize > 1 else _LAGS[:1]:
        changes = (
            np.concatenate([numbers[:lag], numbers[lag:] - numbers[:-lag]]) if lag else numbers
        )
        planes = changes.view(np.uint8).reshape(-1, array.itemsize).T
        options.append((lag, b"".join(_deflated(plane, True) for plane in planes)))
    lag, data = min(options, key=lambda option: len(option[1]))
    settings = {"type": str(array.dtype), "shape": list(array.shape), "lag": lag}
    return settings, np.frombuffer(data, np.uint8)


def pack_rounded(rounded: Rounded, shape: tuple[int, ...], dtype: str = "float32") -> Packed:
    """With the type int8, it is unpacked as a quantised table."""
    is_listed = np.zeros(_rows_and_width(shape)[0], bool)
    is_listed[rounded.rows] = True
    # Values of one column and one level are alike, and zlib codes each stretch by its own counts.
    values = rounded.values[np.argsort(rounded.levels, kind="stable")].T.reshape(-1)
    streams = [
        np.packbits(is_listed),
        rounded.levels,
        np.packbits(values != 0),
        values[values != 0],
    ]
    settings = {"type": dtype, "shape": list(shape), "step": rounded.step}
    if rounded.basis is not None:
        streams += rounded.basis
        settings["rank"] = len(rounded.basis.vectors)
    return settings, np.frombuffer(b"".join(map(_deflated, streams)), np.uint8)


def unpacked(contents: Contents) -> Contents:
    """Raises `BadContents` if a packed array is not what its settings say."""
    arrays, room = dict(contents.arrays), _MOST_BYTES
    model = Stored(*contents)
    for name, settings in model.setting("packed", dict, {}).items():
        stored = Stored(settings, {}, name)
        dtype, shape = np.dtype(stored.choice("type", _TYPES)), stored.setting("shape", list)
        are_sizes = all(type(size) is int and 0 <= size <= _MOST_BYTES for size in shape)
        stored.require(are_sizes and 0 < len(shape) <= _MOST_AXES, "has no shape")
        room -= math.prod(size or 1 for size in shape) * dtype.itemsize
        model.require(room >= 0, f"unpacks to more than {_MOST_BYTES:,} bytes")
        if model.has(f"{name}.rows"):
            arrays[name] = _with_empty_rows(model, name, tuple(shape), dtype)
            del arrays[f"{name}.rows"]
            continue
        streams = _Streams(model.array(name, (None,), np.uint8), name)
        if "step" in settings:
            arrays |= _unpack_rounded(stored, streams, name, tuple(shape), dtype)
        else:
            arrays[name] = _unpack_exact(stored, streams, math.prod(shape), dtype).reshape(shape)
    return Contents({k: x for k, x in contents.description.items() if k != "packed"}, arrays)


class _Streams:
    def __init__(self, data: np.ndarray, name: str) -> None:
        self._rest, self._name = data.tobytes(), name

    def take(self, count: int, dtype: Any = np.uint8) -> np.ndarray:
        size, inflater = count * np.dtype(dtype).itemsize, zlib.decompressobj()
        try:
            data = inflater.decompress(self._rest, size + 1)
        except zlib.error as error:
            raise BadContents(f"{self._name} cannot be unpacked") from error
        if len(data) != size or not inflater.eof:
            raise BadContents(f"{self._name} does not unpack to its shape")
        self._rest = inflater.unused_data
        return np.frombuffer(data, dtype)

    def take_bits(self, count: int) -> np.ndarray:
        return np.unpackbits(self.take(-(-count // 8)), count=count).view(bool)


def _with_empty_rows(
    model: Stored, name: str, shape: tuple[int, ...], dtype: np.dtype
) -> np.ndarray:
    rows = model.array(f"{name}.rows", (None,), np.uint32)
    model.require(rows.max() < shape[0], f"has rows that lie outside {name}")
    table = np.zeros(shape, dtype)
    table[rows] = model.array(name, (len(rows), *shape[1:]), dtype.type)
    return table


def _unpack_exact(stored: Stored, streams: _Streams, count: int, dtype: np.dtype) -> np.ndarray:
    lag = stored.setting("lag", int)
    stored.require(lag in _LAGS, "has an unknown lag")
    planes = [streams.take(count) for _ in range(dtype.itemsize)]
    numbers = np.stack(planes, 1).view(f"u{dtype.itemsize}").reshape(-1)
    for first in range(lag):
        numbers[first::lag] = numbers[first::lag].cumsum(dtype=numbers.dtype)
    return numbers.view(dtype)


def _unpack_rounded(
    stored: Stored, streams: _Streams, name: str, shape: tuple[int, ...], dtype: np.dtype
) -> dict[str, np.ndarray]:
    count, width = _rows_and_width(shape)
    rank = stored.setting("rank", int, 0)
    stored.require(0 <= rank <= min(width, _MOST_RANK), "has a basis that does not fit it")
    stored.require(dtype == np.float32 or (dtype == np.int8 and not rank), "has the wrong type")
    rows = np.flatnonzero(streams.take_bits(count))
    levels = streams.take(len(rows))
    is_set = streams.take_bits((rank or width) * len(rows))
    by_column = np.zeros(len(is_set), np.int8)
    by_column[is_set] = streams.take(int(is_set.sum()), np.int8)
    values = by_column.reshape(rank or width, len(rows)).T
    order = np.argsort(levels, kind="stable")
    steps = stored.setting("step", float) * 2 ** (levels[order, None] / LEVELS_IN_A_DOUBLING)
    rows, steps, matrix = rows[order], steps.astype(np.float32), np.zeros((count, width), dtype)
    if dtype == np.int8:
        scales = np.zeros((count, 1), np.float32)
        matrix[rows], scales[rows] = values, steps
        return {name: matrix.reshape(shape), f"{name}.scales": scales}
    if rank:
        vectors = streams.take(rank * width, np.int8).reshape(rank, width)
        vectors = vectors * streams.take(rank, np.float32)[:, None]
        matrix[rows] = (values * steps) @ vectors
        matrix += streams.take(width, np.float32)
    else:
        matrix[rows] = values * steps
    return {name: matrix.reshape(shape)}


def _rows_and_width(shape: tuple[int, ...]) -> tuple[int, int]:
    """A vector is one column."""
    return (shape[0], 1) if len(shape) == 1 else (math.prod(shape[:-1]), shape[-1])


def _deflated(array: np.ndarray, has_repeats: bool = False) -> bytes:
    """Where nothing repeats, a search for repeats only finds chance ones, which cost more."""
    data, options = array.tobytes(), []
    for strategy in (zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE, zlib.Z_DEFAULT_STRATEGY)[: 2 + has_repeats]:
        deflater = zlib.compressobj(6, memLevel=7, strategy=strategy)
        options.append(deflater.compress(data) + deflater.flush())
    return min(options, key=len)
