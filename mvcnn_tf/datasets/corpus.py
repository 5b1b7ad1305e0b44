"""Unlabelled text, streamed in blocks."""

import array
import dataclasses
import os
import re
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, writing_temporary_files
from mvcnn_runtime.files.text_file import detect_encoding, read_lines
from mvcnn_runtime.rules import VERSION
from mvcnn_runtime.spool import MOST_BYTES_IN_MEMORY
from mvcnn_runtime.texts import to_utf8
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.text import Tokenizer

_BLOCK_CHARACTERS = 1 << 19
_SHUFFLED_BLOCK_CHARACTERS = 1 << 21  # so that a batch seldom meets the same text twice
_LONGEST_READ = 1 << 16
_LONGEST_SENTENCE = 1000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_PIECE = re.compile(rf".{{1,{_LONGEST_SENTENCE}}}(?:\s|$)|.{{{_LONGEST_SENTENCE}}}", re.DOTALL)
_SPARE_COUNTS = 200_000


class Corpus:
    """A plain or gzip text file, a folder of them, or texts as `fit` takes them.

    Each line of a file is one text. With a `seed`, the texts come in a random order.
    """

    def __init__(
        self,
        source: Any,
        encoding: str | None = None,
        version: int = VERSION,
        seed: int | None = None,
    ) -> None:
        self._version = version  # of the tokenizer
        self._files: list[tuple[Path, str]] = []
        self._texts = None
        if isinstance(source, str | os.PathLike):
            self._files = [
                (file, encoding or detect_encoding(file)) for file in _files(Path(source))
            ]
        else:
            self._texts = as_examples(source).texts()
        self._shuffled = None if seed is None else _Shuffled(self._lines(), seed)

    def blocks(self) -> Iterator[list[str]]:
        """Yields the texts that are not blank, a megabyte or so at a time."""
        most = _BLOCK_CHARACTERS if self._shuffled is None else _SHUFFLED_BLOCK_CHARACTERS
        block, size = [], 0
        for line in self._shuffled or self._lines():
            if text := line.strip():
                block.append(text)
            size += len(line)
            if size >= most and block:
                yield block
                block, size = [], 0
        if block:
            yield block

    def sentences(self) -> Iterator[list[str]]:
        for block in self.blocks():
            yield from tokenize_block(block, self._version).sentences()

    def _lines(self) -> Iterator[str]:
        for path, encoding in self._files:
            yield from read_lines(path, encoding, _LONGEST_READ)
        for chunk in () if self._texts is None else self._texts.as_numpy_iterator():
            yield from (text.decode(errors="replace") for text in chunk)


class _Shuffled:
    """Texts in one random order. They wait in a temporary file once they outgrow some memory."""

    def __init__(self, texts: Iterable[str], seed: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array.array("q", [0])
        for text in texts:
            with writing_temporary_files():
                self._offsets.append(self._offsets[-1] + self._file.write(to_utf8(text)))
        with writing_temporary_files():
            self._file.flush()
        self._order = np.random.default_rng(seed).permutation(len(self._offsets) - 1)

    def __iter__(self) -> Iterator[str]:
        for number in self._order:
            start, end = self._offsets[number : number + 2]
            self._file.seek(start)
            yield self._file.read(end - start).decode()


def tokenize_block(block: list[str], version: int = VERSION) -> Tokenized:
    """Returns the texts' sentences, each labelled with its text's number. A long one is cut up."""
    by_text = [
        [piece for sentence in _SENTENCE_END.split(text) for piece in _PIECE.findall(sentence)]
        for text in block
    ]
    sentences = as_examples([sentence for text in by_text for sentence in text])
    numbers = np.repeat(np.arange(len(block)), list(map(len, by_text)))
    tokenized = tokenize(sentences, Tokenizer(2 * _LONGEST_SENTENCE, version))
    return dataclasses.replace(tokenized, labels=numbers)


def count_words(
    blocks: Iterator[list[str]], limit: int, version: int = VERSION
) -> tuple[dict[str, int], list[int]]:
    """The `limit` most frequent words with their counts, and the number of tokens in each block.

    Rare words are forgotten along the way, so memory does not grow with the corpus.
    """
    counts: Counter[str] = Counter()
    sizes = []
    for block in (tokenize_block(texts, version) for texts in blocks):
        counts.update(block.word_counts())
        sizes.append(len(block.tokens))
        if len(counts) > 2 * (limit + _SPARE_COUNTS):
            counts = Counter(dict(counts.most_common(limit + _SPARE_COUNTS)))
    return dict(counts.most_common(limit)), sizes


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. A corpus is a text file or a folder of them.")
    if not path.is_dir():
        return [path]
    found = (file for file in sorted(path.rglob("*")) if file.is_file())
    return [f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts)]
