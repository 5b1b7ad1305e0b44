"""A sheet's titles, header and columns, and its rows cut to fit them."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.columns import Columns, choose_columns
from mvcnn_runtime.files.header import find_start
from mvcnn_runtime.files.sheet import Choices, NoRows, Row, Sheet, as_list

SAMPLE_ROWS = 20_000
_TOP_ROWS = 100


@dataclass(frozen=True)
class Layout:
    """`titles` are the rows above the table, and its data starts after the line `before_data`."""

    sheet: Sheet
    columns: Columns
    titles: list[Row]
    header: Row | None
    before_data: int

    @property
    def width(self) -> int:
        return len(self.columns.names)

    def text(self, cells: Sequence[str]) -> str:
        return " ".join(filter(None, (cells[column].strip() for column in self.columns.texts)))

    def rows(self) -> Iterator[Row]:
        """The rows of data that hold anything."""
        return (row for row in self.sheet.rows() if row.line > self.before_data and row.width)

    def spills(self, row: Row) -> bool:
        return len(row.cells) > self.width < row.width

    def cells(self, row: Row) -> list[str]:
        """`fitted`, with the labels that the table's regular rows have."""
        return self.fitted(row, self._known_labels if self.spills(row) else ())

    @functools.cached_property
    def _known_labels(self) -> set[str]:
        if (at := self.columns.label) is None:
            return set()
        regular = (row for row in self.rows() if at < row.width <= self.width)
        return {row.cells[at].strip().casefold() for row in regular}

    def fitted(self, row: Row, labels: Collection[str] = ()) -> list[str]:
        """One cell for each column. What has spilled past them goes back into the text.

        `labels`, in lower case, show whether the spill has pushed the label along.
        """
        cells, at, label = row.cells, max(self.columns.texts), self.columns.label
        if len(cells) <= self.width or (extra := row.width - self.width) <= 0:
            return cells + [""] * (self.width - len(cells))
        join = self.sheet.delimiter.join
        if (
            label is not None
            and label > at
            and cells[label + extra].strip().casefold() not in labels
        ):
            if cells[label].strip().casefold() not in labels:
                raise InputError(
                    f"{self.sheet.path}, line {row.line}: more cells than the table's {self.width},"
                    " and no known label. Put quotes around a text that holds the separator."
                )
            text = join([cells[at], *cells[self.width : row.width]])
            return [*cells[:at], text, *cells[at + 1 : self.width]]
        return [*cells[:at], join(cells[at : at + extra + 1]), *cells[at + extra + 1 : row.width]]


def find_layout(sheet: Sheet, rows: Iterable[Row], choices: Choices, labelled: bool) -> Layout:
    """`rows` are the sheet's non-empty ones, or the first of them."""
    sample = _spread_sample(rows)
    if not sample:
        raise NoRows(f"{sheet.path} is empty. It needs a text in each row.")
    if sheet.names is not None:
        names = [name.strip() for name in sheet.names]
        return Layout(
            sheet, choose_columns(sheet.path, names, sample, choices, labelled), [], None, 0
        )

    named = as_list(choices.text_column) + as_list(choices.label_column if labelled else None)
    start, has_header = find_start(sample, choices.header, named)
    header = sample[start] if has_header else None
    body = sample[start + has_header :]
    if labelled and not body:
        raise NoRows(f"{sheet.path} has no row under its header.")
    names = _names(header, body)
    regular = [row for row in body if row.width <= len(names)] or body
    columns = choose_columns(sheet.path, names, regular, choices, labelled)
    before_data = header.line if header else sample[start - 1].line if start else 0
    return Layout(sheet, columns, sample[:start], header, before_data)


def _spread_sample(rows: Iterable[Row]) -> list[Row]:
    """The top rows, and others from the whole file, which may be sorted by label."""
    rest = iter(rows)
    top, stride = list(itertools.islice(rest, _TOP_ROWS)), 1
    others: list[Row] = []
    for number, row in enumerate(rest):
        if number % stride == 0:
            others.append(row)
            if len(others) > SAMPLE_ROWS:
                others, stride = others[::2], 2 * stride
    return top + others


def _names(header: Row | None, body: Sequence[Row]) -> list[str]:
    """A name, or "", for each column. Those that only a spill reaches are none."""
    widths = Counter(row.width for row in body)
    # The widest that most rows reach; a text with commas in it makes some wider.
    reach = itertools.accumulate(widths[width] for width in sorted(widths, reverse=True))
    pairs = zip(sorted(widths, reverse=True), reach, strict=True)
    usual = next((width for width, rows in pairs if rows > 0.8 * len(body)), 0)
    if header is None:
        return [""] * max(usual, min(max(widths), 2))
    names = [name.strip() for name in header.cells[: header.width]]
    if usual == len(header.cells) + 1 and all(row.cells[0].strip().isdecimal() for row in body):
        return ["", *names]  # R leaves its row names out of the header
    return names + [""] * (min(usual, len(header.cells)) - len(names))
