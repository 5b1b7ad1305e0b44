"""CSV and TSV."""

import importlib.util
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.names import TEXT_NAMES
from mvcnn_runtime.files.profiles import TOO_FEW_ROWS_TO_REPEAT
from mvcnn_runtime.files.sheet import MAX_LINE_CHARACTERS, Choices, Row, Sheet, bounded_lines

_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 500
_TOP_ROWS = 20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|nbsp|#\w+);")

Lines = Callable[[], Iterator[str]]


def _own_csv_module() -> Any:
    """A second instance of the parser, as `csv`'s limit on a cell holds for the whole process."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_LINE_CHARACTERS)
    return module


csv = _own_csv_module()


def open_delimited(path: Path, encoding: str, choices: Choices) -> Sheet:
    sample = list(itertools.islice(bounded_lines(path, encoding), _SAMPLE_LINES))
    hint = _EXCEL_HINT.fullmatch(sample[0]) if sample else None
    if choices.delimiter is not None:
        delimiter = as_delimiter(choices.delimiter)
    else:
        delimiter = hint[1] if hint else _find_delimiter(path, sample)

    def lines() -> Iterator[str]:
        return itertools.islice(bounded_lines(path, encoding), bool(hint), None)

    dialect = _dialect(path, lines, delimiter)
    return Sheet(path, lambda: _rows(path, lines(), dialect, bool(hint)), None, delimiter, True)


def as_delimiter(typed: str) -> str:
    delimiter = "\t" if typed.lower() in ("tab", "\\t") else typed
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter takes one character, such as ';', or 'tab'. Got {typed!r}.")
    return delimiter


class _Fit(NamedTuple):
    """The evidence for a delimiter, the strongest first.

    The shares are in fifths, so that a title or a few short rows do not decide.
    """

    names_a_text: bool = False
    share_divided: int = 0
    share_regular: int = 0
    spares_prose: bool = False
    likeness_to_labels: int = 0
    divides_the_first: bool = False


def _find_delimiter(path: Path, sample: list[str]) -> str:
    sample = [_ENTITY.sub("&", line) for line in sample if line.strip()]
    # Each parsed table is a copy of the sample, whose lines may be long, so none is kept.
    fits = {delimiter: _fit(_parsed(sample, delimiter), delimiter) for delimiter in _DELIMITERS}
    best, *others = sorted(fits, key=fits.__getitem__, reverse=True)
    for other in others:
        if fits[other] == fits[best] or _is_rival(other, best, sample, fits):
            raise InputError(
                f"{path}: both {best!r} and {other!r} could divide its columns. Pass --delimiter."
            )
    return best


def _is_rival(other: str, best: str, sample: list[str], fits: dict[str, _Fit]) -> bool:
    """Whether `other` too gives a column of labels, in a file whose header does not decide."""
    fit = fits[other]
    if fits[best].names_a_text or fit.share_divided < fits[best].share_divided:
        return False
    rows = _parsed(sample, other)
    if not fit.divides_the_first or len(rows) <= TOO_FEW_ROWS_TO_REPEAT:
        return False
    if fit.likeness_to_labels == 2:
        return True
    # In `text,billing;urgent`, either may stand between the labels of one cell.
    return fit.spares_prose and _most_labels(rows) > _most_labels(_parsed(sample, best)) > 0


def _parsed(sample: list[str], delimiter: str) -> list[list[str]]:
    unquoted = delimiter == "\t" and all("\t" in line for line in sample)
    quoting = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
    return list(filter(any, csv.reader(sample, delimiter=delimiter, quoting=quoting)))


def _regular(rows: list[list[str]]) -> list[list[str]]:
    """The rows of the commonest width. That is 1 unless most rows are divided."""
    split = [row for row in rows if len(row) > 1]
    is_split = bool(split) and 2 * len(split) >= len(rows)
    width = Counter(map(len, split)).most_common(1)[0][0] if is_split else 1
    return [row for row in rows if len(row) == width]


def _fit(rows: list[list[str]], delimiter: str) -> _Fit:
    regular = _regular(rows)
    top = (cell for row in regular[:_TOP_ROWS] for cell in row)
    names_a_text = any(cell.strip().casefold() in TEXT_NAMES for cell in top)
    if not regular or len(regular[0]) == 1:  # One column, in which only a comma would be quoted.
        return _Fit(names_a_text, 0, 1) if delimiter == "," else _Fit()
    cuts_prose = 2 * sum(map(_looks_cut, regular)) > len(regular)
    labels = max(map(_likeness_to_labels, zip(*regular, strict=True)))
    if cuts_prose and not (labels or names_a_text) and len(rows) > TOO_FEW_ROWS_TO_REPEAT:
        return _Fit(False, 0, delimiter == ",")
    return _Fit(
        names_a_text,
        round(5 * sum(len(row) > 1 for row in rows) / len(rows)),
        round(5 * len(regular) / len(rows)),
        not cuts_prose,
        labels,
        len(rows[0]) == len(regular[0]) and (cuts_prose or not _looks_cut(rows[0])),
    )


def _most_labels(rows: list[list[str]]) -> int:
    """The most values that any column has whose values repeat."""
    regular = _regular(rows)
    counts = (len(set(column)) for column in zip(*regular, strict=True))
    return max((count for count in counts if 2 * count <= len(regular)), default=0)


def _looks_cut(row: list[str]) -> bool:
    """At punctuation, which has a space after it, or inside quotes."""
    return any(cell.startswith(" ") or cell.count('"') % 2 for cell in row[1:])


def _likeness_to_labels(column: tuple[str, ...]) -> int:
    """2 for a few values that repeat, 1 for only one, as at the top of a sorted file, or else 0."""
    values = {cell.strip('"') for cell in column}
    undivided = any(all(other in value for value in values) for other in _DELIMITERS)
    return 0 if undivided or 2 * len(values) > len(column) else min(len(values), 2)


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
    # People who type a file put a space before a quoted cell.
    spaced = any(f'{delimiter} "' in line and '""' not in line for line in lines())
    for dialect in (usual, usual | {"escapechar": "\\"}):
        if widths := _count_widths(path, lines, dialect):
            lenient = dialect | {"skipinitialspace": True}
            is_evener = spaced and 0 < _count_widths(path, lines, lenient) < widths
            return lenient if is_evener else dialect
    return usual  # whose error names the line


def _count_widths(path: Path, lines: Lines, dialect: dict[str, Any]) -> int:
    """How many different widths the rows have, or 0 if the file is not valid in `dialect`."""
    try:
        return len({row.width for row in _rows(path, lines(), dialect)})
    except InputError:
        return 0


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
