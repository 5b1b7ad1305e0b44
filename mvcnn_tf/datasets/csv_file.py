"""Reads labelled texts from a CSV file with a header."""

import csv
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mvcnn_tf.datasets.columns import Column, choose_columns
from mvcnn_tf.datasets.text_file import read_lines
from mvcnn_tf.errors import InputError

logger = logging.getLogger(__name__)

MAX_FIELD_CHARACTERS = 16 << 20

Row = tuple[int, list[str]]  # the line that it starts on, and its cells


@dataclass(frozen=True)
class Reading:
    """How a file was read. `skipped_lines` are those of the rows that had no label."""

    text_columns: list[str]
    label_column: str
    skipped_lines: list[int]


@dataclass(frozen=True)
class Table:
    texts: list[str]
    labels: list[str]
    reading: Reading


def read_csv(
    path: Path,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | None = None,
    encoding: str | None = None,
) -> Table:
    header, rows = _header_and_rows(path, encoding)
    text_at, (label_at,) = choose_columns(path, header, text_column, label_column, labelled=True)
    texts, labels, skipped = [], [], []
    for line, cells in rows:
        if label := cells[label_at].strip():
            texts.append(" ".join(cells[column] for column in text_at))
            labels.append(label)
        else:
            skipped.append(line)
    if not texts:
        raise InputError(f"{path} has no row with a label in column {header[label_at]!r}.")
    if not any(text.strip() for text in texts):
        raise InputError(f"{path}: column {header[text_at[0]]!r} is empty. Pass --text-column.")
    if skipped:
        shown = ", ".join(map(str, skipped[:10])) + (", ..." if len(skipped) > 10 else "")
        logger.warning("%s: skipped %d rows with no label (lines %s).", path, len(skipped), shown)
    return Table(texts, labels, Reading([header[n] for n in text_at], header[label_at], skipped))


def read_csv_texts(
    path: Path, text_column: Column | Sequence[Column] | None = None, encoding: str | None = None
) -> Iterator[str]:
    """One text for each row, labelled or not."""
    header, rows = _header_and_rows(path, encoding)
    text_at, _ = choose_columns(path, header, text_column, None, labelled=False)
    return (" ".join(cells[column] for column in text_at) for _, cells in rows)


def _header_and_rows(path: Path, encoding: str | None) -> tuple[list[str], Iterator[Row]]:
    rows = _rows(path, encoding)
    header = [name.strip() for name in next(rows, (0, []))[1]]
    if not header:
        raise InputError(f"{path} is empty. It needs a header, then a text and a label a row.")
    width = max(n for n, name in enumerate(header, 1) if name)

    def evened(row: Row) -> Row:
        line, cells = row
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, line {line}: more cells than the header's {width}. Put quotes around a "
                "text that holds the separator."
            )
        return line, cells + [""] * (width - len(cells))

    return header[:width], map(evened, rows)


def _rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """The rows that hold anything."""
    lines, ahead = itertools.tee(read_lines(path, encoding))
    header = next(filter(str.strip, ahead), "")
    del ahead  # or tee would keep every line for it
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    delimiter = max(",;\t", key=lambda mark: len(next(csv.reader([header], delimiter=mark), [])))
    # Strict, or a quote that never closes would swallow the following rows in silence.
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{path}, line {line}: not valid CSV ({error}). A text that starts with " must be '
            'quoted whole, with each " inside it doubled.'
        ) from None
