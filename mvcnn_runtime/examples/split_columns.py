"""The groups and the times of the training rows, which decide how the rows may be split."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.places import Place
from mvcnn_runtime.examples.table import KeptColumn, Table
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.formulas import unguarded
from mvcnn_runtime.files.layout import find_layout
from mvcnn_runtime.files.sheet import Choices, Column, NotInFile, SeveralTables, Sheet, listed
from mvcnn_runtime.files.text_file import is_unicode
from mvcnn_runtime.files.times import read_times

_SAMPLE_ROWS = 5000
_WHOLE_NUMBER = re.compile(r"(?<=\d)\.0+$")  # as pandas writes a column that has blanks


def check_columns(table: Table, choices: Choices) -> None:
    """Every row of the data itself needs the columns, although those of added files do not."""
    _check_column(table, table.groups, choices.group_column, "--group-column")
    _check_column(table, table.times, choices.time_column, "--time-column")


def _check_column(table: Table, kept: KeptColumn, wanted: Column | None, flag: str) -> None:
    for place in _places(table) if wanted is not None else ():
        if place not in kept.cells:
            names = sorted(table.column_names)
            hint = f" Its columns are {listed(names)}." if names and not kept.cells else ""
            raise NotInFile(f"{place.file} has no column {wanted!r} for {flag}.{hint}")


def groups_of(table: Table, additions: Sequence[Path], choices: Choices) -> np.ndarray:
    """Rows with equal cells share a number, and a row without a cell has its own."""
    cells = table.groups.cells
    for file in additions:
        cells = _added_cells(file, table.groups, choices) | cells
    numbers: dict[str | int, int] = {}
    keys = (_WHOLE_NUMBER.sub("", cells.get(place, "")) for place in _places(table))
    groups = (numbers.setdefault(key or row, len(numbers)) for row, key in enumerate(keys))
    return np.fromiter(groups, np.int64, len(table.labels))


def times_of(table: Table, additions: Sequence[Path], choices: Choices) -> np.ndarray:
    """Larger is later, and a row from a file that lacks the column is earlier than all others."""
    places = _places(table)
    times = np.full(len(places), np.nan)
    # A spreadsheet may have saved an added file's dates in another way than the data has them.
    columns = [table.times.cells, *(_added_cells(x, table.times, choices) for x in additions)]
    kinds = set()
    for cells in columns:
        rows = [row for row, place in enumerate(places) if place in cells]
        firsts: dict[str, str] = {}
        for place in (places[row] for row in rows if cells[places[row]] not in firsts):
            firsts[cells[place]] = f"{place.file}, line {place.line}"
        if rows:
            numbers, are_dates = read_times(firsts)
            times[rows] = [numbers[cells[places[row]]] for row in rows]
            kinds.add(are_dates)
        if len(kinds) > 1:
            raise InputError(
                f"{next(iter(firsts.values()))}: the times are dates in one file and numbers in "
                "another. Write them in one way."
            )
    earliest = np.nextafter(np.nanmin(times) - 1, -np.inf)
    return np.nan_to_num(times, nan=earliest)


def _places(table: Table) -> list[Place]:
    return [table.places[row] for row in range(len(table.places))]


def _added_cells(file: Path, column: KeptColumn, choices: Choices) -> dict[Place, str]:
    """The cells of the data's column in an added file, or none if it lacks that column."""
    sheet = _open_added(file, choices)
    top = list(itertools.islice((row for row in sheet.rows() if row.width), _SAMPLE_ROWS))
    # A review file calls a column without a name `column_3`.
    names: list[Column] = (
        [column.name] if column.name else [f"column_{column.number}", column.number]
    )
    for name in names:
        # The column is given as the text, so that no other has to be recognised.
        wanted = Choices(text_column=name, header=isinstance(name, str) or choices.header)
        try:
            layout = find_layout(sheet, top, wanted, labelled=False)
        except NotInFile:
            continue
        if isinstance(name, str) or not (layout.header or sheet.names):
            cells = (
                (row.line, layout.text(row.cells + [""] * layout.width)) for row in layout.rows()
            )
            return {Place(str(file), line): unguarded(cell) for line, cell in cells}
    return {}


def _open_added(file: Path, choices: Choices) -> Sheet:
    is_old = choices.encoding and file.is_file() and not is_unicode(file)
    try:
        return open_sheet(file, Choices(encoding=choices.encoding if is_old else None))
    except SeveralTables:
        raise InputError(
            f"{file} has rows on several sheets. With --group-column or --time-column, put them on "
            "one sheet."
        ) from None
