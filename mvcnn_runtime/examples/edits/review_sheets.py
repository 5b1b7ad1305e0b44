"""Reads a review file back, however it was saved, and refuses edits that would go unread."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits.mangling import could_become, plain_text
from mvcnn_runtime.examples.edits.row_ids import ANY_VERSION, ColumnHashes, RowId, name_hash
from mvcnn_runtime.examples.table import Table
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.formulas import unguarded
from mvcnn_runtime.files.layout import find_layout
from mvcnn_runtime.files.names import has_usual_name
from mvcnn_runtime.files.profiles import Profile
from mvcnn_runtime.files.review_columns import AUDIT_COLUMNS, ROW_ID, review_column
from mvcnn_runtime.files.sheet import Choices, Row, Sheet

_SAMPLE_ROWS = 5000
_MOST_TITLE_ROWS = 20
_LINE_NUMBER = re.compile(r"(\d{1,3}(?:[,. ]\d{3})+|\d+)(?:[.,]0{1,2})?")
_FOR_EDITS = re.compile(
    r"correct|fix|label|class|categor|should|change|edit|\b(new|right|true|final|text)\b", re.I
)
_FOR_NOTES = re.compile(
    r"note|comment|remark|reason|check|review|done|status|seen|date|\b(ok|by|who|why)\b", re.I
)
_FEWEST_WORDS_IN_A_NOTE = 3


@dataclass(frozen=True)
class ReviewRow:
    """One row of a review file. `line` is its own, and `data_line` is the one that it names."""

    sheet: "ReviewSheet"
    line: int
    id: RowId | None
    data_line: int | None
    cells: list[str]

    @property
    def where(self) -> str:
        return f"{self.sheet.title}, line {self.line}"

    @property
    def text_cells(self) -> list[str]:
        return [self.cells[at].strip() for at in self.sheet.texts]

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.text_cells))

    @property
    def label_cells(self) -> list[str]:
        return [self.cells[at] for at in self.sheet.labels]

    @property
    def is_unjudged(self) -> bool:
        """Whether `audit` gave it no verdict, as it does for a row without a label or a text."""
        columns = [at for at in (self.sheet.suggested, self.sheet.verdicts[0]) if at is not None]
        return bool(columns) and not any(map(self.cell, columns))

    def cell(self, at: int | None) -> str:
        return "" if at is None else self.cells[at].strip()

    def other_cells(self) -> dict[str, str]:
        """Returns the user's own cells by name, apart from the text and the labels."""
        sheet = self.sheet
        named = (at for at, name in enumerate(sheet.names) if name and at not in sheet.ours)
        return {
            sheet.names[at]: self.cells[at] for at in named if at not in sheet.texts + sheet.labels
        }


