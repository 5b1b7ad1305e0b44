"""Reads the labels that people type, and tells them from those that a spreadsheet has changed."""

import difflib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits.mangling import TRUTHS, could_become, is_fragile
from mvcnn_runtime.examples.edits.review_sheets import ReviewRow, ReviewSheet
from mvcnn_runtime.examples.edits.row_ids import labels_hash
from mvcnn_runtime.examples.review import tidy_labels
from mvcnn_runtime.examples.table import Table
from mvcnn_runtime.files.label_cells import Labels, marked, split_cells
from mvcnn_runtime.files.sheet import label_cell

logger = logging.getLogger(__name__)

_TYPED_SEPARATORS = ("|", ";", ",")
_PADDED_NUMBER = re.compile(r"0\d+|-?\d+[.,]\d*0")  # which a spreadsheet shortens, never makes
_RETYPED_VERDICT = re.compile(r"[A-Z]{4,}|True|False|0,\d+|0\.\d{1,5}")
_MOST_NEW_LABELS_NAMED = 10


class TypedLabels:
    """The labels in one added file, given those that the data and the model have."""

    def __init__(self, table: Table, separator: str | None, known: set[str]) -> None:
        self._known = known
        self._separator = separator
        self._multi_label = table.multi_label
        self._prefix = f"{table.label_column}."  # of an object's fields, such as `cats.billing`
        # Several columns may also hold the labels' names, and are then not named after them.
        are_marks = any(name.removeprefix(self._prefix) in known for name in table.mark_columns)
        self._marks = table.mark_columns if are_marks else []
        firsts = (change.first_labels for change in table.places.history.changes.values())
        sets = {*table.labels, *firsts, *((label,) for label in known)}
        self._by_hash: dict[str, Labels] = {labels_hash(labels): tuple(labels) for labels in sets}
        self._labels_of_marks: dict[ReviewSheet, list[str]] = {}
        self._spellings: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        self._intact: Counter[str] = Counter()
        self._mangled: Counter[str] = Counter()
        self._new: dict[str, str] = {}
        self._restored: dict[tuple[str, str], str] = {}

    def in_row(self, row: ReviewRow) -> Labels | None:
        """Returns the row's labels as they are spelled there, or None if it has no label."""
        if not any(label_cell(cell) == () or cell.strip() for cell in row.label_cells):
            return None
        if labels := self._marked_labels(row.sheet):
            cells = (TRUTHS.get(cell.strip().casefold(), cell) for cell in row.label_cells)
            return marked(zip(labels, cells, strict=True), row.where)
        return tuple(label for cell in row.label_cells for label in self.in_cell(cell))

    def in_cell(self, cell: str) -> Labels:
        if cell.strip() in self._known:
            return (cell.strip(),)
        value = label_cell(cell)
        items = split_cells({value}, self._separator, Path())[value]
        if self._multi_label and items == (cell,) and re.fullmatch(r"\[.*\]", cell.strip()):
            items = (cell.strip()[1:-1],)
        return self._cut(items)

    def _cut(self, items: Iterable[str]) -> Labels:
        """Where the data has lists or columns of marks, a person had to choose a separator."""
        if self._multi_label and not self._separator:
            for mark in _TYPED_SEPARATORS:
                if not any(mark in label for label in self._known):
                    items = [part for item in items for part in item.split(mark)]
        return tuple(filter(None, map(str.strip, items)))

    def written(self, hashed: str) -> Labels | None:
        """Returns the labels that have this hash, if the data has them."""
        return self._by_hash.get(hashed)

    def note(self, row: ReviewRow, written: Labels | None) -> None:
        """Keeps count of how the file treats the labels that a spreadsheet might change."""
        cell = row.label_cells[0].strip()
        if written is None:
            self._intact[cell] += 1
        elif cell == (spelled := self._spelled(written)):
            self._intact[spelled] += 1
        elif could_become(spelled, cell):
            self._mangled[spelled] += 1

    def edit(self, row: ReviewRow, hashed: str) -> Labels | None:
        """Returns the labels that a person gave the row, or None if it still has the `hashed` ones.

        Every row of the file has been through `note`.
        """
        labels, written = self.in_row(row), self.written(hashed)
        if labels is not None and labels_hash(labels) == hashed:
            return None
        if written is not None and self._is_mangled(row, written):
            return None
        has_marks = bool(self._marked_labels(row.sheet))
        if labels is None:
            if not hashed or not (row.id or row.sheet.is_audit):
                return None
            none = ", or [] if none applies" if self._multi_label else ""
            how = "Type 0 or 1" if has_marks else f"Type a label{none}"
            raise InputError(
                f"{row.where}: its label was deleted. {how}. To leave the row as it is, delete "
                "this line; to drop it, delete it from the data."
            )
        is_exact = has_marks or row.label_cells[0].lstrip().startswith("[")
        resolved = self._resolved(labels, row.where, is_exact)
        return None if labels_hash(resolved) == hashed else resolved

    def check_suggestion(self, row: ReviewRow, hashed: str) -> None:
        """Refuses a correction that was typed over the model's suggestion and nowhere else."""
        cell = row.cell(row.sheet.suggested)
        labels = self.in_cell(cell)
        if not cell or labels_hash(labels) in (hashed, labels_hash(self.in_row(row) or ())):
            return
        written = self.written(hashed)
        if written is not None and could_become(self._spelled(written), cell):
            return
        # The model may have suggested a set of labels that no row has.
        if written is None and hashed and (is_fragile(cell) or "?" in cell):
            return
        assert row.sheet.suggested is not None
        names = row.sheet.names
        raise InputError(
            f"{row.where}: {names[row.sheet.suggested]!r} was changed to {cell!r:.40}, but that "
            f"column is not read. Put the label in {names[row.sheet.labels[0]]!r} too."
        )

    def of_other_file(self, items: Iterable[str], where: str) -> Labels:
        """Takes the labels of a file that is no review file as they stand, but for lost zeros."""
        labels = self._cut(items)
        may_have_lost_zeros = any(x.isdecimal() and x not in self._known for x in labels)
        return self._resolved(labels, where, not may_have_lost_zeros)

    def _resolved(self, labels: Labels, where: str, is_exact: bool) -> Labels:
        """Gives the labels the spelling of the known ones. `is_exact` says that none is mangled."""
        if not self._multi_label and len(labels) != 1:
            raise InputError(
                f"{where}: a list of labels, but the data has one label for each text. Choose one."
            )
        spelled = (self._spelling(x if is_exact else self._source(x, where)) for x in labels)
        resolved = tuple(dict.fromkeys(spelled))
        for label in set(resolved) - self._known:
            self._new.setdefault(label, where)
        return resolved

    def report(self) -> None:
        """Names the labels that were restored, and those that are new, which may be mistyped."""
        for (cell, label), where in self._restored.items():
            logger.warning(
                "%s: %r is read as %r here and in the like rows, since a spreadsheet changes it "
                'so. Where you mean %r, type ["%s"].',
                *(where, cell, label, cell, cell),
            )
        for label, where in list(self._new.items())[:_MOST_NEW_LABELS_NAMED]:
            near = difflib.get_close_matches(label, self._known, 1)
            hint = f" Did you mean {near[0]!r}?" if near else ""
            logger.warning("%s: %r is a new label.%s", where, label, hint)
        if (more := len(self._new) - _MOST_NEW_LABELS_NAMED) > 0:
            logger.warning("%d more labels are new.", more)

    def _is_mangled(self, row: ReviewRow, written: Labels) -> bool:
        spelled, cell = self._spelled(written), row.label_cells[0].strip()
        if (
            any(row.label_cells[1:])
            or self._marked_labels(row.sheet)
            or not could_become(spelled, cell)
        ):
            return False
        if "?" in cell and len(rivals := self._possible_sources(cell)) > 1:
            raise _ambiguous(row.where, cell, rivals)
        if cell not in self._known:
            return True
        # The cell is a label in its own right, as 1.1 is beside 1.10. A spreadsheet would have
        # changed every 1.10, and a person only a few.
        if _PADDED_NUMBER.fullmatch(cell) or self._is_kept(spelled):
            return False
        if self._intact[spelled] or not (self._mangled[spelled] > 1 or _was_retyped(row)):
            raise _ambiguous(row.where, cell, [cell, spelled])
        self._restored.setdefault((cell, spelled), row.where)
        return True

    def _source(self, label: str, where: str) -> str:
        """Returns the known label that a spreadsheet has turned into this one, or else itself."""
        sources = self._possible_sources(label)
        if label in self._known:
            rivals = [x for x in sources if x == label or not self._is_kept(x)]
            sources = [label] if _PADDED_NUMBER.fullmatch(label) else rivals
        if len(sources) > 1:
            raise _ambiguous(where, label, sources)
        return sources[0] if sources else label

    def _possible_sources(self, cell: str) -> list[str]:
        if cell not in self._sources:
            self._sources[cell] = [x for x in sorted(self._known) if could_become(x, cell)]
        return self._sources[cell]

    def _spelling(self, label: str) -> str:
        if label not in self._spellings:
            table = Table(labels=[(label,)])
            tidy_labels([table], sorted({*self._known, *self._spellings.values()}))
            self._spellings[label] = table.labels[0][0]
        return self._spellings[label]

    def _is_kept(self, label: str) -> bool:
        return self._intact[label] >= max(self._mangled[label], 1)

    def _spelled(self, labels: Sequence[str]) -> str:
        return (self._separator or "|").join(labels)

    def _marked_labels(self, sheet: ReviewSheet) -> list[str]:
        """Lists the label of each column of marks, or none if the sheet has the labels' names."""
        if sheet not in self._labels_of_marks:
            names = [self._mark_column(sheet.names[at]) for at in sheet.labels]
            labels = [name.removeprefix(self._prefix) for name in names]
            self._labels_of_marks[sheet] = [] if set(names).isdisjoint(self._marks) else labels
        return self._labels_of_marks[sheet]

    def _mark_column(self, name: str) -> str:
        sources = (own for own in self._marks if could_become(own.casefold(), name.casefold()))
        return name if name in self._marks else next(sources, name)


def _was_retyped(row: ReviewRow) -> bool:
    """Whether a spreadsheet has rewritten the row's `suspect` or its `label_probability`."""
    return any(_RETYPED_VERDICT.fullmatch(row.cell(at)) for at in row.sheet.verdicts)


def _ambiguous(where: str, cell: str, labels: Sequence[str]) -> InputError:
    either = " or ".join(f'["{label}"]' for label in labels[:5])
    saving = ", and save the file as 'CSV UTF-8' or as a workbook" if "?" in cell else ""
    return InputError(
        f"{where}: cannot tell which label {cell!r} is, since a spreadsheet saves several of them "
        f"so. Type {either}, with the brackets{saving}."
    )
