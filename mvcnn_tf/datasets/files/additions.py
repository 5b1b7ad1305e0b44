"""Adds the labelled rows of further files to a table, such as those that a person has reviewed.

A spreadsheet saves a file in its own way, so only the names of the columns carry over from the
first table. The delimiter, the encoding and the format are found afresh.
"""

import contextlib
import dataclasses
import difflib
import itertools
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.columns import has_usual_name
from mvcnn_runtime.files.formats import open_sheet
from mvcnn_runtime.files.layout import Layout, find_layout
from mvcnn_runtime.files.listing import files_under
from mvcnn_runtime.files.profiles import Profile
from mvcnn_runtime.files.review_columns import SUGGESTED_LABEL, review_column
from mvcnn_runtime.files.sheet import Choices, NotInFile
from mvcnn_runtime.files.text_file import is_unicode
from mvcnn_tf.datasets.files.review import report_skipped, split_labels, tidy_labels
from mvcnn_tf.datasets.files.table import Table, read_table, some
from mvcnn_tf.datasets.split import text_key

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 5000
_TYPED_SEPARATORS = ("|", ";", ",")
_FRACTION = re.compile(r"[.,]0+$")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_LOST_LETTERS = re.compile(r"\?{4}|[^\W\d]\?+[^\W\d]")


def add_file(table: Table, path: Path, choices: Choices, model_labels: Sequence[Any]) -> None:
    """`table` has tidy labels, and was read with `choices`. The file's labels stand over its."""
    added = read_table(path, _choices_for(path, table, choices), guarded=True)
    report_skipped(added)
    known = {label for labels in set(table.labels) for label in labels}
    _tidy(added, table.multi_label, choices.label_separator, known | set(map(str, model_labels)))

    keys = list(map(_key, added.texts))
    own_keys = list(map(_key, table.texts))
    _match_by_line(added, keys, table, own_keys)
    theirs, ours = defaultdict(list), defaultdict(list)
    for row, key in enumerate(keys):
        theirs[key].append(row)
    for row, key in enumerate(own_keys):
        if key in theirs:
            ours[key].append(row)

    changed = 0
    for key, rows in ours.items():
        before = [table.labels[row] for row in rows]
        after = _settled(before, [added.labels[row] for row in theirs[key]])
        for row, old, new in zip(rows, before, after, strict=True):
            changed += set(old) != set(new)
            table.labels[row] = new
    new_rows = [row for row, key in enumerate(keys) if key not in ours]
    _append(table, added, new_rows)
    logger.info("%s: %d rows added, and %d given another label.", path, len(new_rows), changed)
    if lost := [added.places.lines[r] for r in new_rows if _LOST_LETTERS.search(added.texts[r])]:
        logger.warning(
            "%s: %d texts have '?' where letters may have been (lines %s). If so, label the file "
            "again and save it as 'CSV UTF-8' or as a workbook.",
            *(path, len(lost), some(lost)),
        )


def choices_for_data(path: Path, choices: Choices, additions: Sequence[Path]) -> Choices:
    """An encoding that is given for an added file would turn data in Unicode into nonsense."""
    if not (choices.encoding and any(map(_has_old_encoding, additions))) or _has_old_encoding(path):
        return choices
    return dataclasses.replace(choices, encoding=None)


def _has_old_encoding(path: Path) -> bool:
    return not all(map(is_unicode, files_under(path) if path.is_dir() else [path]))


def _choices_for(path: Path, table: Table, choices: Choices) -> Choices:
    encoding = choices.encoding if _has_old_encoding(path) else None
    own = Choices(label_separator=choices.label_separator, encoding=encoding)
    layout = _layout(path, own, table)
    if not (layout.header or layout.sheet.names):
        if table.has_header:
            return own
        return dataclasses.replace(choices, encoding=encoding, delimiter=None, sheet=None)

    if _lacks_texts(layout, table):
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


def _lacks_texts(layout: Layout, table: Table) -> bool:
    """Whether the best guess at its texts is a column of line numbers, ids or dates."""
    at = layout.columns.texts[0]
    name = layout.columns.names[at]
    if name in table.text_columns or has_usual_name(name):
        return False
    column = Profile(at, name, "", list(itertools.islice(layout.rows(), _SAMPLE_ROWS)))
    return column.is_numbers or column.is_index()


