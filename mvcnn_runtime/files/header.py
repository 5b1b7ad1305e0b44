"""Finds where a sheet's table starts, and whether its first row is a header."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_high

from mvcnn_runtime.files.columns import has_usual_name
from mvcnn_runtime.files.profiles import NUMBER
from mvcnn_runtime.files.sheet import Column, Row

_MOST_TITLE_ROWS = 20
_LONGEST_NAME = 40
_MOST_WORDS_IN_A_NAME = 4


def find_start(
    rows: Sequence[Row], header: bool | None, named: Sequence[Column]
) -> tuple[int, bool]:
    """The position of the table's first row among non-empty `rows`, and whether it is a header.

    `named` are the columns that the user asked for.
    """
    top = rows[:_MOST_TITLE_ROWS]
    columns = _Columns(rows)
    wanted = {name.strip().casefold() for name in named if isinstance(name, str)}
    wanted = {name for name in wanted if not name.isdecimal()}
    if header is not False:
        for position, row in enumerate(top):
            if wanted and wanted <= {cell.strip().casefold() for cell in row.cells}:
                return position, True
            if columns.is_data(row) and not _counts_up(row):
                break
            if columns.is_full(row) and any(map(has_usual_name, row.cells)):
                return position, True

    # What stands above the first row that is plainly data is titles, and perhaps a header.
    start = next((n for n, row in enumerate(top) if columns.is_full(row)), 0)
    if header is False:
        return start, False
    data = next((n for n, row in enumerate(top) if columns.is_data(row)), start + 1)
    if data < len(top) and _counts_up(top[data]) and data == start:
        return data, True
    for position in reversed(range(start, min(data, start + 3))):
        if position < len(top) and columns.could_be_header(top[position]):
            return position, True
    return start, bool(header)


def _counts_up(row: Row) -> bool:
    """The names that pandas gives to columns without any."""
    names = [cell.strip() for cell in row.cells if cell.strip() and not has_usual_name(cell)]
    return len(names) > 1 and names == list(map(str, range(len(names))))


class _Columns:
    """What the cells of each column are like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._copies = Counter(tuple(row.cells) for row in rows)
        self._filled = min(median_high(_filled(row) for row in rows), 2)
        self._values: dict[int, Counter[str]] = {}
        for row in rows:
            for column, cell in enumerate(row.cells):
                if cell.strip():
                    self._values.setdefault(column, Counter())[_plain(cell)] += 1
        self._numeric = {
            column
            for column, values in self._values.items()
            if 0 < sum(n for v, n in values.items() if NUMBER.fullmatch(v)) >= values.total() - 2
            and values.total() > 3
        }

    def is_full(self, row: Row) -> bool:
        return _filled(row) >= self._filled

    def is_data(self, row: Row) -> bool:
        """A cell of it comes again in another row, as labels do, or is a number among numbers."""
        return self.is_full(row) and any(
            self._recurs(row, column)
            or (column in self._numeric and NUMBER.fullmatch(cell.strip()))
            for column, cell in enumerate(row.cells)
            if cell.strip()
        )

    def could_be_header(self, row: Row) -> bool:
        if not self.is_full(row) or self._filled < 2:
            return False
        if any(row.cells[column : column + 1] not in ([], [""]) for column in self._numeric):
            return True
        return all(map(_could_be_a_name, row.cells))

    def _recurs(self, row: Row, column: int) -> bool:
        """Apart from in copies of the row, which joining files makes of a header."""
        return self._values[column][_plain(row.cells[column])] > self._copies[tuple(row.cells)]


def _could_be_a_name(cell: str) -> bool:
    name = cell.strip()
    unspaced = sum(character >= "\u0e00" for character in name)  # scripts that need no spaces
    words = len(name.split()) + unspaced // 2
    short = len(name) <= _LONGEST_NAME and words <= _MOST_WORDS_IN_A_NAME
    return short and not name.endswith((".", "!", "。", "！"))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _plain(cell: str) -> str:
    return cell.strip().casefold()
