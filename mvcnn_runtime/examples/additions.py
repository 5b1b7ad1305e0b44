"""Adds further files to a table: the edits in a review file, or the labelled rows of any other.

A spreadsheet saves a file in its own way, so only the names of the columns carry over from the
first table. The delimiter, the encoding and the format are found afresh.
"""

import contextlib
import dataclasses
import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.edits.by_id import RowsById, add_inserted_rows
from mvcnn_runtime.examples.edits.by_line import edit_by_line
from mvcnn_runtime.examples.edits.editing import Editor
from mvcnn_runtime.examples.edits.mangling import plain_text
from mvcnn_runtime.examples.edits.review_sheets import ReviewSheet, holds_texts, review_sheets
from mvcnn_runtime.examples.edits.typed_labels import TypedLabels
from mvcnn_runtime.examples.review import report_skipped, split_labels
from mvcnn_runtime.examples.table import Table, read_table, some
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.layout import Layout, find_layout
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.sheet import Choices, NotInFile
from mvcnn_runtime.files.text_file import is_unicode
from mvcnn_runtime.wording import text_key

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 5000
_LOST_LETTERS = re.compile(r"\?{4}|[^\W\d]\?+[^\W\d]")


def add_file(table: Table, path: Path, choices: Choices, model_labels: Sequence[Any]) -> None:
    """Changes `table`, which has tidy labels and was read with `choices`, as the file says."""
    history = table.places.history
    if history.own_rows is None:
        history.own_rows = len(table.labels)
        history.layout = table.layout
    if not _has_old_encoding(path):
        choices = dataclasses.replace(choices, encoding=None)
    known = {label for labels in set(table.labels) for label in labels}
    known |= {label for change in history.changes.values() for label in change.first_labels}
    known |= set(map(str, model_labels))
    editor = Editor(table, path)
    labels = TypedLabels(table, choices.label_separator, known)
    if sheets := review_sheets(path, choices, table, known):
        _add_edits(editor, labels, sheets)
    else:
        _add_labelled_rows(editor, labels, path, choices)
    labels.report()
    editor.finish()
    _warn_of_lost_letters(editor, path)


def choices_for_data(path: Path, choices: Choices, additions: Sequence[Path]) -> Choices:
    """An encoding that is given for an added file would turn data in Unicode into nonsense."""
    if not (choices.encoding and any(map(_has_old_encoding, additions))) or _has_old_encoding(path):
        return choices
    return dataclasses.replace(choices, encoding=None)


def _has_old_encoding(path: Path) -> bool:
    return not all(map(is_unicode, files_under(path) if path.is_dir() else [path]))


def _add_edits(editor: Editor, labels: TypedLabels, sheets: list[ReviewSheet]) -> None:
    by_id = RowsById(editor, labels)
    new_rows = []
    for sheet in sheets:
        without_id = []
        for row in sheet.rows():
            if row.id:
                by_id.take(row, row.id)
            elif row.data_line is None and sheet.line is not None:
                new_rows.append(row)
            else:
                without_id.append(row)
        if without_id:
            new_rows += edit_by_line(editor, labels, without_id)
    if count := by_id.count_unseen_edits():
        logger.warning(
            "%s: %d rows show the edits of earlier files, which it does not repeat. Add those "
            "files too, if you have not.",
            *(sheets[0].title, count),
        )
    copies = by_id.edit()
    add_inserted_rows(editor, labels, sorted([*new_rows, *copies], key=lambda row: row.line))