class ReviewSheet:
    """A sheet with the columns that `audit` or `suggest` adds. Positions count from 0."""

    def __init__(
        self,
        sheet: Sheet,
        title: str,
        header: Row,
        id_column: int | None,
        hashes: ColumnHashes | None,
    ) -> None:
        self.title = title
        self.names = [unguarded(name).strip() for name in header.cells]
        self.id = id_column
        self._hashes = hashes
        # A pool of texts may have columns of its own that are named like ours.
        own = {hashed for group in hashes or () for hashed in group}
        unclaimed = ["" if name_hash(name) in own else name for name in self.names]
        added = [review_column(unclaimed, name) for name in AUDIT_COLUMNS]
        self.line, self.suggested, *self.verdicts = added
        self.is_audit = sum(at is not None for at in added) > 1
        self.ours = {*added, id_column}
        self.file = review_column(self.names, "file")
        self.texts: list[int] = []
        self.labels: list[int] = []
        self.weight: int | None = None
        self._sheet = sheet
        self._header = header
        self._written: set[int] = set()
        self._known: Collection[str] = ()

    def find_columns(self, table: Table, weight_column: object, known: Collection[str]) -> None:
        """Finds the columns as the ids name them, and failing that as the data does."""
        hashes = self._hashes or ColumnHashes((), (), ())
        own_texts = table.text_columns if table.has_header else []
        numbered = [f"text_{number}" for number in range(1, len(table.text_columns) + 1)]
        own_labels = table.mark_columns or ([table.label_column] if table.has_header else [])
        self.labels = self._hashed(hashes.labels) or self._named(own_labels, ["label"])
        self.texts = self._hashed(hashes.texts) or self._named(own_texts, numbered, ["text"])
        if not (self.texts or self._hashes):
            self.texts = self._likely_texts()
        if not self.texts and not (self._hashes and self.is_audit):
            raise InputError(
                f"{self.title} has no column of texts. Put it back, and name it 'text'."
            )
        if not self.labels:
            wanted = ", ".join(map(repr, own_labels or ["label"]))
            raise InputError(f"{self.title} lacks a column of labels. It needs {wanted}.")
        in_data = self._named(own_labels)
        if self.is_audit and in_data and set(in_data).isdisjoint(self.labels):
            raise InputError(
                f"{self.title} is an audit of the column {self.names[self.labels[0]]!r}, but the "
                f"labels are now read from {table.label_column!r}. Pass the same --label-column."
            )

        layout = table.places.history.layout
        data_names = layout.columns.names if layout else ["file"]
        self._check_no_column_was_copied(data_names)
        if layout and layout.columns.weight is not None:
            weight_column = data_names[layout.columns.weight]
        nameless = [f"column_{weight_column}"]
        self.weight = next(iter(self._named([str(weight_column)], nameless)), None)
        self._known = {label.casefold() for label in known}
        self._written = {at for at in range(len(self.names)) if self._was_written(at, data_names)}

    def _was_written(self, at: int, data_names: Sequence[str]) -> bool:
        """Whether the file had this column before a person opened it."""
        name = self.names[at]
        if at in self.ours or at in self.texts or at in self.labels:
            return True
        if not name and at > max(own or 0 for own in self.ours):  # Ours came last.
            return False
        is_in_data = any(could_become(own.casefold(), name.casefold()) for own in data_names)
        if self._hashes:
            return name_hash(name) in self._hashes.others or (is_in_data and name not in data_names)
        if self.is_audit:
            return is_in_data or re.fullmatch(r"column_\d+|", name) is not None
        # Nothing says which columns the pool of texts had.
        return is_in_data or not re.search("correct|fix", name, re.IGNORECASE)

    def rows(self) -> Iterator[ReviewRow]:
        for line, saved in self._body():
            cells = [*map(unguarded, saved), *[""] * (len(self.names) - len(saved))]
            where = f"{self.title}, line {line}"
            id_cell = "" if self.id is None else cells[self.id].strip()
            row_id = RowId.parse(id_cell)
            if id_cell and not row_id:
                raise InputError(
                    f"{where}: {id_cell!r:.40} in {ROW_ID!r} is damaged, or from a later "
                    "release. Restore it, or put quotes around a text that holds the separator."
                )
            number = self.line is not None and _LINE_NUMBER.fullmatch(cells[self.line].strip())
            data_line = int(re.sub(r"\D", "", number[1])) if number else None
            row = ReviewRow(self, line, row_id, data_line, cells)
            for at, cell in enumerate(cells):
                if at not in self._written and cell.strip():
                    self._check_new_cell(row, at)
            yield row

    def _check_new_cell(self, row: ReviewRow, at: int) -> None:
        """Lets notes and row numbers pass. Anything else in a new column may be an edit."""
        name = self.names[at] if at < len(self.names) else ""
        cell = plain_text(row.cells[at]).casefold()
        if cell in (plain_text(own).casefold() for own in [*row.label_cells, row.text]):
            return
        if ANY_VERSION.match(cell):  # The ids' column was renamed.
            raise InputError(f"{row.where}: name the column of ids {ROW_ID!r} again.")
        if at == 0 and cell.isdecimal() and name.casefold() in ("", "unnamed: 0", "index", "#"):
            return
        words = name.replace("_", " ")
        is_prose = len(cell.split()) >= _FEWEST_WORDS_IN_A_NOTE
        is_note = (is_prose or _FOR_NOTES.search(words)) and not _FOR_EDITS.search(words)
        if cell in self._known or not is_note:
            column = repr(name) if name else at + 1
            raise InputError(
                f"{row.where}: {row.cells[at]!r:.40} is in a new column, {column}, which is not "
                f"read. Move corrected labels into {self.names[self.labels[0]]!r}, and delete the "
                "new column. If it only holds notes, name it 'notes'."
            )

    def _body(self) -> Iterator[Row]:
        """Joining two files repeats the header."""
        rows = (row for row in self._sheet.rows() if row.line > self._header.line)
        return (row for row in rows if row.width and row.cells != self._header.cells)

    def _hashed(self, hashes: Sequence[str]) -> list[int]:
        """Finds all of the columns, or none."""
        own = [(at, name_hash(name)) for at, name in enumerate(self.names) if at not in self.ours]
        groups = [[at for at, found in own if found == wanted] for wanted in dict.fromkeys(hashes)]
        return [at for group in groups for at in group] if all(groups) else []

    def _named(self, *alternatives: Sequence[str]) -> list[int]:
        """Finds the first set of columns that the sheet has in full."""
        names = [name.casefold() for name in self.names]
        for wanted in filter(None, alternatives):
            groups = []
            for name in map(str.casefold, wanted):
                exact = [at for at, own in enumerate(names) if own == name]
                changed = [at for at, own in enumerate(names) if own and could_become(name, own)]
                groups.append(exact or (changed if len(changed) == 1 else []))
            if all(groups):
                return [at for group in groups for at in group]
        return []

    def _check_no_column_was_copied(self, data_names: Sequence[str]) -> None:
        found = [name_hash(self.names[at]) for at in self.texts + self.labels]
        written = list(map(name_hash, data_names))
        if self._hashes:
            written = [*self._hashes.texts, *self._hashes.labels]
        for at, hashed in zip(self.texts + self.labels, found, strict=True):
            if found.count(hashed) > max(written.count(hashed), 1):
                raise InputError(
                    f"{self.title} has several columns named {self.names[at]!r}. Keep only one."
                )

    def _likely_texts(self) -> list[int]:
        """A pool of texts may name its column otherwise than the data does."""
        sample = list(itertools.islice(self._body(), _SAMPLE_ROWS))
        sheet = dataclasses.replace(self._sheet, names=self.names)
        columns = find_layout(sheet, sample, Choices(), labelled=False).columns.texts
        is_texts = columns[0] not in self.labels and holds_texts(self.names, columns[0], sample)
        return columns if is_texts else []


