"""Finds the edits in rows that have no id, by the line and the text that they name.

The first review files had no ids, and a person may delete that column. Nothing says what such a
row held when it was written, so it counts as edited where it differs from the data file.
"""

import dataclasses
import difflib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits.editing import Edit, Editor, mended_cells
from mvcnn_runtime.examples.edits.mangling import could_become
from mvcnn_runtime.examples.edits.review_sheets import ReviewRow
from mvcnn_runtime.examples.edits.row_ids import labels_hash, text_hash
from mvcnn_runtime.examples.edits.typed_labels import TypedLabels

_LEAST_LIKENESS_OF_A_MENDED_TEXT = 0.75
_CHARACTERS_COMPARED = 2000
_AGAIN = "Make the change in the data and delete this line, or run the audit again."


def edit_by_line(
    editor: Editor, labels: TypedLabels, sources: Sequence[ReviewRow]
) -> list[ReviewRow]:
    """Edits the data's rows for those of one sheet, and returns the rows that are new to it."""
    sheet = sources[0].sheet
    if not sheet.is_audit and all(labels.in_row(source) is None for source in sources):
        if sheet.id is None:
            raise InputError(f"{sheet.title} has no row with a label.")
        return []
    matching = _Matching(editor, labels, [source for source in sources if source.text])
    matching.match()
    for source, row in matching.pairs:
        labels.note(source, editor.first(row)[1])
    for source, row in matching.pairs:
        first_text, first_labels = editor.first(row)
        edit = Edit(source, text_cells=mended_cells(source, [first_text, *editor.text_cells(row)]))
        # A cell such as `[0, 1, 0]` means something only beside the rest of its column.
        if editor.label_cells(row) != [cell.strip() for cell in source.label_cells]:
            edit.labels = labels.edit(source, labels_hash(first_labels))
        if edit.labels is not None or edit.text_cells:
            editor.change(row, edit)
    textless = {row.line for row in editor.table.skipped if row.reason == "no text"}
    lost = (x for x in sources if not (x.text or x.data_line in textless or x.is_unjudged))
    return [*matching.new, *lost]