def _add_labelled_rows(editor: Editor, labels: TypedLabels, path: Path, choices: Choices) -> None:
    """Gives each text that the table has the file's label, and appends the others."""
    table = editor.table
    added = read_table(path, _choices_for(path, table, choices), guarded=True)
    report_skipped(added)
    split_labels([added], choices.label_separator, path)
    tidy: dict[Any, tuple[str, ...]] = {}
    for line, own in zip(added.places.lines, added.labels, strict=True):
        if own not in tidy:
            tidy[own] = labels.of_other_file(own, f"{path}, line {line}")

    keys = list(map(_key, added.texts))
    given = defaultdict(list)
    for key, own in zip(keys, added.labels, strict=True):
        given[key].append(tidy[own])
    ours = defaultdict(list)
    for row, key in enumerate(map(_key, table.texts)):
        if key in given:
            ours[key].append(row)
    settled: dict[int, Any] = {}
    for key, rows in ours.items():
        after = _settled([table.labels[row] for row in rows], given[key])
        settled.update(zip(rows, after, strict=True))
    for row in sorted(settled):
        editor.relabel(row, settled[row])
    for row, (key, text) in enumerate(zip(keys, added.texts, strict=True)):
        if key not in ours:
            weight = added.weights[row] if added.weights else None
            editor.append(text, tidy[added.labels[row]], added.places[row], weight)


def _choices_for(path: Path, table: Table, choices: Choices) -> Choices:
    own = Choices(label_separator=choices.label_separator, encoding=choices.encoding)
    own = dataclasses.replace(
        own, group_column=choices.group_column, time_column=choices.time_column
    )
    layout = _layout(path, own, table)
    if not (layout.header or layout.sheet.names):
        if table.has_header:
            return own
        return dataclasses.replace(choices, delimiter=None, sheet=None)

    at = layout.columns.texts[0]
    sample = list(itertools.islice(layout.rows(), _SAMPLE_ROWS))
    is_named = layout.columns.names[at] in table.text_columns
    if not (is_named or holds_texts(layout.columns.names, at, sample)):
        raise InputError(f"{path} has no column of texts. Put it back, and name it 'text'.")
    names = {name.casefold() for name in layout.columns.names}
    labels = table.mark_columns or [table.label_column]
    # A pool of texts may have lacked the table's own columns, and has then been given `label`.
    has_labels = table.has_header and names >= set(map(str.casefold, labels))
    has_weights = str(choices.weight_column).casefold() in names
    return dataclasses.replace(
        own,
        text_column=[column + 1 for column in layout.columns.texts],
        label_column=labels if has_labels else None,
        weight_column=choices.weight_column if has_weights else None,
        header=True,
    )


def _layout(path: Path, choices: Choices, table: Table) -> Layout:
    """With the table's text columns, if the file has them."""
    sheet = open_sheet(path, choices)
    sample = list(itertools.islice((row for row in sheet.rows() if row.width), _SAMPLE_ROWS))
    numbered = [f"text_{number}" for number in range(1, len(table.text_columns) + 1)]
    with contextlib.suppress(NotInFile):
        wanted = Choices(text_column=table.text_columns if table.has_header else numbered)
        return find_layout(sheet, sample, wanted, labelled=False)
    return find_layout(sheet, sample, Choices(), labelled=False)


def _key(text: str) -> int:
    return text_key(plain_text(text))


def _settled(before: list[Any], given: list[Any]) -> list[Any]:
    """The labels of a text's rows, from those that they had and those that the file gives it.

    A person who corrects one of several repeats means all of them.
    """
    had = set(map(frozenset, before))
    corrections = [labels for labels in given if frozenset(labels) not in had] or given
    if len(set(map(frozenset, corrections))) == 1:
        return corrections[:1] * len(before)
    return corrections if len(corrections) == len(before) else before


def _warn_of_lost_letters(editor: Editor, path: Path) -> None:
    table = editor.table
    rows = range(editor.size_before, len(table.labels))
    if lost := [table.places.lines[row] for row in rows if _LOST_LETTERS.search(table.texts[row])]:
        logger.warning(
            "%s: %d texts have '?' where letters may have been (lines %s). If so, label the file "
            "again and save it as 'CSV UTF-8' or as a workbook.",
            *(path, len(lost), some(lost)),
        )
