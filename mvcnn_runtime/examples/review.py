"""Tidies the labels that were read, and reports what a user should know before training."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.table import Skipped, Table, some
from mvcnn_runtime.files.label_cells import name_positions, split_cells
from mvcnn_runtime.wording import text_key

logger = logging.getLogger(__name__)

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_FULL_WIDTH = re.compile("[\uff01-\uffee]+")


@dataclass(frozen=True)
class Reading:
    """How a file was read.

    Attributes:
        text_columns: By name, or where `header` is false by position from 1.
        label_column: The same. Columns of marks are joined by ` + `, or go by their object's name.
        skipped_lines: The lines of the rows that gave no example.
        skipped: The same rows, each with its file and the reason.
        header: Whether the columns had names.
        multi_label: Whether a text has a list of labels.
        repeated_texts: How many rows repeat an earlier one's text.
        conflicting_texts: How many texts occur with different labels.
        mark_columns: The label columns, if there are several, as where each marks one label.
    """

    text_columns: list[str]
    label_column: str
    skipped_lines: list[int]
    skipped: list[Skipped] = field(default_factory=list)
    header: bool = True
    multi_label: bool = False
    repeated_texts: int = 0
    conflicting_texts: int = 0
    mark_columns: list[str] = field(default_factory=list)


def split_labels(tables: Collection[Table], separator: str | None, path: Path) -> None:
    """Makes each cell a tuple of labels. What a list means is decided once, for all the splits."""
    cells = {cell for table in tables for cell in table.labels}
    lists = name_positions(split_cells(cells, separator, path), path)
    labels = {cell: tuple(filter(None, map(str.strip, items))) for cell, items in lists.items()}
    for table in tables:
        table.labels = [labels[cell] for cell in table.labels]
        table.multi_label |= any(len(row) != 1 for row in set(table.labels))


def settle_empty_lists(tables: Collection[Table], path: Path, are_unlabelled: bool) -> None:
    """Where no text has two labels, `[]` may well be a row that nobody has labelled yet.

    This is for cells that were lists, after `split_labels`.
    """
    if any(len(labels) > 1 for table in tables for labels in set(table.labels)):
        return
    for table in (table for table in tables if () in table.labels):
        if not are_unlabelled:
            file, line = table.places[table.labels.index(())]
            raise InputError(
                f"{file}, line {line}: its list of labels is empty, and no row has more than one. "
                "Pass --unlabelled if such rows are not labelled yet, or --label-separator ',' if "
                "a text can have any number of labels."
            )
        table.unlabel(())
        table.multi_label = False
        if not table.labels:
            raise InputError(f"{path} has no row with a label in column {table.label_column!r}.")


def tidy_labels(tables: Collection[Table], known: Sequence[Any] = ()) -> None:
    """Gives labels that differ only in form one spelling: the `known` one, or the commonest."""
    counts = Counter(label for table in tables for labels in table.labels for label in labels)
    tidy = {label: _tidied(label) for label, _ in counts.most_common()}
    exact = {str(label) for label in known}
    spelling = {_folded(str(label)): str(label) for label in known}
    final = {
        label: label if label in exact else spelling.setdefault(_folded(plain), plain)
        for label, plain in tidy.items()
    }
    recased = {(tidy[old], new) for old, new in final.items() if tidy[old] != _tidied(new)}
    if recased:
        merged = some(sorted(f"{old!r} into {new!r}" for old, new in recased))
        logger.warning("Merged labels that differ only in case or width: %s.", merged)
    names = set(final.values())
    if near := sorted(
        name for name in names if name.endswith((".", ",", ";")) and name[:-1] in names
    ):
        logger.warning(
            "These labels differ from another only in their last character, and are kept apart: "
            "%s.",
            some([repr(name) for name in near]),
        )
    for table in tables:
        sets = {old: tuple(dict.fromkeys(final[x] for x in old)) for old in set(table.labels)}
        table.labels = [sets[labels] for labels in table.labels]


def _tidied(label: str) -> str:
    label = " ".join(unicodedata.normalize("NFC", label).split())
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(label)) else label


def _folded(label: str) -> str:
    """Full-width letters and digits are what a Chinese or Japanese keyboard types."""
    narrow = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), label)
    return _tidied(narrow).casefold()


def report_skipped(table: Table) -> None:
    by_reason = defaultdict(list)
    for row in table.skipped:
        by_reason[row.file, row.reason].append(row.line)
    for (file, reason), lines in by_reason.items():
        what = f"with {reason}" if reason.startswith("no ") else f"that hold {reason}"
        logger.warning("%s: skipped %d rows %s (lines %s).", file, len(lines), what, some(lines))


def review(table: Table, source: object) -> Reading:
    report_skipped(table)
    keys = np.fromiter(map(text_key, table.texts), np.uint64, len(table.texts))
    _, first_rows, groups = np.unique(keys, return_index=True, return_inverse=True)
    later = np.flatnonzero(first_rows[groups] != np.arange(len(keys)))
    labels = table.labels
    differing = [row for row in later if set(labels[row]) != set(labels[first_rows[groups[row]]])]
    conflicts = len(np.unique(groups[differing]))
    if conflicts:
        logger.warning(
            "%s: %d texts occur with conflicting labels, such as %.80r. All their rows are kept.",
            *(source, conflicts, table.texts[int(differing[0])]),
        )
    return Reading(
        table.text_columns,
        table.label_column,
        [row.line for row in table.skipped],
        table.skipped,
        table.has_header,
        table.multi_label,
        repeated_texts=len(later),
        conflicting_texts=conflicts,
        mark_columns=table.mark_columns,
    )