class _Matching:
    """Sorts a sheet's rows into `pairs` with a row of the data, and those that are `new`."""

    def __init__(self, editor: Editor, labels: TypedLabels, sources: list[ReviewRow]) -> None:
        self.pairs: list[tuple[ReviewRow, int]] = []
        self.new: list[ReviewRow] = []
        self._editor = editor
        self._labels = labels
        self._sources = sources
        self._claimed: set[int] = set()
        self._by_text: dict[str, list[int]] = {text_hash(source.text): [] for source in sources}
        self._by_line: dict[int | None, list[int]] = {source.data_line: [] for source in sources}
        self._by_place: dict[tuple[int | None, tuple[str, ...]], int] = {}
        self._unlabelled: dict[int | None, str] = {x.line: text for x, text in editor.unlabelled()}
        table, changes = editor.table, editor.history.changes
        for row, text in enumerate(table.texts):
            first = changes[row].first_text if row in changes else text
            file, line = table.places[row]
            if editor.history.is_added(row):
                if file == table.places.files[0]:  # An earlier file gave it its label.
                    self._unlabelled[line] = first
                continue
            self._by_text.get(text_hash(first), []).append(row)
            if line in self._by_line:
                self._by_line[line].append(row)
                self._by_place[line, _file_key(file)] = row
        groups = (*self._by_text.values(), *self._by_line.values())
        editor.read_cells({row for rows in groups for row in rows})

    def match(self) -> None:
        at_home, strays = [], []
        for source in self._sources:
            row = self._on_line(source)
            if row is not None and could_become(self._editor.first(row)[0], source.text):
                at_home.append((source, row))
            elif not self._take_as_unlabelled(source):
                strays.append(source)
        homes = {row for _, row in at_home}
        has_moved = any(not homes.issuperset(self._copies(source)) for source in strays)

        groups: dict[str, list[ReviewRow]] = defaultdict(list)
        for source, row in at_home:
            # In data that has moved, another copy of the text may have come to stand on that line.
            if has_moved and len(self._copies(source)) > 1:
                groups[text_hash(source.text)].append(source)
            else:
                self._pair(source, row)
        unknown = []
        for source in strays:
            if self._claimed.issuperset(self._copies(source)):
                unknown.append(source)
            else:
                groups[text_hash(source.text)].append(source)
        for group in groups.values():
            self._match_copies(group)
        for source in unknown:
            # An audit that has lost its verdicts still names the data's lines, unlike `suggest`.
            if source.sheet.is_audit or 2 * len(at_home) > len(self._sources):
                self._match_changed_text(source, has_moved)
            else:
                self.new.append(source)

    def _take_as_unlabelled(self, source: ReviewRow) -> bool:
        """Takes the row as new if it had no label, or no text, when it was written."""
        sheet = source.sheet
        text = self._unlabelled.get(source.data_line)
        if text is not None and could_become(text, source.text):
            cells = list(source.cells)
            if len(sheet.texts) == 1:
                cells[sheet.texts[0]] = text
            self.new.append(dataclasses.replace(source, cells=cells))
            return True
        if source.is_unjudged:
            self.new.append(source)
        return source.is_unjudged or self._labels.in_row(source) is None

    def _match_copies(self, sources: list[ReviewRow]) -> None:
        """Matches the sheet's rows of one text, when their lines do not say which is which."""
        rows = self._free(sources[0])
        saved = {x.line: labels_hash(self._labels.in_row(x) or ()) for x in sources}
        own = {row: labels_hash(self._editor.first(row)[1]) for row in rows}
        is_untouched = sorted(saved.values()) == sorted(own.values())
        left = []
        likeliest = (
            [rows] * len(sources) if is_untouched else self._editor.most_alike(sources, rows)
        )
        for source, best in zip(sources, likeliest, strict=True):
            if len(best) == 1 and (best[0] not in self._claimed or len(rows) == 1):
                self._pair(source, best[0])
            else:
                left.append(source)

        rows = self._free(sources[0])
        by_labels = defaultdict(list)
        for row in reversed(rows):
            by_labels[own[row]].append(row)
        # Copies with one label can stand for each other, and so can all if the sheet has them all.
        if left and len(left) != len(rows) and (len(left) > len(rows) or len(by_labels) > 1):
            raise InputError(
                f"{left[0].where}: its text is in several rows of the data, and its 'line' does "
                f"not say which this is. {_AGAIN}"
            )
        changed = []
        for source in left:
            if alike := by_labels.get(saved[source.line]):
                self._pair(source, alike.pop())
            else:
                changed.append(source)
        for source, row in zip(changed, self._free(sources[0]), strict=False):
            self._pair(source, row)

    def _match_changed_text(self, source: ReviewRow, has_moved: bool) -> None:
        row = None if has_moved else self._on_line(source)
        if row in self._claimed:
            self.new.append(source)  # It was copied from that row, and typed over.
        elif row is not None and _is_mended(self._editor.first(row)[0], source.text):
            self._pair(source, row)
        else:
            raise InputError(
                f"{source.where}: cannot tell which row of the data {source.text!r:.60} is, since "
                f"the text is not there. {_AGAIN} To add it as a new row, clear its 'line'."
            )

    def _on_line(self, source: ReviewRow) -> int | None:
        rows = self._by_line[source.data_line]
        if len(rows) > 1:  # The data is a folder.
            return self._by_place.get((source.data_line, _file_key(source.cell(source.sheet.file))))
        return rows[0] if rows else None

    def _copies(self, source: ReviewRow) -> list[int]:
        return self._by_text[text_hash(source.text)]

    def _free(self, source: ReviewRow) -> list[int]:
        return [row for row in self._copies(source) if row not in self._claimed]

    def _pair(self, source: ReviewRow, row: int) -> None:
        self.pairs.append((source, row))
        self._claimed.add(row)


def _is_mended(written: str, saved: str) -> bool:
    old, new = (text.casefold()[:_CHARACTERS_COMPARED] for text in (written, saved))
    likeness = difflib.SequenceMatcher(None, old, new, autojunk=False).ratio()
    return likeness >= _LEAST_LIKENESS_OF_A_MENDED_TEXT


def _file_key(file: str) -> tuple[str, ...]:
    """The folder of the data may have been moved, or been named by another path."""
    return PurePath(file.replace("\\", "/")).parts[-2:]
