"""Texts and numbers that move to a nameless temporary file once they outgrow a little memory."""

import bisect
import itertools
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import numpy as np

from mvcnn_runtime.errors import writing_temporary_files
from mvcnn_runtime.texts import to_utf8

MOST_BYTES_IN_MEMORY = 64 << 20
BLOCK_BYTES = 1 << 20
_END = b"\xff"  # which UTF-8 never holds


class TextSpool:
    """A list of texts that can only grow. Reading it in order is fast."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()  # several pipelines may read at once
        self._offsets, self._firsts = [0], [0]  # of each block and one past the last
        self._pending: list[bytes] = []
        self._last_read: tuple[int, list[bytes]] = (-1, [])
        self.bytes = 0
        self.extend(texts)

    def append(self, text: str) -> None:
        self._pending.append(data := to_utf8(text))
        self.bytes += len(data) + 1
        if self.bytes - self._offsets[-1] >= BLOCK_BYTES:
            with self._lock, writing_temporary_files():
                self._file.seek(self._offsets[-1])
                self._file.write(_END.join([*self._pending, b""]))
                self._file.flush()
            self._offsets.append(self.bytes)
            self._firsts.append(len(self))
            self._pending = []

    def extend(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.append(text)

    def __len__(self) -> int:
        return self._firsts[-1] + len(self._pending)

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self.encoded())

    def __getitem__(self, row: int) -> str:
        number = bisect.bisect_right(self._firsts, row) - 1
        if self._last_read[0] != number or number == len(self._firsts) - 1:
            self._last_read = (number, self.block(number))
        return self._last_read[1][row - self._firsts[number]].decode()

    def __del__(self) -> None:
        with suppress(OSError):  # A write that failed on a full disk is tried again here.
            self._file.close()

    @property
    def is_in_memory(self) -> bool:
        return self.bytes <= MOST_BYTES_IN_MEMORY

    @property
    def bounds(self) -> list[int]:
        """The first row of each block that holds any, and then the number of rows."""
        return [*self._firsts, len(self)] if self._pending else self._firsts

    def encoded(self) -> Iterator[bytes]:
        return itertools.chain.from_iterable(map(self.block, range(len(self._firsts))))

    def block(self, number: int) -> list[bytes]:
        if number == len(self._firsts) - 1:
            return self._pending
        with self._lock:
            self._file.seek(self._offsets[number])
            data = self._file.read(self._offsets[number + 1] - self._offsets[number])
        return data.split(_END)[:-1]


def joined_int32(parts: Iterable[np.ndarray]) -> np.ndarray:
    """`parts` end to end. A large result is a `np.memmap`."""
    file: IO[bytes]
    with writing_temporary_files(), tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY) as file:
        size = sum(file.write(part.astype(np.int32).tobytes()) for part in parts)
        file.seek(0)
        if size <= MOST_BYTES_IN_MEMORY:
            return np.frombuffer(file.read(), np.int32)
        return np.memmap(file, np.int32, "r")  # the map outlives the file's handle
