"""`datasets.load`."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.examples.additions import add_file, choices_for_data
from mvcnn_runtime.examples.outcome import check_splits
from mvcnn_runtime.examples.places import Places
from mvcnn_runtime.examples.reading import NAMES, read_tables
from mvcnn_runtime.examples.review import (
    Reading,
    review,
)
from mvcnn_runtime.examples.split_columns import groups_of, times_of
from mvcnn_runtime.examples.table import Table
from mvcnn_runtime.files.layout import Layout
from mvcnn_runtime.files.sheet import Choices, Column, NotInFile
from mvcnn_tf.datasets.examples import as_dataset, as_texts
from mvcnn_tf.datasets.label_modes import LABEL_MODES, sorted_labels, with_numeric_labels
from mvcnn_tf.datasets.official import mark_fixed, mark_official


@dataclass(frozen=True)
class Splits:
    """Unbatched datasets of (text, label) pairs; None for a part that the source lacks.

    Multi-label data has a vector of labels for each text, and weighted data a weight after it.
    For a file, `reading` says which columns were used and which rows were skipped.
    `unlabelled` has the texts alone of the training rows without a label, if they were asked for.
    `places` has the file and line of each row, by split. If the training rows are all from one
    table, `layout` can read its other columns. `groups` and `times` have a number for each training
    row, if their columns were named. Rows of one group share theirs, and a later row's is larger.
    """

    train: tf.data.Dataset
    validation: tf.data.Dataset | None = None
    test: tf.data.Dataset | None = None
    reading: Reading | None = None
    unlabelled: tf.data.Dataset | None = None
    places: Mapping[str, Places] = field(default_factory=dict, repr=False)
    layout: Layout | None = field(default=None, repr=False)
    groups: np.ndarray | None = field(default=None, repr=False, compare=False)
    times: np.ndarray | None = field(default=None, repr=False, compare=False)
    _numbered_classes: list[str] | None = field(default=None, repr=False)

    @functools.cached_property
    def class_names(self) -> list[str]:
        """The labels of all the splits, sorted. A numeric label is a position in this list."""
        return self._numbered_classes or sorted_labels(_parts(self).values())

    def __post_init__(self) -> None:
        mark_fixed(self.train)


def load(
    source: str | os.PathLike[str],
    *,
    label_mode: str = "string",
    sentences_only: bool = False,
    fold: int | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | Sequence[Column] | None = None,
    weight_column: Column | None = None,
    group_column: Column | None = None,
    time_column: Column | None = None,
    label_separator: str | None = None,
    header: bool | None = None,
    sheet: Column | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_rows: int | None = None,
    records: str | Sequence[str] | None = None,
    labels: Sequence[Any] = (),
    unlabelled: bool = False,
    add: Sequence[str | os.PathLike[str]] = (),
) -> Splits:
    """A benchmark by name, or your own file or folder.

    What is not given is found from the file. Where the file leaves it in doubt, an `InputError`
    names the argument to give.

    Args:
        source: One of `NAMES`, or a path. All goes to `train`, unless it has splits of its own.
        label_mode: "string", or as in Keras's `text_dataset_from_directory`, "int", "categorical"
            or "binary". The numbers stand for the result's `class_names`.
        sentences_only: For SST, train on whole sentences and not on every labelled phrase.
        fold: For Subj, which of the 10 folds is the test set; 0 by default.
        text_column: A name, or a position counted from 1. The texts of several are joined.
        label_column: The same. Several columns hold labels, or each mark their own with 0 or 1.
        weight_column: A name or a position, for sample weights.
        group_column: A name or a position. Rows with equal cells there form a group.
        time_column: A name or a position, for numbers or dates that put the rows in order.
        label_separator: What stands between a text's labels, for multi-label data.
        header: Whether the table's first row names its columns.
        sheet: A workbook's sheet, by name or position.
        encoding: Of a text file.
        delimiter: What divides the columns of a CSV file: one character, or "tab".
        header_rows: How many rows the header takes. The first of them names the columns.
        records: The path of the records in a JSON document, such as "data.rows", or several.
        labels: A model's labels. One in the file that differs only in case takes that spelling.
        unlabelled: Keep the training rows that have a text and no label, and do not skip them.
        add: Review files, whose edited rows change, or other files, whose labelled rows join the
            training rows.
    """
    if label_mode not in LABEL_MODES:
        raise unknown_name("label_mode", str(label_mode), LABEL_MODES)
    if sentences_only and source not in ("sst2", "sst5"):
        raise InputError(f"Only sst2 and sst5 have phrases to leave out; {source} does not.")
    if fold is not None and source != "subj":
        raise InputError(f"Only subj comes in folds; {source} does not.")
    choices = Choices(
        text_column=text_column,
        label_column=label_column,
        weight_column=weight_column,
        label_separator=label_separator,
        header=header,
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        header_rows=header_rows,
        records=records,
        group_column=group_column,
        time_column=time_column,
    )
    additions = [
        Path(x).expanduser() for x in ([add] if isinstance(add, str | os.PathLike) else add)
    ]
    if isinstance(source, str) and source in NAMES:
        if group_column is not None or time_column is not None:
            raise NotInFile(f"{source} has no columns for --group-column or --time-column.")
        from mvcnn_tf.datasets.benchmarks import read_benchmark  # TFDS is slow to import

        train, validation, test = read_benchmark(source, sentences_only, fold or 0)
        mark_official(validation, test)
        if not additions:
            return _in_mode(Splits(train, validation, test), label_mode)
        table = _as_table(train, source)
        for file in additions:
            add_file(table, file, choices, labels)
        data = Splits(_dataset(table, False), validation, test, places={"train": table.places})
        return _in_mode(data, label_mode)
    path = Path(source).expanduser()
    if not path.exists() and path.name == source and not path.suffix:
        raise unknown_name("data set or file", source, NAMES)
    tables = read_tables(path, choices_for_data(path, choices, additions), labels, unlabelled)
    multi_label = any(table.multi_label for table in tables.values())
    tables["train"].multi_label = multi_label
    for file in additions:
        add_file(tables["train"], file, choices, labels)
    check_splits(tables, path, labels)
    texts_alone = _take_unlabelled(tables["train"]) if unlabelled else None
    readings = {split: review(table, path) for split, table in tables.items()}
    parts = {split: _dataset(table, multi_label) for split, table in tables.items()}
    validation, test = parts.get("validation"), parts.get("test")
    train = tables["train"]
    data = Splits(
        parts["train"],
        validation,
        test,
        readings["train"],
        texts_alone,
        places={split: table.places for split, table in tables.items()},
        layout=train.layout,
        groups=None if group_column is None else groups_of(train, additions, choices),
        times=None if time_column is None else times_of(train, additions, choices),
    )
    return _in_mode(data, label_mode)


def _parts(data: Splits) -> dict[str, tf.data.Dataset]:
    parts = {"train": data.train, "validation": data.validation, "test": data.test}
    return {split: rows for split, rows in parts.items() if rows is not None}


def _in_mode(data: Splits, label_mode: str) -> Splits:
    if label_mode == "string":
        return data
    names = data.class_names
    parts = {
        split: with_numeric_labels(rows, names, label_mode) for split, rows in _parts(data).items()
    }
    return replace(data, _numbered_classes=names, **parts)


def _as_table(rows: tf.data.Dataset, name: str) -> Table:
    table = Table()
    for texts, labels in rows.batch(4096).as_numpy_iterator():
        table.texts.extend(text.decode(errors="replace") for text in texts)
        table.labels += [(label.decode(),) for label in labels]
    for line in range(1, len(table.labels) + 1):
        table.places.append(name, line)
    return table


def _take_unlabelled(table: Table) -> tf.data.Dataset | None:
    table.skipped = [row for row in table.skipped if row not in table.without_label]
    return as_dataset(table.unlabelled).map(lambda text: text) if table.unlabelled else None


def _dataset(table: Table, multi_label: bool) -> tf.data.Dataset:
    labels = as_texts([label for row in table.labels for label in row])
    if multi_label:
        labels = tf.RaggedTensor.from_row_lengths(labels, [len(row) for row in table.labels])
    weights = [tf.constant(table.weights, tf.float32)] if table.weights else []
    rows = as_dataset(table.texts, labels, *weights)
    # Slices of a ragged tensor are declared ragged, although each is a plain vector.
    return rows.map(lambda *row: row) if multi_label else rows
