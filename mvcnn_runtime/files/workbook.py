"""Excel and OpenDocument workbooks."""

import functools
import logging
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.files.names import SPLITS, has_column_word, splits_named
from mvcnn_runtime.files.profiles import Profile
from mvcnn_runtime.files.sheet import Column, NotInFile, Row, SeveralTables, Sheet, as_cell, listed

logger = logging.getLogger(__name__)

_TOP_ROWS = 3


def open_workbook(path: Path, wanted: Column | None) -> Sheet:
    """By default it reads the longest visible sheet, unless another has examples too."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    except CalamineError as error:
        raise InputError(
            f"{path} is not a workbook that can be read ({error}). If it is an archive, unpack it."
        ) from None
    opened = {name: _as_sheet(path, sheet) for name, sheet in sheets.items()}
    if wanted is None:
        longest_first = sorted(shown or sheets, key=lambda name: -sheets[name].height)
        return _only_table(path, {name: opened[name] for name in longest_first})
    by_key = {str(n): name for n, name in enumerate(sheets, 1)}
    by_key |= {name.casefold(): name for name in sheets if isinstance(wanted, str)}
    if str(wanted).casefold() not in by_key:
        raise NotInFile(f"{path}: {unknown_name('sheet', wanted, sheets)}")
    return opened[by_key[str(wanted).casefold()]]


def _as_sheet(path: Path, sheet: CalamineSheet) -> Sheet:
    values = functools.cache(lambda: sheet.to_python(skip_empty_area=False))
    return Sheet(path, lambda: (Row(n, list(map(as_cell, x))) for n, x in enumerate(values(), 1)))


def _only_table(path: Path, sheets: dict[str, Sheet]) -> Sheet:
    """The first sheet, provided that the others are notes, or hold only rows of the first."""
    (first, longest), *others = sheets.items()
    own = {_filled(row) for row in longest.rows()} if others else set()
    tables = [first, *(name for name, sheet in others if _has_other_examples(sheet, own))]
    if len(tables) == 1:
        if any(row.width for _, sheet in others for row in sheet.rows()):
            logger.info("%s: read the sheet %r. The others hold no further examples.", path, first)
        return longest
    splits = {"+".join(splits_named(name)): {"sheet": name} for name in tables}
    are_splits = len(splits) == len(tables) and splits.keys() <= set(SPLITS)
    raise SeveralTables(
        f"{path} has rows on the sheets {listed(tables)}. Pass --sheet to say which one to read, "
        "or put them on one sheet.",
        splits if are_splits else {},
    )


def _has_other_examples(sheet: Sheet, known: set[tuple[str, ...]]) -> bool:
    """Whether it has new rows under the same header, or texts beside values that repeat."""
    rows = [row for row in sheet.rows() if row.width]
    if all(_filled(row) in known for row in rows):
        return False
    top = [_filled(row) for row in rows[:_TOP_ROWS]]
    if any(cells in known and any(map(has_column_word, cells)) for cells in top):
        return True
    if any("text" in map(str.casefold, cells) and len(cells) > 1 for cells in top[:1]):
        return True
    columns = [Profile(at, "", "", rows) for at in range(max(row.width for row in rows))]
    return any(column.is_prose for column in columns) and any(column.repeats for column in columns)


def _filled(row: Row) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, row.cells)))
