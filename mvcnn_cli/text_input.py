"""The texts that a command answers, in batches, from a table, a file of lines or a pipe."""

import codecs
import io
import itertools
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.records import FASTTEXT_LABEL
from mvcnn_runtime.files.sheet import MAX_LINE_CHARACTERS, bounded_lines
from mvcnn_runtime.table_reading import TableReader

logger = logging.getLogger(__name__)

_BYTES_AT_ONCE = 1 << 19
_LINE_BREAK = re.compile(r"\r\n?|\n")
_TEXTS_AT_ONCE = 4096
_CHARACTERS_AT_ONCE = 16 << 20

Input = tuple[list[str], str]  # its cells, and its text


def open_inputs(
    file: str | None, reader: TableReader, whole_lines: bool
) -> tuple[Layout | None, Iterator[list[Input]]]:
    """The layout is None for one text a line. `whole_lines` is for writing the lines back."""
    if file is None or file == "-":
        stream = cast(io.BufferedReader, sys.stdin.buffer)
        return None, _from_pipe(stream, reader.given["encoding"], whole_lines)
    path = Path(file)
    if path.is_fifo() or path.is_char_device():
        return None, _from_named_pipe(path, reader.given["encoding"], whole_lines)
    if reader.is_table(file):
        layout, rows = reader.table(file)
        return layout, _batched((row.cells, text) for row, text in rows)
    lines = bounded_lines(path, reader.encoding(file))
    return None, _batched(_as_input(line.rstrip("\r\n")) for line in lines)


def _as_input(line: str) -> Input:
    return [line], FASTTEXT_LABEL.sub("", line)


def _batched(inputs: Iterable[Input]) -> Iterator[list[Input]]:
    batch, characters = [], 0
    for cells, text in inputs:
        batch.append((cells, text))
        characters += len(text)
        if len(batch) == _TEXTS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _from_pipe(
    stream: io.BufferedReader, encoding: str | None, whole_lines: bool
) -> Iterator[list[Input]]:
    for lines in lines_as_they_come(stream, encoding, whole_lines):
        yield [_as_input(line) for line in lines]


def _from_named_pipe(path: Path, encoding: str | None, whole_lines: bool) -> Iterator[list[Input]]:
    with path.open("rb") as stream:
        yield from _from_pipe(stream, encoding, whole_lines)


def lines_as_they_come(
    stream: io.BufferedReader, encoding: str | None, whole_lines: bool
) -> Iterator[list[str]]:
    """Whatever lines have arrived, so that a slow pipe is answered line by line.

    A line past the limit loses its middle, or with `whole_lines` is refused.
    """
    pieces: list[str] = []  # of the line that has not ended yet
    length, number, after_return = 0, 1, False
    for text in decoded(stream, encoding):
        # The two characters of "\r\n" may arrive apart.
        first, *others = _LINE_BREAK.split(text.removeprefix("\n") if after_return else text)
        after_return = text.endswith("\r")
        pieces.append(first)
        length += len(first)
        if whole_lines and length >= MAX_LINE_CHARACTERS:
            raise InputError(
                f"Line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Shorten it, or check that the text has line breaks."
            )
        if length > MAX_LINE_CHARACTERS:
            line, kept = "".join(pieces), MAX_LINE_CHARACTERS // 3
            pieces, length = [line[:kept], " ", line[-kept:]], 2 * kept + 1
        if others:
            yield ["".join(pieces), *others[:-1]]
            pieces, length, number = [others[-1]], len(others[-1]), number + len(others)
    if length:
        yield ["".join(pieces)]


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
