"""The labelled examples of one file, and what was left out."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.places import Place, Places
from mvcnn_runtime.files.columns import VERDICTS
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.formulas import unguarded
from mvcnn_runtime.files.label_cells import LabelCell, marked, split_cells
from mvcnn_runtime.files.label_studio import DISAGREEMENT
from mvcnn_runtime.files.layout import Layout, find_layout
from mvcnn_runtime.files.review_columns import review_column
from mvcnn_runtime.files.sheet import Choices, NoExamples, Row, Several, Sheet, label_cell
from mvcnn_runtime.spool import TextSpool

logger = logging.getLogger(__name__)

# What `label_column` says where names are the labels, and what --label-column calls them.
NAMES_AS_LABELS = {"its file's name": "file", "its folder's name": "folder"}
_NOT_ACCEPTED = "a label that was rejected or ignored"


@dataclass(frozen=True)
class Skipped:
    """A row that gave no example."""

    file: str
    line: int
    reason: str


@dataclass
class KeptColumn:
    """The cells of a column that is neither text nor label. `number` is its position from 1."""

    name: str = ""
    number: int = 0
    cells: dict[Place, str] = field(default_factory=dict)


@dataclass
class Table:
    """Each text has a cell of labels as it was read. `review.split_labels` makes each a tuple.

    `unlabelled` has the text of each row in `without_label`, and those rows are also `skipped`.
    `layout` is that of the one sheet that all the rows are from, if there is one.
    """

    texts: TextSpool = field(default_factory=TextSpool)
    labels: list[LabelCell] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    unlabelled: TextSpool = field(default_factory=TextSpool)
    without_label: set[Skipped] = field(default_factory=set)
    multi_label: bool = False
    text_columns: list[str] = field(default_factory=list)
    label_column: str = ""
    mark_columns: list[str] = field(default_factory=list)
    has_header: bool = False
    places: Places = field(default_factory=Places)
    layout: Layout | None = None
    column_names: set[str] = field(default_factory=set)
    groups: KeptColumn = field(default_factory=KeptColumn)
    times: KeptColumn = field(default_factory=KeptColumn)

    def skip_unlabelled(self, file: str, line: int, text: str) -> None:
        self.skipped.append(Skipped(file, line, "no label"))
        if text:
            self.unlabelled.append(text)
            self.without_label.add(self.skipped[-1])

    def unlabel(self, cell: LabelCell) -> None:
        """Makes the rows that have this cell rows without a label."""
        if cell not in self.labels:
            return
        texts, places = TextSpool(), Places()
        kept = [own != cell for own in self.labels]
        for row, text in enumerate(self.texts):
            if kept[row]:
                texts.append(text)
                places.append(*self.places[row])
            else:
                self.skip_unlabelled(*self.places[row], text)
        self.texts = texts
        self.places = places
        self.labels = list(itertools.compress(self.labels, kept))
        self.weights = list(itertools.compress(self.weights, kept))

    def add(self, other: "Table") -> None:
        self.texts.extend(other.texts)
        self.labels += other.labels
        self.weights += other.weights
        self.places.extend(other.places)
        self.layout = None
        self.skipped += other.skipped
        self.unlabelled.extend(other.unlabelled)
        self.without_label |= other.without_label
        self.multi_label |= other.multi_label
        self.groups.cells |= other.groups.cells
        self.times.cells |= other.times.cells


def read_table(path: Path, choices: Choices, guarded: bool = False) -> Table:
    """`guarded` says that cells may have been kept from running as formulas.

    A column `line` says so too, since `audit` and `suggest` add one.
    """
    return read_sheet(open_sheet(path, choices), choices, guarded)


def read_sheet(sheet: Sheet, choices: Choices, guarded: bool = False) -> Table:
    """`read_table`, for a file that is open."""
    sheet = _unguarded(sheet) if guarded else sheet
    layout = find_layout(sheet, (row for row in sheet.rows() if row.width), choices, labelled=True)
    if not guarded and review_column(layout.columns.names, "line") is not None:
        layout = dataclasses.replace(layout, sheet=_unguarded(sheet))
    table = _described(layout, choices)
    _collect(table, layout, choices)

    path = sheet.path
    reasons = {row.reason for row in table.skipped}
    if not table.texts and "no text" in reasons:
        raise InputError(f"{path}: column {table.text_columns[0]!r} is empty. Pass --text-column.")
    if _NOT_ACCEPTED in reasons and len(set(table.labels)) < 2 and choices.label_column is None:
        raise InputError(
            f"{path}: without the rejected rows, there are not two classes. If 'accept' and "
            "'reject' are the classes, pass --label-column answer."
        )
    if not table.texts:
        raise NoExamples(
            f"{path} has no row with a label in column {table.label_column!r}. See --label-column."
        )
    texts = " + ".join(map(repr, table.text_columns))
    how = "" if table.has_header else ", with no header"
    logger.info("%s: text from column %s, labels from %r%s.", path, texts, table.label_column, how)
    return table


def _described(layout: Layout, choices: Choices) -> Table:
    """A table that has no examples yet."""
    sheet, columns = layout.sheet, layout.columns
    above = [(row, "a title above the table") for row in layout.titles]
    above += [(row, "a part of the header") for row in layout.under_header]
    labels = list(dict.fromkeys(columns.names[column] for column in columns.labels))
    header = layout.header.cells if layout.header else sheet.names or ()
    return Table(
        skipped=[Skipped(str(sheet.path), row.line, reason) for row, reason in above],
        multi_label=bool(choices.label_separator),
        text_columns=[columns.names[column] for column in columns.texts],
        label_column=columns.outer or " + ".join(labels),
        mark_columns=labels if columns.marks or len(labels) > 1 else [],
        has_header=bool(sheet.names[columns.texts[0]] if sheet.names else layout.header),
        layout=layout,
        column_names={name.strip() for name in header} - {""},
    )


def _collect(table: Table, layout: Layout, choices: Choices) -> None:
    """Makes each row an example, or notes why it is none."""
    columns, file = layout.columns, str(layout.sheet.path)
    marks = columns.marks
    header = [cell.strip().casefold() for cell in layout.header.cells] if layout.header else [None]
    # With Prodigy's answers as the labels, `reject` is a class.
    is_prodigy = table.label_column == "answer" and "_task_hash" in columns.names
    both = ((columns.group, table.groups), (columns.time, table.times))
    kept = [(at, column) for at, column in both if at is not None]
    for at, column in kept:
        column.name = columns.names[at] if columns.names[at] in table.column_names else ""
        column.number = at + 1
    spilled: list[int] = []
    seen: dict[LabelCell, LabelCell] = {}
    for row in layout.rows():
        if layout.spills(row):
            spilled.append(row.line)
        cells = layout.cells(row)
        for at, column in kept:  # also without a label, which a review file may give it
            column.cells[Place(file, row.line)] = cells[at].strip()
        text, labels = layout.text(cells), label_cell(cells[columns.labels[0]])
        if all(a.strip().casefold() == b for a, b in zip(cells, header, strict=False)):
            table.skipped.append(Skipped(file, row.line, "the header again"))
        elif _is_rejected(layout, row.line, cells) or (is_prodigy and labels == "ignore"):
            table.skipped.append(Skipped(file, row.line, _NOT_ACCEPTED))
        elif all(_is_blank(cells[column], choices.label_separator) for column in columns.labels):
            table.skip_unlabelled(file, row.line, text)
        elif not text:
            if choices.text_column is None:
                _check_no_other_text(layout, row.line, cells)
            table.skipped.append(Skipped(file, row.line, "no text"))
        else:
            if marks:
                pairs = ((label, cells[column]) for column, label in marks.items())
                labels = marked(pairs, f"{file}, line {row.line}")
            elif columns.hold_names:
                labels = _names_in([cells[at] for at in columns.labels], choices, layout.sheet.path)
            elif labels == DISAGREEMENT:
                raise InputError(
                    f"{file}, task {row.line}: its annotations disagree. Delete the wrong ones in "
                    "Label Studio, or mark one as the ground truth. A CSV export keeps them all."
                )
            table.texts.append(text)
            table.places.append(file, row.line)
            table.labels.append(seen.setdefault(labels, labels))  # one object for equal ones
            if columns.weight is not None:
                table.weights.append(_weight(layout, row, cells[columns.weight]))
    if spilled:
        logger.warning(
            "%s: in %d rows the text spills into further columns, and was joined (lines %s).",
            *(file, len(spilled), some(spilled)),
        )


def _is_rejected(layout: Layout, line: int, cells: list[str]) -> bool:
    at = layout.columns.verdict
    verdict = "" if at is None else cells[at].strip().casefold()
    if verdict and verdict not in VERDICTS:
        raise InputError(
            f"{layout.sheet.path}, line {line}: the answer {verdict!r:.40} is not accept, reject "
            "or ignore. Correct it. If the answers are the labels, pass --label-column answer."
        )
    return verdict in ("reject", "ignore")


def _names_in(cells: list[str], choices: Choices, path: Path) -> LabelCell:
    """The labels of a row that has them in several columns."""
    filled = [label_cell(cell) for cell in cells if cell.strip()]
    lists = split_cells(set(filled), choices.label_separator, path)
    return tuple(label for cell in filled for label in lists[cell])


def _check_no_other_text(layout: Layout, line: int, cells: list[str]) -> None:
    """A labelled row is not left out while another column may have its text."""
    columns = layout.columns
    for at in columns.other_prose:
        if cells[at].strip():
            raise InputError(
                f"{layout.sheet.path}, line {line}: it has no text in the column "
                f"{columns.names[columns.texts[0]]!r}, but has one in {columns.names[at]!r}. Pass "
                "--text-column, once for each column if their texts are to be joined."
            )


def _unguarded(sheet: Sheet) -> Sheet:
    def rows() -> Iterator[Row]:
        return (Row(row.line, list(map(unguarded, row.cells))) for row in sheet.rows())

    return dataclasses.replace(sheet, rows=rows)


def some(items: list[int] | list[str]) -> str:
    return ", ".join(map(str, items[:10])) + (", ..." if len(items) > 10 else "")


def _is_blank(cell: str, separator: str | None) -> bool:
    """An empty list is not: it says that no label applies."""
    return not isinstance(cell, Several) and not cell.replace(separator or " ", "").strip()


def _weight(layout: Layout, row: Row, cell: str) -> float:
    try:
        weight = float(cell.replace(",", ".") if layout.sheet.delimiter == ";" else cell)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(
            f"{layout.sheet.path}, line {row.line}: the weight {cell!r:.40} must be a number, 0 or "
            "more."
        )
    return weight
