"""Vectors as text: word2vec, GloVe and fastText `.vec` files, and SENNA's pair of files.

gensim's reader keeps every row, and fails without a line number on words that hold spaces.
"""

import codecs
import functools
import io
import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.text_file import reading
from mvcnn_tf.channels.source import Entry, ListedSource

HEADER = re.compile(rb"\s*\d+[ \t]+(?P<width>\d+)\s*")
_DECIMAL = re.compile(rb"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?")
NUMBER_BYTES = b"0123456789.+-eE \t"
_SAMPLE_LINES = 21
_LONGEST_LINE = 1 << 20


class TextVectors(ListedSource):
    """A word and its numbers on each line, perhaps under a header of rows and width.

    The header's count of rows is not relied on: files are often cut with `head`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        sample = [line for _, line in itertools.islice(_lines(path), _SAMPLE_LINES)]
        header = HEADER.fullmatch(sample[0]) if sample else None
        self._header_lines = int(bool(header))
        rows = [line.split() for line in sample[self._header_lines :]]
        if not rows:
            raise InputError(f"{path} holds no vectors.")
        self.width = int(header["width"]) if header else statistics.mode(map(len, rows)) - 1
        if self.width < 1:
            raise InputError(f"{path}, line 1: expected a word and then its numbers.")
        if all(_DECIMAL.fullmatch(row[0]) for row in rows):
            raise InputError(f"{path} has numbers but no words. Put its words.lst beside it.")
        list(itertools.islice(self.entries(), _SAMPLE_LINES))  # refuses another kind of file now

    def entries(self) -> Iterator[Entry]:
        for number, line in itertools.islice(_lines(self.path), self._header_lines, None):
            word, _, numbers = line.partition(b" ")
            if numbers.count(b" ") != self.width - 1 or numbers.translate(None, NUMBER_BYTES):
                word, numbers = self._split_odd_line(number, line)
            parse = functools.partial(_parse, numbers, self.width, self.path, number)
            yield word.decode(errors="replace"), parse

    def _split_odd_line(self, number: int, line: bytes) -> tuple[bytes, bytes]:
        """For tabs, and for words that hold spaces or are spaces."""
        cells = line.rsplit(None, self.width)
        if len(cells) == self.width and line[:1].isspace():
            cells.insert(0, b" ")
        if len(cells) <= self.width or any(map(_DECIMAL.fullmatch, cells[0].split()[1:])):
            raise InputError(
                f"{self.path}, line {number}: expected a word and {self.width} numbers, but found "
                f"{len(line.split())} fields."
            )
        numbers = b" ".join(cells[1:])
        _parse(numbers, self.width, self.path, number)
        return cells[0], numbers


class SennaVectors(ListedSource):
    """Line n of one file has a word, and line n of another its numbers."""

    def __init__(self, words: Path, numbers: Path) -> None:
        self.words, self.numbers, self.name = words, numbers, str(numbers)
        self.width = len(next(_lines(numbers), (0, b""))[1].split())
        if not self.width:
            raise InputError(f"{numbers} holds no vectors.")

    def entries(self) -> Iterator[Entry]:
        for word, numbers in itertools.zip_longest(_lines(self.words), _lines(self.numbers)):
            if word is None or numbers is None:
                longer, shorter = (self.words, self.numbers)[:: 1 if word else -1]
                raise InputError(f"{longer}, line {(word or numbers)[0]}: {shorter} has run out.")
            parse = functools.partial(_parse, numbers[1], self.width, self.numbers, numbers[0])
            yield word[1].decode(errors="replace"), parse


def starts_with_numbers(path: Path) -> bool:
    """Whether the first line has no word, as in SENNA's file of numbers."""
    first = next(_lines(path), (0, b"word"))[1]
    return not HEADER.fullmatch(first) and not first.translate(None, NUMBER_BYTES)


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Numbered lines that are not blank. As bytes, since a word may be a Unicode line break."""
    with reading(path) as file:
        # The first line shows how lines end. Where that is a line feed, a word may hold a return.
        ending = "\r" if b"\r" in file.readline(_LONGEST_LINE).rstrip() else "\n"
        file.seek(0)
        with io.TextIOWrapper(file, "latin-1", newline=ending) as text:
            for number, raw in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                line = raw.encode("latin-1").rstrip()
                if line := line.removeprefix(codecs.BOM_UTF8) if number == 1 else line:
                    yield number, line


def _parse(numbers: bytes, width: int, path: Path, line: int) -> np.ndarray:
    try:
        vector = np.array(numbers.split(), np.float32)
    except ValueError as error:
        raise InputError(f"{path}, line {line}: expected numbers ({error!s:.80}).") from None
    if len(vector) != width or not np.isfinite(vector).all():
        raise InputError(f"{path}, line {line}: expected {width} finite numbers.")
    return vector
