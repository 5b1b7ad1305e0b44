"""Excel and OpenDocument workbooks."""

import logging
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.files.sheet import Column, NotInFile, Row, Sheet, as_cell

logger = logging.getLogger(__name__)


def open_workbook(path: Path, wanted: Column | None) -> Sheet:
    """By default, the visible sheet with the most rows."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    except CalamineError as error:
        raise InputError(
            f"{path} is not a workbook that can be read ({error}). If it is an archive, unpack it."
        ) from None
    names = list(sheets)
    if wanted is None:
        name = max(shown or names, key=lambda name: sheets[name].height)
        if any(sheets[other].height for other in names if other != name):
            logger.warning(
                "%s: read the sheet %r, of %s. --sheet picks another.", path, name, names
            )
    else:
        by_key = {str(n): name for n, name in enumerate(names, 1)}
        by_key |= {name.casefold(): name for name in names if isinstance(wanted, str)}
        if str(wanted).casefold() not in by_key:
            raise NotInFile(f"{path}: {unknown_name('sheet', wanted, names)}")
        name = by_key[str(wanted).casefold()]
    values = sheets[name].to_python(skip_empty_area=False)
    return Sheet(path, lambda: (Row(n, list(map(as_cell, row))) for n, row in enumerate(values, 1)))
