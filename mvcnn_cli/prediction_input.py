"""The texts that `predict` answers, in batches, from a table, a file of lines or a pipe."""

import io
import logging
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from mvcnn_cli.piped_lines import lines_as_they_come
from mvcnn_cli.table_reading import TableReader
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.records import FASTTEXT_LABEL
from mvcnn_runtime.files.sheet import as_list, bounded_lines

logger = logging.getLogger(__name__)

_TEXTS_AT_ONCE = 4096
_CHARACTERS_AT_ONCE = 16 << 20

Input = tuple[list[str], str]  # its cells, and its text


def open_inputs(
    arguments: Namespace, reader: TableReader, whole_lines: bool
) -> tuple[Layout | None, Iterator[list[Input]]]:
    """The layout is None for one text a line. `whole_lines` is for writing the lines back."""
    if arguments.file in (None, "-"):
        stream = cast(io.BufferedReader, sys.stdin.buffer)
        return None, _from_pipe(stream, arguments.encoding, whole_lines)
    path = Path(arguments.file)
    if path.is_fifo() or path.is_char_device():
        return None, _from_named_pipe(path, arguments.encoding, whole_lines)
    if reader.is_table(arguments.file):
        layout, rows = reader.table(arguments.file)
        if not arguments.text_column:
            _mention_other_columns(layout, as_list(reader.remembered.get("text_column")))
        return layout, _batched((row.cells, text) for row, text in rows)
    lines = bounded_lines(path, reader.encoding(arguments.file))
    return None, _batched(_as_input(line.rstrip("\r\n")) for line in lines)


def _mention_other_columns(layout: Layout, trained_on: list[Any]) -> None:
    """A file that has lost its texts would otherwise get answers for, say, its dates."""
    read = [layout.columns.names[column] for column in layout.columns.texts]
    expected = {str(name).casefold() for name in trained_on}
    if expected and all(read) and layout.width > 1 and expected != set(map(str.casefold, read)):
        logger.warning(
            "The model was trained on the column %s, but %s is read here. To choose another, pass "
            "--text-column.",
            " and ".join(map(repr, trained_on)),
            " and ".join(map(repr, read)),
        )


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
