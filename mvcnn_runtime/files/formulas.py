"""Keeps a spreadsheet from running a cell as a formula, and gives the cell's text back."""

from typing import Any

from mvcnn_runtime.files.profiles import NUMBER

_FORMULA_STARTS = tuple("=+-@\t\r＝＋－＠")


def guarded(value: Any) -> str:
    """With an apostrophe in front, if it could be a formula or looks guarded already.

    >>> guarded("=1+1"), guarded("-1"), guarded("'tis"), guarded("'@you")
    ("'=1+1", '-1', "'tis", "''@you")
    """
    text = "" if value is None else str(value)
    bare = text.lstrip("'")
    is_formula = bare.startswith(_FORMULA_STARTS) or bare.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula and not NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """Undoes `guarded`."""
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell
