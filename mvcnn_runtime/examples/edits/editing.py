"""Makes the edits of one added file in a table, and records them in the table's history."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits.mangling import could_become, letter_counts, shows_loss
from mvcnn_runtime.examples.edits.review_sheets import ReviewRow
from mvcnn_runtime.examples.edits.row_ids import Numbering, origins, text_hash
from mvcnn_runtime.examples.places import Change, Origin, Place
from mvcnn_runtime.examples.table import Skipped, Table
from mvcnn_runtime.files.label_cells import Labels
from mvcnn_runtime.spool import TextSpool

logger = logging.getLogger(__name__)


@dataclass
class Edit:
    """What a person changed in a row. None stands for what they left as it was.

    `round` is one more than the rounds of edits that the row showed when they saw it.
    """

    source: ReviewRow
    labels: Labels | None = None
    text_cells: list[str] | None = None
    weight: float | None = None
    round: int = 1

    @property
    def text(self) -> str | None:
        return " ".join(filter(None, self.text_cells)) if self.text_cells else None


@dataclass
class Rows:
    """The rows of a table that had one text at first, by their origins."""

    own: dict[Origin, int] = field(default_factory=dict)
    added: dict[Origin, int] = field(default_factory=dict)
    unlabelled: dict[Origin, tuple[Skipped, str]] = field(default_factory=dict)


class Editor:
    """Changes a table for one added file. The changes are complete after `finish`."""

    def __init__(self, table: Table, path: Path) -> None:
        self.table = table
        self.history = table.places.history
        self._path = path
        self.size_before = len(table.labels)
        self._edits: dict[int, Edit] = {}
        self._texts: dict[int, str] = {}
        self._relabelled: set[int] = set()
        self._now_labelled: set[Skipped] = set()
        self._cells: dict[int, list[str]] = {}
        self._fetched: dict[int, str] = {}

    def find(self, hashes: Collection[str]) -> dict[str, Rows]:
        """Finds the rows whose first texts have these hashes, in one pass."""
        found: dict[str, Rows] = defaultdict(Rows)
        if not hashes:
            return found
        numbering = Numbering(self.history)
        for row, origin in origins(self.table.texts, self.table.labels, self.history, hashes):
            self._text(row)  # The table's texts are quick to read only in order.
            rows = found[origin.text]
            (rows.added if self.history.is_added(row) else rows.own)[origin] = row
        for skipped, text in self.unlabelled():
            if (hashed := text_hash(text)) in hashes:
                found[hashed].unlabelled[numbering.next(hashed)] = (skipped, text)
        return found

    def unlabelled(self) -> Iterable[tuple[Skipped, str]]:
        rows = (row for row in self.table.skipped if row in self.table.without_label)
        return zip(rows, self.table.unlabelled, strict=True)

    def first(self, row: int) -> tuple[str, Labels]:
        """Returns the text and the labels that the row had before any edit."""
        if change := self.history.changes.get(row):
            return change.first_text, change.first_labels
        return self._text(row), tuple(self.table.labels[row])

    def read_cells(self, rows: Iterable[int]) -> None:
        """Fetches all the cells of these rows from the data file, in one pass."""
        layout, lines = self.history.layout, self.table.places.lines
        wanted = {}
        for row in sorted(rows):
            self._text(row)
            wanted[lines[row]] = row
        for own in layout.rows() if layout and wanted else ():
            if layout and own.line in wanted:
                self._cells[wanted[own.line]] = layout.cells(own)

    def text_cells(self, row: int) -> list[str]:
        """Returns the cells of the row's text as they are now, and as they were at first."""
        cells = [self._text(row), self.first(row)[0]]
        if change := self.history.changes.get(row):
            cells += change.text_cells
        if self.history.layout and row in self._cells:
            cells += [self._cells[row][at].strip() for at in self.history.layout.columns.texts]
        return cells

    def label_cells(self, row: int) -> list[str]:
        """Returns the row's cells of labels in the data file, if `read_cells` has fetched them."""
        layout = self.history.layout
        if layout is None or row not in self._cells:
            return []
        return [self._cells[row][at].strip() for at in layout.columns.labels]

    def most_alike(self, sources: Sequence[ReviewRow], rows: list[int]) -> list[list[int]]:
        """For each row of one sheet, lists those of `rows` whose other cells agree best with it."""
        layout = self.history.layout
        if layout is None or len(rows) < 2:
            return [rows] * len(sources)
        names, in_sheet = layout.columns.names, sources[0].other_cells()
        shared = [at for at, name in enumerate(names) if name in in_sheet]
        by_cells: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for row in rows:
            by_cells[tuple(self._cells[row][at].strip() for at in shared)].append(row)
        found = []
        for cells in map(ReviewRow.other_cells, sources):
            saved = tuple(cells[names[at]].strip() for at in shared)
            if saved in by_cells:
                found.append(by_cells[saved])
                continue
            scores = {own: sum(map(_agreement, own, saved)) for own in by_cells}
            best = max(scores.values())
            found.append(
                sorted(row for own in scores if scores[own] == best for row in by_cells[own])
            )
        return found

    def change(self, row: int, edit: Edit) -> None:
        """An edit that was made with an earlier one in view stands, whichever file comes last."""
        _check_agreement(self._edits.setdefault(row, edit), edit)
        change = self._change(row)
        if edit.labels is not None:
            if edit.round >= change.label_round:
                self.relabel(row, edit.labels)
                change.label_round = edit.round
            elif set(edit.labels) != set(self.table.labels[row]):
                logger.info("%s: a later round's label stands over this one.", edit.source.where)
        if edit.text_cells and edit.round >= change.text_round:
            if (text := edit.text) and text != self._text(row):
                self._texts[row] = text
            change.text_cells = edit.text_cells
            change.text_round = edit.round
        if edit.weight is not None and self.table.weights and edit.round >= change.weight_round:
            self.table.weights[row] = edit.weight
            change.weight = edit.weight
            change.weight_round = edit.round

    def relabel(self, row: int, labels: Labels) -> None:
        if set(labels) != set(self.table.labels[row]):
            change = self._change(row)
            change.label_round = max(change.label_round, 1)
            self.table.labels[row] = labels
            self._relabelled.add(row)

    def add_labelled(self, origin: Origin, edit: Edit, rows: Rows) -> None:
        """Adds a row that had no label, unless an earlier file has. `edit` has its whole text."""
        assert edit.labels is not None and edit.text and edit.text_cells
        place = Place(str(self._path), edit.source.line)
        if origin in rows.unlabelled:
            skipped, _ = rows.unlabelled[origin]
            self._now_labelled.add(skipped)
            place = Place(skipped.file, skipped.line)
        row = len(self.table.labels)
        rows.added[origin] = row
        self.append(edit.text, edit.labels, place, edit.weight)
        self._edits[row] = edit
        is_mended = text_hash(edit.text) != (edit.source.id or origin).text
        self.history.changes[row] = Change(
            edit.text,
            edit.labels,
            origin,
            label_round=edit.round,
            text_round=edit.round if is_mended else 0,
            text_cells=edit.text_cells,
            other_cells=edit.source.other_cells(),
            weight=edit.weight,
        )

    def append(self, text: str, labels: Labels, place: Place, weight: float | None) -> None:
        table = self.table
        table.texts.append(text)
        table.labels.append(labels)
        table.places.append(*place)
        if table.weights:
            table.weights.append(1.0 if weight is None else weight)
        table.layout = None

    def finish(self) -> None:
        table = self.table
        if self._texts:
            table.texts = TextSpool(self._texts.get(*row) for row in enumerate(table.texts))
        if done := self._now_labelled:
            table.unlabelled = TextSpool(text for row, text in self.unlabelled() if row not in done)
            table.skipped = [row for row in table.skipped if row not in done]
            table.without_label -= done
        logger.info(
            "%s: %d rows added, %d given another label, and %d given another text.",
            *(
                self._path,
                len(table.labels) - self.size_before,
                len(self._relabelled),
                len(self._texts),
            ),
        )

    def _text(self, row: int) -> str:
        if row not in self._fetched:
            self._fetched[row] = self.table.texts[row]
        return self._fetched[row]

    def _change(self, row: int) -> Change:
        return self.history.changes.setdefault(row, Change(*self.first(row)))


