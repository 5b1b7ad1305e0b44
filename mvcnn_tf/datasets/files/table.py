"""The labelled examples of one file, and what was left out."""

import dataclasses
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.formulas import unguarded
from mvcnn_runtime.files.label_cells import LabelCell, marked
from mvcnn_runtime.files.layout import Layout, find_layout
from mvcnn_runtime.files.review_columns import review_column
from mvcnn_runtime.files.sheet import Choices, Row, Several, Sheet, label_cell
from mvcnn_tf.datasets.files.places import Places
from mvcnn_tf.datasets.spool import TextSpool

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Skipped:
    """A row that gave no example."""

    file: str
    line: int
    reason: str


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


def read_table(path: Path, choices: Choices, guarded: bool = False) -> Table:
    """`guarded` says that cells may have been kept from running as formulas.

    A column `line` says so too, since `audit` and `suggest` add one.
    """
    sheet = _unguarded(open_sheet(path, choices)) if guarded else open_sheet(path, choices)
    layout = find_layout(sheet, (row for row in sheet.rows() if row.width), choices, labelled=True)
    columns, at, marks = layout.columns, layout.columns.label, layout.columns.marks
    assert at is not None
    if not guarded and review_column(columns.names, "line") is not None:
        layout = dataclasses.replace(layout, sheet=_unguarded(sheet))
    table = Table(
        skipped=[Skipped(str(path), row.line, "a title above the table") for row in layout.titles],
        multi_label=bool(choices.label_separator),
        text_columns=[columns.names[column] for column in columns.texts],
        label_column=columns.outer or " + ".join(columns.names[n] for n in columns.labels),
        mark_columns=[columns.names[column] for column in marks],
        has_header=bool(sheet.names[columns.texts[0]] if sheet.names else layout.header),
        layout=layout,
    )

    file = str(path)
    spilled: list[int] = []
    seen: dict[LabelCell, LabelCell] = {}
    for row in layout.rows():
        if layout.spills(row):
            spilled.append(row.line)
        cells = layout.cells(row)
        text, labels = layout.text(cells), label_cell(cells[at])
        if layout.header and row.cells == layout.header.cells:
            table.skipped.append(Skipped(str(path), row.line, "the header again"))
        elif all(_is_blank(cells[column], choices.label_separator) for column in columns.labels):
            table.skipped.append(Skipped(str(path), row.line, "no label"))
            if text:
                table.unlabelled.append(text)
                table.without_label.add(table.skipped[-1])
        elif not text:
            table.skipped.append(Skipped(str(path), row.line, "no text"))
        else:
            if marks:
                pairs = ((label, cells[column]) for column, label in marks.items())
                labels = marked(pairs, f"{path}, line {row.line}")
            table.texts.append(text)
            table.places.append(file, row.line)
            table.labels.append(seen.setdefault(labels, labels))  # one object for equal ones
            if columns.weight is not None:
                table.weights.append(_weight(layout, row, cells[columns.weight]))

    if not table.texts:
        if any(skipped.reason == "no text" for skipped in table.skipped):
            raise InputError(
                f"{path}: column {table.text_columns[0]!r} is empty. Pass --text-column."
            )
        raise InputError(f"{path} has no row with a label in column {table.label_column!r}.")
    texts = " + ".join(map(repr, table.text_columns))
    how = "" if table.has_header else ", with no header"
    logger.info("%s: text from column %s, labels from %r%s.", path, texts, table.label_column, how)
    if spilled:
        logger.warning(
            "%s: in %d rows the text spills into further columns, and was joined (lines %s).",
            *(path, len(spilled), some(spilled)),
        )
    return table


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
