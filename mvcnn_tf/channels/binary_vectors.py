"""word2vec's binary format and fastText's `.bin` models, read without holding all their rows.

gensim's readers load every row, and its fastText reader needs twice the file's size in memory.
"""

import functools
import itertools
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.text_file import Bytes, reading
from mvcnn_tf.channels.source import Entry, ListedSource, Source, matches

FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_FLOAT = np.dtype("<f4")


class Word2VecBinary(ListedSource):
    """A text header, then for each entry a word, a space and little-endian floats."""

    def __init__(self, path: Path, width: int) -> None:
        self.path, self.name, self.width = path, str(path), width

    def entries(self) -> Iterator[Entry]:
        with reading(self.path) as file:
            file.readline()
            for number in itertools.count(1):
                word = _read_until(file, b" ").lstrip(b"\r\n")
                data = file.read(self.width * _FLOAT.itemsize)
                if not word and not data:
                    return
                if len(data) < self.width * _FLOAT.itemsize:
                    raise InputError(f"{self.path} ends inside vector {number}. Copy it again.")
                yield word.decode(errors="replace"), functools.partial(self._parse, data, number)

    def _parse(self, data: bytes, number: int) -> np.ndarray:
        vector = np.frombuffer(data, _FLOAT)
        if not np.isfinite(vector).all():
            raise InputError(f"{self.path}: vector {number} is not finite.")
        return vector


class FastTextBinary(Source):
    """A word is the mean of its own row and its character n-grams' rows, so any word has one."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        with reading(path) as file:
            self._read_header(file)

    def frequent_words(self, count: int) -> list[str]:
        with reading(self.path) as file:
            return [word.lower() for word, _ in itertools.islice(self._dictionary(file), count)]

    def vectors(self, words: Sequence[str]) -> np.ndarray:
        from gensim.models.fasttext import ft_ngram_hashes

        with reading(self.path) as file:
            listed = dict(matches(self._dictionary(file), words))
            users = defaultdict(list)  # the positions in `words` that each stored row adds to
            for position, word in enumerate(words):
                if position in listed:
                    word, row = listed[position]
                    users[row].append(position)
                for bucket in ft_ngram_hashes(word, *self._ngrams) if self._ngrams[-1] else ():
                    users[self._words + bucket].append(position)

            quantized, _, _ = self._unpack(file, "<?qq")
            if quantized or self._pruned:
                raise InputError(f"{self.path} is a quantized model. Use the .bin or .vec file.")
            start, size = file.tell(), self.width * _FLOAT.itemsize
            sums, counts = np.zeros((len(words), self.width), np.float32), np.zeros(len(words))
            for row in sorted(users):
                file.seek(start + row * size)
                (data,) = self._unpack(file, f"{size}s")
                np.add.at(sums, users[row], np.frombuffer(data, _FLOAT))
                np.add.at(counts, users[row], 1)
        sums /= np.where(counts, counts, np.nan)[:, None]
        return sums

    def _read_header(self, file: Bytes) -> None:
        _, _, self.width, *_, buckets, shortest, longest, _, _ = self._unpack(file, "<14id")
        self._ngrams = (shortest, longest, buckets)
        self._size, self._words, _, _, pruned = self._unpack(file, "<3i2q")
        self._pruned = pruned >= 0

    def _dictionary(self, file: Bytes) -> Iterator[tuple[str, tuple[str, int]]]:
        self._read_header(file)
        for row in range(self._size):
            word = _read_until(file, b"\0").decode(errors="replace")
            self._unpack(file, "<qb")  # its count, and whether it is a label
            if row < self._words:
                yield word, (word, row)

    def _unpack(self, file: Bytes, layout: str) -> tuple[Any, ...]:
        try:
            return struct.unpack(layout, file.read(struct.calcsize(layout)))
        except struct.error:
            raise InputError(f"{self.path} ends too soon. Copy it again.") from None


def _read_until(file: Bytes, end: bytes) -> bytes:
    """The bytes before the next `end`, which is read too."""
    found = b""
    while ahead := file.peek(1):
        if (at := ahead.find(end)) >= 0:
            return found + file.read(at + 1)[:-1]
        found += file.read(len(ahead))
    return found