def mended_cells(source: ReviewRow, originals: Sequence[str]) -> list[str] | None:
    """Returns the row's cells of text if a person changed one, with the others as they were.

    `originals` are the cells, and the whole texts, that may have been written there.
    """
    if not source.sheet.texts or any(could_become(text, source.text) for text in originals):
        return None
    saved = source.text_cells
    restored = [
        cell if cell in originals else next((x for x in originals if could_become(x, cell)), cell)
        for cell in saved
    ]
    text = " ".join(filter(None, restored))
    if any(could_become(original, text) for original in originals):
        return None
    if not text:
        raise InputError(
            f"{source.where}: its text was deleted. Put it back. To leave the row as it is, delete "
            "this line; to drop it, delete it from the data."
        )
    if originals and shows_loss(letter_counts(originals[0]), text):
        raise lost_letters(source)
    return restored


def lost_letters(source: ReviewRow) -> InputError:
    return InputError(
        f"{source.where}: {source.text!r:.60} has lost letters, which were saved as '?'. Type them "
        "again or delete the line, and save the file as 'CSV UTF-8' or as a workbook."
    )


def weight_in(source: ReviewRow) -> float | None:
    if not (cell := source.cell(source.sheet.weight)):
        return None
    try:
        weight = float(cell.replace(",", "."))
    except ValueError:
        weight = -1
    if not 0 <= weight < float("inf"):
        raise InputError(f"{source.where}: the weight {cell!r:.40} must be a number, 0 or more.")
    return weight


def _agreement(written: str, saved: str) -> int:
    return 2 if written == saved else could_become(written, saved)


def _check_agreement(first: Edit, second: Edit) -> None:
    both_labelled = first.labels is not None and second.labels is not None
    labels_differ = both_labelled and set(first.labels or ()) != set(second.labels or ())
    if labels_differ or (first.text and second.text and first.text != second.text):
        raise InputError(
            f"{second.source.where}: this is the same row as {first.source.where}, and the two "
            "were changed in different ways. Delete one of them."
        )
