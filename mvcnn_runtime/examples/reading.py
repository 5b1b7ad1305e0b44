"""From a file or a folder to its labelled examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvcnn_runtime.examples.label_files import name_classes
from mvcnn_runtime.examples.outcome import check_outcome
from mvcnn_runtime.examples.review import settle_empty_lists, split_labels, tidy_labels
from mvcnn_runtime.examples.split_columns import check_columns
from mvcnn_runtime.examples.splits import read_splits
from mvcnn_runtime.examples.table import Table
from mvcnn_runtime.files.sheet import Choices

NAMES = ("sst2", "sst5", "subj", "sentiment140", "trec", "trec50")  # which need TensorFlow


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
