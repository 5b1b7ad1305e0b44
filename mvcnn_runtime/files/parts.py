"""One table that Spark, Hive or pyarrow wrote as a folder of parts."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.header import find_top
from mvcnn_runtime.files.sheet import Choices, Row, Sheet, bounded_lines

PART_NAME = re.compile(r"part-(\w-)?\d{5}.*")
PARTITION = re.compile(r"([^=]+)=(.*)")

_NULL = "__HIVE_DEFAULT_PARTITION__"
_SAMPLE_ROWS = 1000


def open_parts(
    folder: Path, files: list[Path], choices: Choices, open_file: Callable[[Path, Choices], Sheet]
) -> Sheet:
    """The rows are numbered through all the parts. A folder named `key=value` adds a column."""
    if (folder / "_delta_log").exists():
        raise InputError(f"{folder} is a Delta table, whose files keep deleted rows. Export it.")
    # A part may hold a single row, so the largest speaks for all.
    largest = open_file(max(files, key=lambda file: file.stat().st_size), choices)
    alike = dataclasses.replace(choices, delimiter=largest.delimiter)
    is_csv = choices.delimiter or not {".csv", ".tsv"}.isdisjoint(largest.path.suffixes)
    are_lines = largest.is_delimited and not is_csv
    opened = (_of_lines(file, choices) if are_lines else open_file(file, alike) for file in files)
    parts = [part for part in opened if any(row.width for row in part.rows())]
    unnamed = [part for part in parts if part.names is None]
    if unnamed and (_have_headers(unnamed) if choices.header is None else choices.header):
        parts = [_under_header(part) if part.names is None else part for part in parts]
    own = list(dict.fromkeys(name for part in parts for name in part.names or ()))
    found = dict.fromkeys(key for part in parts for key in _partitions(part.path, folder))
    keys = [key for key in found if key not in own]
    nameless = [""] * max((len(row.cells) for row in _sample(unnamed) if not own), default=0)

    def cells() -> Iterator[list[str]]:
        for part in parts:
            values = _partitions(part.path, folder)
            for row in part.rows():
                named = values | dict(zip(part.names or (), row.cells, strict=False))
                if row.cells:
                    rest = row.cells[len(part.names or ()) :]
                    yield [named.get(name, "") for name in keys + own] + rest

    def rows() -> Iterator[Row]:
        return itertools.starmap(Row, enumerate(cells(), 1))

    names = keys + own + nameless
    return Sheet(folder, rows, names, largest.delimiter, label_names=largest.label_names)


def _partitions(file: Path, folder: Path) -> dict[str, str]:
    matches = filter(None, map(PARTITION.fullmatch, file.relative_to(folder).parts[:-1]))
    return {unquote(match[1]): unquote(match[2]).replace(_NULL, "") for match in matches}


def _sample(parts: list[Sheet]) -> list[Row]:
    rows = (row for part in parts for row in part.rows() if row.width)
    return list(itertools.islice(rows, _SAMPLE_ROWS))


def _have_headers(parts: list[Sheet]) -> bool:
    first_rows = {tuple(next(part.rows()).cells) for part in parts}
    if len(parts) > 1 and len(first_rows) == 1:
        return True
    largest = max(parts, key=lambda part: part.path.stat().st_size)
    return bool(find_top(largest, _sample([largest]), Choices(), []).header)


def _under_header(part: Sheet) -> Sheet:
    def rows() -> Iterator[Row]:
        return itertools.islice(part.rows(), 1, None)

    return Sheet(part.path, rows, next(part.rows()).cells)


def _of_lines(file: Path, choices: Choices) -> Sheet:
    def rows() -> Iterator[Row]:
        lines = bounded_lines(file, choices.encoding)
        return (Row(number, [line.strip()]) for number, line in enumerate(lines, 1))

    return Sheet(file, rows, ["text"])
