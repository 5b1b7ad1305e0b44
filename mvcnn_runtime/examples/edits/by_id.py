"""Finds the edits in the rows that have an id, and the rows of the data that they are for."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits import mangling
from mvcnn_runtime.examples.edits.editing import (
    Edit,
    Editor,
    Rows,
    lost_letters,
    mended_cells,
    weight_in,
)
from mvcnn_runtime.examples.edits.review_sheets import ReviewRow, ReviewSheet
from mvcnn_runtime.examples.edits.row_ids import RowId, labels_hash, text_hash, weight_hash
from mvcnn_runtime.examples.edits.typed_labels import TypedLabels
from mvcnn_runtime.examples.places import Origin
from mvcnn_runtime.files.review_columns import ROW_ID

logger = logging.getLogger(__name__)

_NO_TEXT = text_hash("")


class RowsById:
    """Is shown every row that has an id, keeps those that differ from it, and then edits."""

    def __init__(self, editor: Editor, labels: TypedLabels) -> None:
        self._editor = editor
        self._labels = labels
        self._differing: list[tuple[ReviewRow, RowId]] = []
        self._revised: list[RowId] = []
        self._with_own_text: set[tuple[ReviewSheet, Origin]] = set()
        self._chosen: dict[Origin, int] = {}

    def take(self, row: ReviewRow, written: RowId) -> None:
        if written.text == _NO_TEXT and not row.text:
            return
        if written.round:
            self._revised.append(written)
        labels = self._labels.in_row(row)
        self._labels.note(row, self._labels.written(written.labels))
        self._labels.check_suggestion(row, written.suggested)
        if has_own_text := _has_own_text(row, written):
            self._with_own_text.add((row.sheet, written.origin))
        has_own_labels = written.labels == ("" if labels is None else labels_hash(labels))
        is_cleared = labels is None and not row.text and row.sheet.texts
        is_untouched = has_own_text and has_own_labels and not _is_reweighted(row, written)
        if not (is_untouched or is_cleared):
            self._differing.append((row, written))

    def edit(self) -> list[ReviewRow]:
        """Returns the rows that are new, but carry the id of the row they were copied from."""
        editor = self._editor
        found = editor.find({written.origin.text for _, written in self._differing})
        has_parts = len(editor.table.text_columns) > 1
        editor.read_cells(
            row
            for rows in found.values()
            if has_parts or len(rows.own) > 1
            for row in rows.own.values()
        )
        mends = []
        for row, written in self._differing:
            mends.append(self._mend(row, written, found[written.origin.text]))
            if mends[-1] is None:
                self._with_own_text.add((row.sheet, written.origin))
        mended = [pair for pair, cells in zip(self._differing, mends, strict=True) if cells]
        _check_rows_are_whole(
            [(row, x) for row, x in mended if (row.sheet, x.origin) not in self._with_own_text]
        )

        copies = []
        for (row, written), cells in zip(self._differing, mends, strict=True):
            if cells and (row.sheet, written.origin) in self._with_own_text:
                copies.append(row)
                continue
            weight = weight_in(row) if _is_reweighted(row, written) else None
            labels = self._labels.edit(row, written.labels)
            if labels is not None or cells or weight is not None:
                edit = Edit(row, labels, cells, weight, written.round + 1)
                make = self._edit_own if written.origin.labels else self._edit_added
                make(edit, written, found[written.origin.text])
        return copies

    def count_unseen_edits(self) -> int:
        """Counts the rows that showed earlier edits which the table has not been given."""
        found = self._editor.find({written.origin.text for written in self._revised})
        changes, count = self._editor.history.changes, 0
        for written in self._revised:
            rows = found[written.origin.text]
            own = (changes.get(row) for row in (*rows.own.values(), *rows.added.values()))
            count += not any(change and change.round for change in own)
        return count

    def _mend(self, row: ReviewRow, written: RowId, rows: Rows) -> list[str] | None:
        """Returns the row's cells of text, if a person has changed them."""
        if _has_own_text(row, written):
            return None
        originals = self._originals(written, rows)
        if text_hash(" ".join(_as_written(row, written, originals))) == written.text:
            return None
        if not (written.labels or any(map(str.strip, row.label_cells))):
            return None  # Nobody has labelled it, so its text does not matter.
        cells = mended_cells(row, originals)
        if cells and mangling.shows_loss(written.letter_counts, row.text):
            raise lost_letters(row)
        return cells

    def _originals(self, written: RowId, rows: Rows) -> list[str]:
        """Lists the texts, and the cells of text, that the row may have been written with."""
        if written.origin in rows.unlabelled:
            return [rows.unlabelled[written.origin][1], *written.fragile]
        own = rows.own.values() if written.origin.labels else ()
        added = [row for origin, row in rows.added.items() if origin == written.origin]
        cells = (cell for row in (*own, *added) for cell in self._editor.text_cells(row))
        texts = list(dict.fromkeys([*written.fragile, *cells]))
        if written.text != written.origin.text:  # Typing the first text again is an edit too.
            return [text for text in texts if text_hash(text) != written.origin.text]
        return texts

    def _edit_own(self, edit: Edit, written: RowId, rows: Rows) -> None:
        """Edits a row that the data had, with a label, when the file was written."""
        where, table = edit.source.where, self._editor.table
        if (row := self._own_row(edit.source, written, rows)) is not None:
            self._editor.change(row, edit)
        elif edit.labels is None and not rows.own:
            logger.warning("%s: not used, since the data no longer has its row.", where)
        elif not rows.own:
            raise InputError(
                f"{where}: its label was changed, but the data no longer has its text. Make the "
                f"change in the data, and delete this line. To add it as a new row, clear its "
                f"'line' and {ROW_ID!r}."
            )
        elif edit.text or any(
            set(table.labels[row]) != set(edit.labels or ()) for row in rows.own.values()
        ):
            raise InputError(
                f"{where}: its text is in several rows of the data, and those have changed since "
                "the audit. Make the change in the data, and delete this line."
            )

    def _own_row(self, source: ReviewRow, written: RowId, rows: Rows) -> int | None:
        """Tells the copies of a text apart by their labels, their other cells and their order."""
        if written.origin in self._chosen:
            return self._chosen[written.origin]
        everyone = list(rows.own.values())
        alike = [row for origin, row in rows.own.items() if origin.labels == written.origin.labels]
        # Where some have gone or were relabelled, their order no longer says which is which.
        has_order = len(alike) >= written.copies
        (best,) = self._editor.most_alike([source], alike if has_order else everyone)
        if not has_order and (len(best) != 1 or len(everyone) == 1 < written.copies):
            return None
        taken = set(self._chosen.values()) if len(best) > 1 else set()
        free = [row for row in best if row not in taken] or best
        in_order = rows.own.get(written.origin, -1)
        return self._chosen.setdefault(written.origin, in_order if in_order in free else free[0])

    def _edit_added(self, edit: Edit, written: RowId, rows: Rows) -> None:
        """Edits a row that had no label or no text, or that came from another added file."""
        source = edit.source
        if written.origin in rows.added:
            self._editor.change(rows.added[written.origin], edit)
            return
        labels = self._labels.edit(source, "") if edit.labels is None else edit.labels
        if labels is None:
            return
        originals = self._originals(written, rows)
        cells = edit.text_cells or _as_written(source, written, originals)
        if not any(cells):
            raise InputError(f"{source.sheet.title} has no column of texts. Put it back.")
        whole = dataclasses.replace(edit, labels=labels, text_cells=cells, weight=weight_in(source))
        add_new_row(self._editor, written.origin, whole, rows, not source.sheet.is_audit)


def add_inserted_rows(editor: Editor, labels: TypedLabels, sources: Iterable[ReviewRow]) -> None:
    """Adds the rows that a person has put into a review file."""
    edits = []
    for source in sources:
        if (own := labels.edit(source, "")) is None:
            continue
        if not source.text:
            raise InputError(
                f"{source.where}: a label without a text. Type one, or delete the line."
            )
        edits.append(Edit(source, own, source.text_cells, weight_in(source)))
    found = editor.find({text_hash(edit.source.text) for edit in edits})
    counts: Counter[tuple[ReviewSheet, str]] = Counter()
    for edit in edits:
        hashed = text_hash(edit.source.text)
        origin = Origin(hashed, "", counts[edit.source.sheet, hashed])
        counts[edit.source.sheet, hashed] += 1
        if origin in found[hashed].added:
            editor.change(found[hashed].added[origin], edit)
        else:
            add_new_row(editor, origin, edit, found[hashed], not edit.source.sheet.is_audit)


def add_new_row(editor: Editor, origin: Origin, edit: Edit, rows: Rows, is_pool: bool) -> None:
    """Adds a newly labelled row, unless the data has gained it since.

    `is_pool` says that its text was new to the data when the file was written.
    """
    twins = [] if origin in rows.unlabelled or origin.text == _NO_TEXT else [*rows.own.values()]
    if is_pool and len(twins) == 1:
        editor.change(twins[0], edit)
    elif edit.round > 1 or all(
        set(editor.first(row)[1]) != set(edit.labels or ()) for row in twins
    ):
        editor.add_labelled(origin, edit, rows)


def _has_own_text(row: ReviewRow, written: RowId) -> bool:
    return not row.sheet.texts or text_hash(row.text) == written.text


def _is_reweighted(row: ReviewRow, written: RowId) -> bool:
    return weight_hash(row.cell(row.sheet.weight)) not in ("", written.weight) and bool(
        written.weight
    )


def _as_written(row: ReviewRow, written: RowId, originals: list[str]) -> list[str]:
    """Undoes what a spreadsheet did to the cells of a text that nobody has changed."""
    if row.sheet.texts and text_hash(row.text) == written.text:
        return row.text_cells
    whole = [text for text in originals if text_hash(text) == written.text]
    if whole and (not row.sheet.texts or mangling.could_become(whole[0], row.text)):
        return whole[:1]
    return [
        next(
            (x for x in written.fragile if mangling.could_become(x, cell)), mangling.redecoded(cell)
        )
        for cell in row.text_cells
    ]


def _check_rows_are_whole(mended: list[tuple[ReviewRow, RowId]]) -> None:
    """Sorting only some columns gives each text the id of another, and looks like many edits."""
    by_text = defaultdict(list)
    for row, written in mended:
        by_text[written.text].append(row)
    for row, _ in mended:
        if owners := by_text.get(text_hash(row.text)):
            raise InputError(
                f"{row.where}: its text belongs with the {ROW_ID!r} on line {owners[0].line}, as "
                "happens when only some columns are sorted. Undo that, and sort all the columns."
            )
