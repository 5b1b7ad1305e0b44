"""From a file or a folder to its labelled examples."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_runtime.examples.label_files import name_classes
from mvcnn_runtime.examples.outcome import check_outcome, check_splits
from mvcnn_runtime.examples.places import Place
from mvcnn_runtime.examples.review import review, settle_empty_lists, split_labels, tidy_labels
from mvcnn_runtime.examples.split_columns import check_columns
from mvcnn_runtime.examples.splits import read_splits
from mvcnn_runtime.examples.table import Table
from mvcnn_runtime.files import formats
from mvcnn_runtime.files.sheet import Choices, bounded_lines
from mvcnn_runtime.label_map import LabelMap
from mvcnn_runtime.labels import as_set, label_name
from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.table_reading import TableReader
from mvcnn_runtime.texts import as_rows, as_utf8

NAMES = ("sst2", "sst5", "subj", "sentiment140", "trec", "trec50")  # which need TensorFlow
# A file to be scored need not have these columns.
ONLY_FOR_TRAINING = ("weight_column", "group_column", "time_column")


@dataclass(frozen=True)
class Rows:
    """Labelled texts to score. A benchmark's own split `is_official`, and is scored whole."""

    texts: TextSpool
    labels: Sequence[tuple[Any, ...]]
    places: Sequence[Place] = ()
    is_official: bool = False

    @classmethod
    def of(cls, texts: Any, labels: Any, is_official: bool = False) -> "Rows":
        """A text with several labels has a list of them."""
        strings, given = as_utf8(as_rows(texts, "texts")), as_rows(labels, "labels")
        if not strings or len(strings) != len(given):
            raise InputError(f"Got {len(strings)} texts and {len(given)} labels to score.")
        sets = [tuple(x) if isinstance(x, list | tuple | set) else (x,) for x in given]
        return cls(TextSpool(x.decode(errors="replace") for x in strings), sets, (), is_official)

    def label_names(self) -> set[str]:
        return {label_name(label) for row in set(self.labels) for label in row}

    def only(self, marks: np.ndarray) -> "Rows":
        if marks.all():
            return self
        labels = list(itertools.compress(self.labels, marks))
        places = list(itertools.compress(self.places, marks))
        texts = TextSpool(itertools.compress(self.texts, marks))
        return Rows(texts, labels, places, self.is_official)

    def relabelled(self, label_map: LabelMap, multi_label: bool) -> "Rows":
        """A row whose class is dropped is left out, unless a text may have any number of labels."""
        if not label_map:
            return self
        new = {x: tuple(dict.fromkeys(filter(None, map(label_map.of, x)))) for x in {*self.labels}}
        rows = replace(self, labels=[new[row] for row in self.labels])
        kept = np.array([multi_label or bool(row) for row in rows.labels])
        label_map.check_kept(kept, "test")
        return rows.only(kept)


def read_tables(
    path: Path, choices: Choices, known: Sequence[Any], unlabelled: bool
) -> dict[str, Table]:
    """The examples of each split, with tidy labels."""
    source = read_splits(path, choices)
    tables = source.tables.values()
    has_empty_lists = any({(), "[]"} & set(t.labels) for t in tables if not t.mark_columns)
    split_labels(tables, choices.label_separator, path)
    if has_empty_lists and not (choices.label_separator or known):
        settle_empty_lists(tables, path, unlabelled)
    if source.mapping:
        name_classes(tables, source.mapping, choices.encoding, known)
    tidy_labels(tables, known)
    check_outcome(source.tables["train"], path, choices, known)
    check_columns(source.tables["train"], choices)
    return source.tables


def rows_to_score(reader: TableReader, data: Any, known: Sequence[Any]) -> Rows:
    """Reads the test split of a folder, the whole of a file, or (texts, labels)."""
    if isinstance(data, Rows):
        return data
    if not isinstance(data, str | os.PathLike):
        return Rows.of(*data)
    tables = _tables(reader, os.fspath(data), known)
    if len(tables) > 1 and "test" not in tables:
        raise InputError(f"{data} has no test split. Give a file instead.")
    table = tables["test" if "test" in tables else "train"]
    review(table, data)
    return Rows(table.texts, list(map(as_set, table.labels)), table.places)


def texts_in(reader: TableReader, data: str | os.PathLike[str] | Rows) -> Iterable[str]:
    """Reads a file of lines, a table, or the training split of a folder of examples."""
    if isinstance(data, Rows):
        return data.texts
    path = _existing(os.fspath(data))
    if path.is_dir() and not formats.is_in_parts(path):
        return _tables(reader, str(path), ())["train"].texts
    if path.is_dir() or reader.is_table(str(path)):
        return (text for _, text in reader.table(str(path))[1] if text)
    return filter(None, map(str.strip, bounded_lines(path, reader.encoding(str(path)))))


def _existing(source: str) -> Path:
    path = Path(source).expanduser()
    if source in NAMES and not path.exists():
        raise InputError(f"Only the commands read the data set {source}. Give (texts, labels).")
    if not path.exists() and path.name == source and not path.suffix:
        raise unknown_name("data set or file", source, NAMES)
    return path


def _tables(reader: TableReader, source: str, known: Sequence[Any]) -> dict[str, Table]:
    path = _existing(source)

    def read(choices: Choices) -> dict[str, Table]:
        fewer: dict[str, Any] = vars(choices) | dict.fromkeys(ONLY_FOR_TRAINING)
        return read_tables(path, Choices(**fewer), known, unlabelled=False)

    # In a small file, columns of marks may vary too little to be recognised again.
    marks = reader.remembered.get("mark_columns")
    tables = reader.attempt(source, read, lambda tables: tables["train"].layout, marks)
    check_splits(tables, path, known)
    return tables
