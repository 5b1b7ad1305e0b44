"""The rows of an audit: the data as the added files have left it, each with a verdict and an id."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mvcnn_cli import review_file
from mvcnn_cli.review_file import Output, OwnColumns
from mvcnn_runtime.examples.edits.row_ids import Numbering, RowIds, origins, text_hash
from mvcnn_runtime.examples.places import Change, History
from mvcnn_runtime.files.label_cells import Labels, split_cells
from mvcnn_runtime.files.review_columns import AUDIT_COLUMNS
from mvcnn_runtime.spool import TextSpool
from mvcnn_tf.datasets import Splits
from mvcnn_tf.evaluation.auditing import Findings


def write_audit(
    output: Output,
    data: Splits,
    examples: tuple[TextSpool, list[Any]],
    found: Findings,
    separator: str | None,
) -> None:
    """`examples` are the texts and the labels of `data.train`, which `found` is about."""
    rows = _AuditRows(data, *examples, separator)
    judged = len(found.order)
    order = itertools.chain(found.order, range(judged, judged + len(rows.unjudged_lines)))
    names = review_file.header(rows.columns.names, AUDIT_COLUMNS)
    written = itertools.chain(rows.judged(found), rows.unjudged())
    review_file.write(output, rows.layout, names, written, order)


class _AuditRows:
    """A folder or a data set has no one table's columns to keep, so its `layout` is None."""

    def __init__(
        self, data: Splits, texts: TextSpool, labels: list[Any], separator: str | None
    ) -> None:
        self._texts = texts
        self._labels = labels
        self._separator = separator
        self._places = data.places.get("train")
        self._history = self._places.history if self._places else History()
        self._listed = functools.cache(lambda cell: split_cells({cell}, separator, Path())[cell])
        self.layout = data.layout or self._history.layout
        skipped = data.reading.skipped if data.reading and self.layout else []
        self.unjudged_lines = {
            x.line: x.reason for x in skipped if x.reason in ("no label", "no text")
        }

        self.columns = OwnColumns(["text", "label"], [0], [1])
        self._marks: dict[int, str] = {}
        self._weight = self.layout.columns.weight if self.layout else None
        if self.layout:
            self.columns = review_file.own_columns(self.layout, self.layout.columns.labels)
            self._marks = dict(self.layout.columns.marks)
            self._add_marks(self.layout.columns.outer)
        has_added_rows = self._history.is_added(len(labels) - 1)
        self._has_file_column = bool(self._places) and (not self.layout or has_added_rows)
        if self._has_file_column:
            self.columns.names[:] = review_file.header(self.columns.names, ["file"])
        self._ids = RowIds(self.columns.hashes(), self.columns.texts, self._weight)

    def judged(self, found: Findings) -> Iterator[list[Any]]:
        sets = list(map(_as_tuple, self._labels))
        identities = [origin for _, origin in origins(self._texts, sets, self._history)]
        copies = Counter((origin.text, origin.labels) for origin in identities)
        rows = zip(self._texts, self._cells_in_the_data(), identities, strict=False)
        for number, (text, own, origin) in enumerate(rows):
            change = self._history.changes.get(number)
            cells = self._filled(own, text, self._labels[number], change)
            line = self._places.lines[number] if self._places else number + 1
            if self._places and self._has_file_column:
                cells[-1] = self._places[number].file
            suggested = found.suggested_labels[number]
            probability = f"{found.label_probabilities[number]:.6f}"
            verdict = [
                self._label_cell(suggested),
                probability,
                str(found.suspects[number]).lower(),
            ]
            row_id = self._ids.of(
                cells,
                origin,
                sets[number],
                _as_tuple(suggested),
                copies[origin.text, origin.labels],
                change.round if change else 0,
            )
            yield [*cells, line, *verdict, row_id]

    def unjudged(self) -> Iterator[list[Any]]:
        """Yields the table's rows that lack a label or a text."""
        layout, numbering = self.layout, Numbering(self._history)
        for row in layout.rows() if layout and self.unjudged_lines else ():
            if layout and row.line in self.unjudged_lines:
                cells = self._widened(review_file.own_cells(layout, layout.cells(row)))
                for at in (
                    self.columns.labels if self.unjudged_lines[row.line] == "no label" else ()
                ):
                    cells[at] = ""
                origin = numbering.next(text_hash(layout.text(cells)))
                yield [*cells, row.line, "", "", "false", self._ids.of(cells, origin)]

    def _add_marks(self, outer: str) -> None:
        """Gives a column of marks to each label that only an added file has."""
        labels = {label for own in set(self._labels) for label in own} if self._marks else set()
        for label in sorted(labels - set(self._marks.values())):
            self._marks[len(self.columns.names)] = label
            self.columns.labels.append(len(self.columns.names))
            self.columns.names.append(f"{outer}.{label}" if outer else label)

    def _cells_in_the_data(self) -> Iterator[list[str] | None]:
        """Yields the cells of each row of the data's table, and then None without end."""
        if self.layout and self._places:
            rows = self.layout.rows()
            for line in self._places.lines[: self._history.own_rows]:
                row = next(row for row in rows if row.line == line)
                yield review_file.own_cells(self.layout, self.layout.cells(row))
        yield from itertools.repeat(None)

    def _filled(
        self, own: list[str] | None, text: str, label: Any, change: Change | None
    ) -> list[str]:
        """Returns the row's cells, with its text, its labels and its weight as they are now."""
        names, texts = self.columns.names, self.columns.texts
        others = change.other_cells if change else {}
        cells = self._widened(own) if own else [others.get(name, "") for name in names]
        if own is None or (change and change.text_round):
            parts = change.text_cells if change and len(change.text_cells) == len(texts) else [text]
            for at, part in itertools.zip_longest(texts, parts, fillvalue=""):
                cells[int(at)] = part
        if change and change.weight is not None and self._weight is not None:
            cells[self._weight] = f"{change.weight:g}"
        labels = _as_tuple(label)
        if self._marks:
            is_as_in_the_data = own is not None and not (change and change.label_round)
            for at, name in self._marks.items():
                if not is_as_in_the_data or at >= len(own or ()):
                    cells[at] = str(int(name in labels))
        elif self._read_as([cells[at] for at in self.columns.labels]) != labels or not labels:
            for at in self.columns.labels:
                cells[at] = self._label_cell(label) if at == self.columns.labels[0] else ""
        return cells

    def _widened(self, cells: list[str]) -> list[str]:
        return cells + [""] * (len(self.columns.names) - len(cells))

    def _read_as(self, cells: Sequence[str]) -> Labels:
        """A cell is kept as the data spells it only if it means the same when read by itself."""
        return tuple(label.strip() for cell in cells if cell for label in self._listed(cell))

    def _label_cell(self, label: Any) -> str:
        is_list = isinstance(label, list | tuple)
        return review_file.list_cell(label, self._separator) if is_list else str(label)


def _as_tuple(label: Any) -> Labels:
    return tuple(map(str, label)) if isinstance(label, list | tuple) else (str(label),)
