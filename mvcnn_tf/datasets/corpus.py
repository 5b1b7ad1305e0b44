"""Unlabelled text, streamed in blocks of sentences."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.text_file import detect_encoding, read_lines
from mvcnn_runtime.rules import VERSION
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import Tokenized, tokenize
from mvcnn_tf.text import Tokenizer

_BLOCK_CHARACTERS = 1 << 19
_LONGEST_READ = 1 << 16
_LONGEST_SENTENCE = 1000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_PIECE = re.compile(rf".{{1,{_LONGEST_SENTENCE}}}(?:\s|$)|.{{{_LONGEST_SENTENCE}}}", re.DOTALL)
_SPARE_COUNTS = 200_000


class Corpus:
    """A plain or gzip text file, a folder of them, or texts as `fit` takes them."""

    def __init__(self, source: Any, encoding: str | None = None, version: int = VERSION) -> None:
        self._version = version  # of the tokenizer
        self._files: list[tuple[Path, str]] = []
        self._texts = None
        if isinstance(source, str | os.PathLike):
            self._files = [
                (file, encoding or detect_encoding(file)) for file in _files(Path(source))
            ]
        else:
            self._texts = as_examples(source).texts()

    def blocks(self) -> Iterator[list[str]]:
        """The sentences, about half a megabyte at a time. An overlong one is cut into several."""
        block, size = [], 0
        for line in self._lines():
            for sentence in _SENTENCE_END.split(line.strip()):
                block += _PIECE.findall(sentence)
            size += len(line)
            if size >= _BLOCK_CHARACTERS and block:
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


def tokenize_block(block: list[str], version: int = VERSION) -> Tokenized:
    return tokenize(as_examples(block), Tokenizer(2 * _LONGEST_SENTENCE, version))


def count_words(
    blocks: Iterator[list[str]], limit: int, version: int = VERSION
) -> tuple[dict[str, int], list[int]]:
    """The `limit` most frequent words with their counts, and the number of tokens in each block.

    Rare words are forgotten along the way, so memory does not grow with the corpus.
    """
    counts: Counter[str] = Counter()
    sizes = []
    for block in (tokenize_block(sentences, version) for sentences in blocks):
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
