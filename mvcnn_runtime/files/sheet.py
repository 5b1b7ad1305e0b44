"""What every format is read into, and the user's say in how."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.text_file import read_lines

MAX_LINE_CHARACTERS = 16 << 20

Column = str | int  # a name, or a position counted from 1


class Several(str):
    """A cell that held a list. As a string, it is the items with spaces between them."""

    items: tuple[str, ...]

    def __new__(cls, items: Sequence[str]) -> "Several":
        cell = super().__new__(cls, " ".join(items))
        cell.items = tuple(items)
        return cell


def label_cell(cell: str) -> str | tuple[str, ...]:
    return cell.items if isinstance(cell, Several) else cell


def as_cell(value: Any) -> str:
    """As the value would stand in a CSV file."""
    if isinstance(value, list):
        return Several([str(item) if isinstance(item, list) else as_cell(item) for item in value])
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Row(NamedTuple):
    """`line` is where the row starts, from 1; in a format without lines, its number."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Up to the last cell that holds anything."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip()), 0)


@dataclass(frozen=True)
class Sheet:
    """Rows that can be read again.

    A format that names its columns gives `names`, and one that says which of them are labels gives
    `label_names`. One that `is_of_records`, as JSON is, has no titles.
    """

    path: Path
    rows: Callable[[], Iterator[Row]]
    names: list[str] | None = None
    delimiter: str = ","
    is_delimited: bool = False
    label_names: Collection[str] = ()
    is_of_records: bool = False


@dataclass(frozen=True)
class Choices:
    """The arguments of `datasets.load` that are about files; None is found from the file."""

    text_column: Column | Sequence[Column] | None = None
    label_column: Column | Sequence[Column] | None = None
    weight_column: Column | None = None
    label_separator: str | None = None
    header: bool | None = None
    sheet: Column | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_rows: int | None = None
    records: str | Sequence[str] | None = None
    group_column: Column | None = None
    time_column: Column | None = None


def as_list(columns: Column | Sequence[Column] | None) -> list[Column]:
    return [columns] if isinstance(columns, str | int) else list(columns or [])


class NotInFile(InputError):
    """A column or a sheet was named that the file does not have."""


class NoExamples(InputError):
    """A file has no texts, or no labels for them."""


class NoRows(NoExamples):
    """A file holds nothing, or only a header."""


class SeveralTables(InputError):
    """A file holds several tables.

    If they are named like splits, `splits` has for each the `Choices` fields that read its table.
    """

    def __init__(self, message: str, splits: Mapping[str, dict[str, Any]] | None = None) -> None:
        super().__init__(message)
        self.splits = splits or {}


def listed(names: Sequence[str]) -> str:
    """The first ten names, as a message gives them.

    >>> listed(["a", "b", "c"])
    "'a', 'b' and 'c'"
    """
    shown = [f"{name!r:.60}" for name in names[:10]] + ["others"] * (len(names) > 10)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def bounded_lines(path: Path, encoding: str | None) -> Iterator[str]:
    for number, line in enumerate(read_lines(path, encoding, MAX_LINE_CHARACTERS + 1), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} "
                "characters. Shorten it, or check that the file has line breaks."
            )
        if line:
            yield line