def _tidy(added: Table, multi_label: bool, separator: str | None, known: set[str]) -> None:
    """Gives the added labels the spelling of the `known` ones, and names those that are new."""
    path = Path(added.places.files[0])
    split_labels([added], separator, path)
    if multi_label and not separator:
        # The table had lists, or columns of marks, so a person had to choose a separator.
        free = [mark for mark in _TYPED_SEPARATORS if not any(mark in label for label in known)]
        cut = re.compile("|".join(map(re.escape, free)) or "$^").split
        added.labels = [
            tuple(filter(None, (part.strip() for label in labels for part in cut(label))))
            for labels in added.labels
        ]
    several = (row for row, labels in enumerate(added.labels) if len(labels) != 1)
    if not multi_label and (row := next(several, None)) is not None:
        raise InputError(
            f"{path}, line {added.places.lines[row]}: a list of labels, but the data has one "
            "label for each text. Choose one."
        )
    tidy_labels([added], sorted(known))

    # A spreadsheet takes the label 007 for the number 7.
    padded = {label.lstrip("0") or "0": label for label in sorted(known) if label.isdecimal()}
    added.labels = [
        tuple(label if label in known else padded.get(label, label) for label in labels)
        for labels in added.labels
    ]
    first_lines: dict[str, int] = {}
    for line, labels in zip(added.places.lines, added.labels, strict=True):
        for label in set(labels) - known:
            first_lines.setdefault(label, line)
    for label, line in itertools.islice(first_lines.items(), 10):
        near = difflib.get_close_matches(label, known, 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        logger.warning("%s, line %d: %r is a new label.%s", path, line, label, hint)
    if len(first_lines) > 10:
        logger.warning("%s: %d more labels are new.", path, len(first_lines) - 10)


def _key(text: str) -> int:
    """Some spreadsheets take a leading apostrophe away; some editors change accents and quotes."""
    return text_key(unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES).lstrip("'"))


def _match_by_line(added: Table, keys: list[int], table: Table, own_keys: list[int]) -> None:
    """Finds the audited rows whose texts were saved in an encoding that lacks their letters.

    Each of them gets the key of the table's row on the line that it names.
    """
    layout, present = added.layout, set(own_keys)
    assert layout is not None
    at = review_column(layout.columns.names, "line")
    if at is None or review_column(layout.columns.names, SUGGESTED_LABEL) is None:
        return
    strays = {added.places.lines[row]: row for row, key in enumerate(keys) if key not in present}
    if not strays:
        return
    rows_by_line: dict[str, int] = {}
    for row, line in enumerate(table.places.lines):
        rows_by_line.setdefault(str(line), row)
    named = [
        (rows_by_line.get(_FRACTION.sub("", layout.cells(row)[at].strip())), strays[row.line])
        for row in layout.rows()
        if row.line in strays
    ]
    pairs = [(own, theirs) for own, theirs in named if own is not None]
    damaged = {theirs: added.texts[theirs] for _, theirs in pairs}
    for own, theirs in sorted(pairs):
        text, saved = table.texts[own], damaged[theirs]
        if saved.count("?") > text.count("?") and len(saved.split()) == len(text.split()):
            keys[theirs] = own_keys[own]


def _settled(before: list[Any], given: list[Any]) -> list[Any]:
    """The labels of a text's rows, from those that they had and those that the file gives it.

    A person who corrects one of several repeats means all of them.
    """
    had = set(map(frozenset, before))
    corrections = [labels for labels in given if frozenset(labels) not in had] or given
    if len(set(map(frozenset, corrections))) == 1:
        return corrections[:1] * len(before)
    return corrections if len(corrections) == len(before) else before


def _append(table: Table, added: Table, rows: list[int]) -> None:
    for row in rows:
        table.texts.append(added.texts[row])
        table.labels.append(added.labels[row])
        table.places.append(*added.places[row])
        if table.weights:
            table.weights.append(added.weights[row] if added.weights else 1.0)
    if rows:
        table.layout = None
