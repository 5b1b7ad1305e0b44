"""Finds the rows above a table's data: titles, a header, and further rows of the header."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_high

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.names import KINDS_OF_TEXT, has_column_word, has_usual_name, is_column_name
from mvcnn_runtime.files.profiles import DATE, NUMBER, word_count
from mvcnn_runtime.files.sheet import Choices, Column, NotInFile, Row, Sheet

_MOST_TITLE_ROWS = 20
_MOST_HEADER_ROWS = 3
_SAMPLE_ROWS = 2000
_QUALTRICS_ID = re.compile(r"""\{["']ImportId["']:""")


@dataclass(frozen=True)
class Top:
    """The rows above the data. Of a header's rows, the first names the columns."""

    titles: list[Row] = field(default_factory=list)
    header: list[Row] = field(default_factory=list)


def find_top(sheet: Sheet, rows: Sequence[Row], choices: Choices, named: Sequence[Column]) -> Top:
    """`rows` are not empty, and `named` are the columns that the user asked for."""
    path = sheet.path
    count = choices.header_rows
    if count is not None and (count < 1 or choices.header is False):
        raise InputError("--header-rows takes a number from 1, and does not go with --no-header.")
    table = _Table(rows)
    top = list(rows[:_MOST_TITLE_ROWS])
    start = next((n for n, row in enumerate(top) if table.is_full(row)), 0)
    if choices.header is False:
        return Top(top[:start])
    at = _header_position(top, table, named)
    if at is None and (choices.header or count):
        undecided = _above_data(top, table)[start:]
        at = start + (len(undecided) - 1 if len(undecided) == 2 and not count else 0)
    if at is None:
        is_record = sheet.is_of_records and max(map(word_count, top[start].cells)) > 1
        if not (is_record or table.is_data(top[start]) or table.could_only_be_data(top[start])):
            raise InputError(
                f"{path}, line {top[start].line}: cannot tell whether {_shown(top[start])} is an "
                "example. Pass --no-header if it is, and --header if it is a title or names the "
                "columns."
            )
        return Top(top[:start])
    for row in rows[at + 1 : at + (count or 0)]:  # A run may remember the count from another file.
        if table.is_data(row) and set(_cells(row)).isdisjoint(_cells(rows[at])):
            raise NotInFile(
                f"{path}, line {row.line}: {_shown(row)} is an example, and --header-rows {count} "
                "would leave it out. Pass a smaller number."
            )
    count = count or _count_header_rows(path, rows[at : at + _MOST_HEADER_ROWS + 1], table)
    return Top(top[:at], list(rows[at : at + count]))


def _header_position(top: list[Row], table: "_Table", named: Sequence[Column]) -> int | None:
    wanted = {name.strip().casefold() for name in named if isinstance(name, str)}
    wanted = {name for name in wanted if not name.isdecimal()}
    above = _above_data(top, table)
    for position, row in enumerate(top[: len(above) + _MOST_HEADER_ROWS]):
        if wanted and wanted <= set(map(_plain, row.cells)):
            return position
    full = {position: row for position, row in enumerate(above) if table.is_full(row)}
    full = {position: row for position, row in full.items() if not table.could_be_an_example(row)}
    for is_header in (table.has_usual_names, table.has_names):
        if found := [position for position, row in full.items() if is_header(row)]:
            # A title may look like names too, but is seldom as wide as the table.
            return max(found, key=lambda position: min(_filled(top[position]), table.width))
    unlike = [position for position, row in full.items() if table.is_unlike_data(row)]
    widest = [position for position in unlike if top[position].width >= table.width] or unlike
    return widest[0] if len(widest) == 1 else None


def _above_data(top: list[Row], table: "_Table") -> list[Row]:
    ends = (n for n, row in enumerate(top) if table.is_data(row) and not _counts_up(row))
    return top[: next(ends, 1 + next((n for n, row in enumerate(top) if table.is_full(row)), 0))]


def _count_header_rows(path: Path, rows: Sequence[Row], table: "_Table") -> int:
    """Survey tools put the questions, and more, under the names. `rows` start with the names."""
    for count, row in enumerate(rows, 1):
        if count > 1 and any(map(_QUALTRICS_ID.match, row.cells)):
            return count
    for count, row in enumerate(rows[1:], 1):
        if row.cells == rows[0].cells or table.is_data(row):
            return count
        pairs = zip(row.cells, rows[0].cells, strict=False)
        repeats_names = sum(_letters(a) == _letters(b) != "" for a, b in pairs)
        if repeats_names + table.words_over_numbers(row) > 1:
            continue
        if table.words_over_numbers(row) or table.has_an_odd_label(row):
            raise InputError(
                f"{path}, line {row.line}: cannot tell whether {_shown(row)} is an example. Pass "
                f"--header-rows {count} if it is, and --header-rows {count + 1} if it is part of "
                "the header."
            )
        return count
    return 1


class _Table:
    """What the cells of each column are like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._copies = Counter(tuple(row.cells) for row in rows)
        self._least_filled = min(median_high(map(_filled, rows)), 2)
        self.width = median_high(row.width for row in rows)
        self._values: dict[int, Counter[str]] = defaultdict(Counter)
        for row in rows:
            for column, cell in _cells(row):
                self._values[column][_plain(cell)] += 1
        below: dict[int, list[str]] = defaultdict(list)
        body = rows[min(1 + len(rows) // 3, _MOST_TITLE_ROWS) :]
        for row in body[:: len(body) // _SAMPLE_ROWS + 1]:
            for column, cell in _cells(row):
                below[column].append(cell)
        self._below = {column: cells for column, cells in below.items() if len(cells) > 1}
        self._numeric = {
            column: set(map(_shape, cells))
            for column, cells in self._below.items()
            if sum(map(_is_numeric, cells)) > 0.9 * len(cells)
        }
        self._labels = [
            column
            for column in self._below
            if list(self._values[column].values()).count(1) < self._values[column].total() / 4
        ]

    def is_full(self, row: Row) -> bool:
        return _filled(row) >= self._least_filled

    def is_data(self, row: Row) -> bool:
        """A cell of it comes again in another row, as labels do, or is a number among numbers."""
        copies = self._copies[tuple(row.cells)]  # which joining files makes of a header
        if self.words_over_numbers(row):  # Two rows of a survey's header may share a name.
            copies *= 2
        return self.is_full(row) and any(
            self._values[column][_plain(cell)] > copies or self._is_like_the_numbers(column, cell)
            for column, cell in _cells(row)
        )

    def _is_like_the_numbers(self, column: int, cell: str) -> bool:
        """The year in a title is not, over labels from 0 to 9."""
        if _shape(cell) not in self._numeric.get(column, ()) or not _is_numeric(cell):
            return False
        return column not in self._labels or len(cell) <= 1 + max(map(len, self._below[column]))

    def could_be_an_example(self, row: Row) -> bool:
        """Whether it may be a short text and its label, although their words are usual in names."""
        labels = [cell for column, cell in _cells(row) if column in self._labels]
        texts = [cell for column, cell in _cells(row) if column not in self._labels]
        if len(labels) != 1 or len(texts) != 1 or is_column_name(texts[0]):
            return False
        is_cased_so = texts[0][0].isupper() and labels[0].islower()
        return _plain(labels[0]) in KINDS_OF_TEXT or (is_cased_so and not is_column_name(labels[0]))

    def has_usual_names(self, row: Row) -> bool:
        cells = [cell for _, cell in _cells(row)]
        usual = sum(map(has_usual_name, cells))
        others = [cell for cell in cells if not has_usual_name(cell)]
        are_names = all(word_count(cell) == 1 or has_column_word(cell) for cell in others)
        over_texts = any(has_usual_name(x) and at not in self._labels for at, x in _cells(row))
        return usual > 1 or (usual == 1 and (are_names or over_texts or len(cells) > 3))

    def has_names(self, row: Row) -> bool:
        cells = [cell for _, cell in _cells(row)]
        if len(cells) < 2:
            return False
        is_code = any(re.fullmatch(r"[^\W\d]+(_[^\W_]+)+", x) for x in self._over_texts(row))
        named = sum(map(has_column_word, cells))
        is_sure = any(map(is_column_name, cells)) or named > 1
        are_names = all(word_count(cell) == 1 or has_column_word(cell) for cell in cells)
        return _counts_up(row) or is_code or (is_sure and are_names) or named > 2

    def is_unlike_data(self, row: Row) -> bool:
        """Whether it has words where the rows below have numbers, or capitals where they don't."""
        cells = [cell for _, cell in _cells(row)]
        are_words = all(word_count(cell) == 1 for cell in cells)
        capitals = any(
            cell[0].isupper() and not any(x[0].isupper() for x in self._below[column])
            for column, cell in _cells(row)
            if column in self._labels
        )
        is_named = are_words or len(cells) > 2 or any(map(has_column_word, cells))
        unlike = (self.words_over_numbers(row) and is_named) or (capitals and are_words)
        return len(cells) > 1 and bool(unlike)

    def words_over_numbers(self, row: Row) -> int:
        return sum(
            column in self._numeric and not _is_numeric(cell) for column, cell in _cells(row)
        )

    def has_an_odd_label(self, row: Row) -> bool:
        """Whether the cell over the labels is a question, a column's name or far longer."""
        return any(
            (is_column_name(cell) and len(cell) > 1 and _plain(cell) not in KINDS_OF_TEXT)
            or word_count(cell) > 2 + max(map(word_count, set(self._below[column])))
            or cell.endswith(("?", ":", "--"))
            for column, cell in _cells(row)
            if column in self._labels
        )

    def could_only_be_data(self, row: Row) -> bool:
        """For a row whose cells are all new, which is no surprise where few labels repeat."""
        if self._least_filled < 2:
            return True
        if self.words_over_numbers(row) or any(column in self._labels for column, _ in _cells(row)):
            return False
        words = [column for column, cells in self._below.items() if max(map(word_count, cells)) < 2]
        if any(column in words and word_count(cell) > 2 for column, cell in _cells(row)):
            return False  # It may be a title that was cut at its comma.
        texts = [word_count(cell) for cells in self._below.values() for cell in cells]
        return max(map(word_count, row.cells)) > 1 or max(texts, default=0) < 2

    def _over_texts(self, row: Row) -> list[str]:
        """The cells over columns of several words."""
        return [
            cell
            for column, cell in _cells(row)
            if median_high(map(word_count, self._below.get(column, [""]))) > 2
        ]


def _counts_up(row: Row) -> bool:
    """The names that pandas gives to columns without any."""
    names = [cell for _, cell in _cells(row) if not has_usual_name(cell)]
    return len(names) > 1 and names == list(map(str, range(len(names))))


def _is_numeric(cell: str) -> bool:
    """Whether it is a number, a date or an id."""
    is_date = len(cell) < 40 and DATE.fullmatch(cell)
    is_id = cell.isascii() and " " not in cell and any(map(str.isdigit, cell[:200]))
    return bool(is_date or is_id)


def _shape(cell: str) -> str:
    return "0" if NUMBER.fullmatch(cell) else re.sub(r"\d+", "0", cell)


def _cells(row: Row) -> list[tuple[int, str]]:
    return [(column, cell.strip()) for column, cell in enumerate(row.cells) if cell.strip()]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _plain(cell: str) -> str:
    return cell.strip().casefold()


def _letters(cell: str) -> str:
    return "".join(filter(str.isalpha, cell.casefold()))


def _shown(row: Row) -> str:
    return f"{[cell for _, cell in _cells(row)]!r:.100}"
