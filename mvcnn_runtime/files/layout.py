"""A sheet's titles, header and columns, and its rows cut to fit them."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.fields import joined
from mvcnn_runtime.files.columns import Columns, choose_columns
from mvcnn_runtime.files.header import find_top
from mvcnn_runtime.files.sheet import Choices, Column, NoRows, Row, Sheet, as_list

SAMPLE_ROWS = 20_000
_TOP_ROWS = 100


@dataclass(frozen=True)
class Layout:
    """`titles` are the rows above the table, and its data starts after the line `before_data`.

    `under_header` has the further rows of a header that takes several.
    """

    sheet: Sheet
    columns: Columns
    titles: list[Row]
    header: Row | None
    before_data: int
    under_header: Sequence[Row] = ()

    @property
    def width(self) -> int:
        return len(self.columns.names)

    def text(self, cells: Sequence[str]) -> str:
        return joined(cells[column] for column in self.columns.texts)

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
        if sum(cell.strip().casefold() in labels for cell in _near(cells, at, label, extra)) > 1:
            raise _further_labels(self.sheet, row)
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


def _near(cells: list[str], text: int, label: int | None, extra: int) -> list[str]:
    """The cells of a spilled row that could be its labels. Words of a text follow a space."""
    if label is None:
        return []
    near = cells[label : label + extra + 1] if label > text else [cells[label], cells[text]]
    return [cell for cell in near if not cell.startswith(" ")]


def _further_labels(sheet: Sheet, row: Row) -> InputError:
    return InputError(
        f"{sheet.path}, line {row.line}: it has more cells than the table has columns, and they "
        "look like labels. Give each column a name, and pass --label-column for each one of labels."
    )


def find_layout(sheet: Sheet, rows: Iterable[Row], choices: Choices, labelled: bool) -> Layout:
    """`rows` are the sheet's non-empty ones, or the first of them."""
    sample = _spread_sample(rows)
    if not sample:
        raise NoRows(f"{sheet.path} is empty. It needs a text in each row.")
    if sheet.names is not None:
        names = [name.strip() for name in sheet.names]
        return Layout(sheet, choose_columns(sheet, names, sample, choices, labelled), [], None, 0)

    named = as_list(choices.text_column) + as_list(choices.label_column if labelled else None)
    if labelled and not named:  # The header is then the row that has these.
        named = as_list(choices.group_column) + as_list(choices.time_column)
    top = find_top(sheet, sample, choices, named)
    above = top.titles + top.header
    header = top.header[0] if top.header else None
    body = sample[len(above) :]
    if labelled and not body:
        raise NoRows(f"{sheet.path} has no row under its header.")
    names = _names(header, body, named)
    regular = [row for row in body if row.width <= len(names)] or body
    columns = choose_columns(sheet, names, regular, choices, labelled)
    _check_spills(sheet, columns, [row for row in body if row.width > len(names)])
    return Layout(
        sheet, columns, top.titles, header, above[-1].line if above else 0, top.header[1:]
    )


def _check_spills(sheet: Sheet, columns: Columns, spilled: list[Row]) -> None:
    """The pieces of texts differ from row to row, and further labels do not."""
    if columns.label is None:
        return
    text = max(columns.texts)
    first = columns.label if columns.label > text else text  # the first cell that may have moved
    distinct = {tuple(row.cells[: row.width]): row for row in spilled}
    unspaced = [cells for cells in distinct if not any(x.startswith(" ") for x in cells[first:])]
    ends = [(cells[first], cells[-1] if first > text else "") for cells in unspaced]
    if len(ends) > 1 and all(len(set(x)) <= len(ends) / 2 for x in zip(*ends, strict=True)):
        raise _further_labels(sheet, distinct[unspaced[0]])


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


def _names(header: Row | None, body: Sequence[Row], named: Sequence[Column]) -> list[str]:
    """A name, or "", for each column. Those that only a spill reaches are none."""
    widths = Counter(row.width for row in body)
    # The widest that most rows reach; a text with commas in it makes some wider.
    reach = itertools.accumulate(widths[width] for width in sorted(widths, reverse=True))
    pairs = zip(sorted(widths, reverse=True), reach, strict=True)
    usual = next((width for width, rows in pairs if rows > 0.8 * len(body)), 0)
    positions = [int(column) for column in named if str(column).isdecimal()]
    asked = min(max(positions, default=0), max(widths, default=0))
    if header is None:
        return [""] * max(usual, min(max(widths), 2), asked)
    names = [name.strip() for name in header.cells[: header.width]]
    if usual == len(header.cells) + 1 and all(row.cells[0].strip().isdecimal() for row in body):
        return ["", *names]  # R leaves its row names out of the header
    return names + [""] * (max(min(usual, len(header.cells)), asked) - len(names))
