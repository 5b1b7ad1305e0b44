"""CSV and TSV."""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.files.sheet import MAX_LINE_CHARACTERS, Row, Sheet, bounded_lines

_DELIMITERS = "\t;,|"  # of two that fit equally, the one that is rarer in prose
_SAMPLE_LINES = 500
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)

Lines = Callable[[], Iterator[str]]


def open_delimited(path: Path, encoding: str) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    sample = list(itertools.islice(bounded_lines(path, encoding), _SAMPLE_LINES))
    hint = _EXCEL_HINT.fullmatch(sample[0]) if sample else None
    delimiter = hint[1] if hint else max(_DELIMITERS, key=functools.partial(_fit, sample))

    def lines() -> Iterator[str]:
        return itertools.islice(bounded_lines(path, encoding), bool(hint), None)

    dialect = _dialect(path, lines, delimiter)
    return Sheet(path, lambda: _rows(path, lines(), dialect, bool(hint)), None, delimiter, True)


def _fit(sample: list[str], delimiter: str) -> tuple[float, float]:
    """The share of rows that `delimiter` splits at all, then the share that it splits alike."""
    quoting: Any = csv.QUOTE_MINIMAL
    if delimiter == "\t" and all("\t" in line for line in filter(str.strip, sample)):
        quoting = csv.QUOTE_NONE
    widths = Counter(
        map(len, filter(any, csv.reader(sample, delimiter=delimiter, quoting=quoting)))
    )
    split = [count for width, count in widths.items() if width > 1]
    if not split or 2 * sum(split) < widths.total():
        return 0, delimiter == ","  # one column
    # Rounded, so that a title or a few short rows do not decide.
    return round(5 * sum(split) / widths.total()), round(5 * max(split) / widths.total())


def _dialect(path: Path, lines: Lines, delimiter: str) -> dict[str, Any]:
    """The first way of quoting under which the whole file is valid."""
    first = next(filter(str.strip, lines()), "").split(delimiter)
    padded = len(first) > 1 and all(cell.startswith(" ") for cell in first[1:])
    # Strict, or a quote that never closes would swallow the following rows in silence.
    usual = {"delimiter": delimiter, "strict": True, "skipinitialspace": padded}
    if not any('"' in line for line in lines()):
        return usual
    if delimiter == "\t":
        return usual if _quotes_cells(lines, usual) else usual | {"quoting": csv.QUOTE_NONE}
    spaced = any(f'{delimiter} "' in line and '""' not in line for line in lines())
    candidates = [usual, usual | {"escapechar": "\\"}]
    for dialect in candidates:
        try:
            widths = Counter(row.width for row in _rows(path, lines(), dialect))
        except InputError:
            continue
        if not spaced:
            return dialect
        return _with_fewer_widths(path, lines, dialect, len(widths))
    return usual  # whose error names the line


def _with_fewer_widths(path: Path, lines: Lines, dialect: dict[str, Any], kinds: int) -> Any:
    """People who type a file put a space before a quoted cell."""
    lenient = dialect | {"skipinitialspace": True}
    try:
        evener = len({row.width for row in _rows(path, lines(), lenient)}) < kinds
    except InputError:
        return dialect
    return lenient if evener else dialect


def _quotes_cells(lines: Lines, dialect: dict[str, Any]) -> bool:
    """Many tab-separated files do not: a quote is just a character, and need not close."""
    reader, done = csv.reader(lines(), **dialect), 0
    try:
        for cells in reader:
            spanned, done = reader.line_num - done, reader.line_num
            tabs = sum(cell.count("\t") for cell in cells) + len(cells) - 1
            if spanned > 1 and len(cells) > 1 and tabs >= spanned * (len(cells) - 1):
                return False  # two stray quotes have paired up across whole rows
    except csv.Error:
        return False
    return True


def _rows(
    path: Path, lines: Iterable[str], dialect: dict[str, Any], skipped: int = 0
) -> Iterator[Row]:
    reader, line = csv.reader(lines, **dialect), 1 + skipped
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1 + skipped
    except csv.Error as error:
        raise InputError(
            f'{path}, line {line}: not valid CSV ({error}). A text that starts with " must be '
            'quoted whole, with each " inside it doubled.'
        ) from None