def holds_texts(names: Sequence[str], at: int, sample: Sequence[Row]) -> bool:
    """Whether the best guess at a file's texts is more than line numbers, ids or dates."""
    column = Profile(at, names[at], "", sample)
    return has_usual_name(names[at]) or not (column.is_numbers or column.is_index())


def review_sheets(
    path: Path, choices: Choices, table: Table, known: Collection[str]
) -> list[ReviewSheet]:
    """Returns the file's sheets that hold review rows, or none if it is not a review file."""
    if path.is_dir():
        return []
    names = _sheet_names(path)
    found, others = [], []
    for name in names or (None,):
        title = f"{path}, sheet {name!r}" if len(names) > 1 else str(path)
        sheet = open_sheet(path, Choices(encoding=choices.encoding, sheet=name))
        if review := _recognised(sheet, title, table):
            review.find_columns(table, choices.weight_column, known)
            found.append(review)
        else:
            others.append((title, sheet))
    for title, sheet in others if found else ():
        _check_other_sheet(sheet, title, found, known)
    return found


def _sheet_names(path: Path) -> list[str]:
    """Returns none for a file that is not a workbook."""
    try:
        with path.open("rb") as file:
            if file.read(2) not in (b"PK", b"\xd0\xcf"):
                return []
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as book:
                return book.sheet_names
    except (OSError, CalamineError):  # The reader words these.
        return []


def _recognised(sheet: Sheet, title: str, table: Table) -> ReviewSheet | None:
    rows = list(itertools.islice((row for row in sheet.rows() if row.width), _SAMPLE_ROWS))
    if sheet.names is not None:
        rows.insert(0, Row(0, sheet.names))
    ids = [cell for row in rows for cell in row.cells if ANY_VERSION.match(cell.lower())]
    for number, header in enumerate(rows[:_MOST_TITLE_ROWS]):
        id_column = review_column([name.strip() for name in header.cells], ROW_ID)
        at = slice(0, 0) if id_column is None else slice(id_column, id_column + 1)
        parsed = (RowId.parse(cell) for row in rows for cell in row.cells[at])
        hashes = next((row_id.columns for row_id in parsed if row_id), None)
        review = ReviewSheet(sheet, title, header, id_column, hashes)
        if id_column is not None or review.is_audit:
            return review
        if review.line is not None and _has_our_lines(review, rows[number + 1 :], table):
            return review
    if ids:
        raise InputError(f"{title} has lost the names of its columns. Put its header row back.")
    return None


def _has_our_lines(review: ReviewSheet, rows: list[Row], table: Table) -> bool:
    """A column `line` is the user's own if the data has it too, or if it holds no numbers."""
    at, layout = review.line, table.places.history.layout
    assert at is not None
    if layout and review.names[at] in layout.columns.names:
        return False
    cells = [cell.strip() for row in rows for cell in row.cells[at : at + 1] if cell.strip()]
    return bool(cells) and all(map(_LINE_NUMBER.fullmatch, cells))


def _check_other_sheet(
    sheet: Sheet, title: str, reviews: list[ReviewSheet], known: Collection[str]
) -> None:
    """Lets notes and a list of the labels pass, but no row that pairs a label or a text."""
    telling = {label.casefold() for label in known}
    telling |= {row.text.casefold() for review in reviews for row in review.rows()}
    telling |= {reviews[0].names[at].casefold() for at in reviews[0].texts + reviews[0].labels}
    for row in sheet.rows():
        filled = [unguarded(cell).strip().casefold() for cell in row.cells if cell.strip()]
        if len(filled) > 1 and not telling.isdisjoint(filled):
            raise InputError(
                f"{title}, line {row.line}: this may hold edits, but the sheet lacks the columns "
                f"that say which rows they are for. Make the edits in {reviews[0].title}, and "
                "delete this sheet."
            )
