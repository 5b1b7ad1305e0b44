"""The texts that a command answers, in batches, from a table, a file of lines or a pipe."""

import codecs
import io
import itertools
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.records import FASTTEXT_LABEL
from mvcnn_runtime.files.sheet import MAX_LINE_CHARACTERS
from mvcnn_runtime.files.text_file import read_blocks
from mvcnn_runtime.table_reading import TableReader
from mvcnn_runtime.texts import Lines

logger = logging.getLogger(__name__)

_BYTES_AT_ONCE = 1 << 19
_TEXTS_AT_ONCE = 8192
_CHARACTERS_AT_ONCE = 16 << 20

Input = tuple[list[str], str]  # its cells, and its text


@dataclass(frozen=True)
class Batch:
    """Some texts, with the rows of the table or the lines that they come from."""

    texts: Sequence[str]
    rows: Sequence[list[str]] = ()
    lines: Sequence[str] = ()

    def __iter__(self) -> Iterator[Input]:
        return zip(self.rows or ([line] for line in self.lines), self.texts, strict=True)


def open_inputs(
    file: str | None, reader: TableReader, whole_lines: bool
) -> tuple[Layout | None, Iterator[Batch]]:
    """The layout is None for one text a line. `whole_lines` is for writing the lines back."""
    if file is None or file == "-":
        stream = cast(io.BufferedReader, sys.stdin.buffer)
        return None, _of_lines(lines_as_they_come(stream, reader.given["encoding"], whole_lines))
    path = Path(file)
    if path.is_fifo() or path.is_char_device():
        return None, _from_named_pipe(path, reader.given["encoding"], whole_lines)
    if reader.is_table(file):
        layout, rows = reader.table(file)
        return layout, _of_rows((row.cells, text) for row, text in rows)
    blocks = read_blocks(path, reader.encoding(file), _BYTES_AT_ONCE)
    return None, _of_lines(_whole_lines(blocks, True, f"{path}, line"))


def _of_lines(blocks: Iterable[Lines]) -> Iterator[Batch]:
    for block in blocks:
        has_labels = "_" in block.text and "__label__" in block.text  # One letter is found sooner.
        for at in range(0, len(block), _TEXTS_AT_ONCE):
            lines = block if len(block) <= _TEXTS_AT_ONCE else block[at : at + _TEXTS_AT_ONCE]
            texts = [FASTTEXT_LABEL.sub("", line) for line in lines] if has_labels else lines
            yield Batch(texts, lines=lines)


def _of_rows(inputs: Iterable[Input]) -> Iterator[Batch]:
    rows, texts, characters = [], [], 0
    for cells, text in inputs:
        rows.append(cells)
        texts.append(text)
        characters += len(text)
        if len(texts) == _TEXTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield Batch(texts, rows)
            rows, texts, characters = [], [], 0
    if texts:
        yield Batch(texts, rows)


def _from_named_pipe(path: Path, encoding: str | None, whole_lines: bool) -> Iterator[Batch]:
    with path.open("rb") as stream:
        yield from _of_lines(lines_as_they_come(stream, encoding, whole_lines))


def lines_as_they_come(
    stream: io.BufferedReader, encoding: str | None, whole_lines: bool
) -> Iterator[Lines]:
    """Whatever lines have arrived, so that a slow pipe is answered line by line.

    A line past the limit loses its middle, or with `whole_lines` is refused.
    """
    return _whole_lines(decoded(stream, encoding), whole_lines, "Line")


def _whole_lines(blocks: Iterable[str], refuses_long_ones: bool, place: str) -> Iterator[Lines]:
    pieces: list[str] = []  # of the line that has not ended yet
    length, number, after_return = 0, 1, False
    for block in blocks:
        # The two characters of "\r\n" may arrive apart.
        text = block.removeprefix("\n") if after_return else block
        after_return = block.endswith("\r")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        ended, newline, rest = text.rpartition("\n")
        length += text.index("\n") if newline else len(text)
        if refuses_long_ones and length >= MAX_LINE_CHARACTERS:
            raise InputError(
                f"{place} {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Shorten it, or check that the text has line breaks."
            )
        if newline:
            yield (lines := Lines("".join([*pieces, ended])))
            pieces, length, number = [], len(rest), number + len(lines)
        pieces.append(rest)
        if length > MAX_LINE_CHARACTERS:
            line, kept = "".join(pieces), MAX_LINE_CHARACTERS // 3
            pieces, length = [line[:kept], " ", line[-kept:]], 2 * kept + 1
    if length:
        yield Lines("".join(pieces))


def decoded(stream: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The text, in pieces. A pipe cannot be sampled first, so it is UTF-8 unless it says UTF-16."""
    start = stream.read1(_BYTES_AT_ONCE)
    if encoding is None and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    rest = iter(lambda: stream.read1(_BYTES_AT_ONCE), b"")
    blocks = itertools.chain([start], rest) if start else ()
    warned = False
    try:
        "".encode(encoding or "utf-8")  # fails for a codec that is not for text, such as base64
        pieces = codecs.iterdecode(blocks, encoding or "utf-8", "strict" if encoding else "replace")
        for index, piece in enumerate(pieces):
            if encoding is None and not warned and ("\ufffd" in piece or "\0" in piece):
                logger.warning("The piped text does not look like UTF-8. If not, pass --encoding.")
                warned = True
            yield piece if index else piece.removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(f"The piped text is not {encoding} ({error}). Pass --encoding.") from None
