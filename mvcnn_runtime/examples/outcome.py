"""Refuses examples that show a misreading, although the file's shape was recognised."""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import median_high
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.table import NAMES_AS_LABELS, Table
from mvcnn_runtime.files.names import SURE_LABEL_NAMES, TEXT_NAMES, splits_named, words
from mvcnn_runtime.files.profiles import Profile
from mvcnn_runtime.files.sheet import Choices, Row, listed

_FILE_NAME = re.compile(r".+\.(txt|[ct]sv|jsonl?|parquet|xlsx?|gz)", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"(?i)(test|val|valid|validation|eval|holdout)[_\d]*|train[_\d]+")
_SEPARATORS = ("||", "#", "|", ";", "~", "^")  # which are seldom inside a label
_JOINERS = (",", "+", "&", " and ", "/", "::")  # which often are
_BETWEEN_WORDS = (" ", "_", "-", ":")
_FEW_TEXTS = 10
_SAMPLE_TEXTS = 200
_LINES_IN_A_HUGE_TEXT = 8
_WORDS_IN_A_HUGE_TEXT = 500
_WORDS_IN_A_LONG_LABEL = 8


def check_outcome(table: Table, path: Path, choices: Choices, known: Sequence[Any]) -> None:
    """Real data can look like this too, so naming the label column overrides the checks.

    So does a model that has the labels already, which are the `known` ones.
    """
    counts = Counter(label for labels in table.labels for label in labels)
    if counts.keys() == {"-1"} and "-1" not in map(str, known):
        raise InputError(
            f"{path}: every label is -1, which marks a row as not labelled. Give a file that has "
            "labels, or pass --label-column if they are in another column."
        )
    if choices.label_column is not None or (known and counts.keys() <= set(map(str, known))):
        return
    column = NAMES_AS_LABELS.get(table.label_column, table.label_column)
    problem = _odd_classes(counts) or _joined_labels(counts)
    if not problem and table.label_column in NAMES_AS_LABELS:
        problem = _odd_files(counts, column) or _class_of_labels(table)
    if not problem and choices.text_column is None:
        problem = _huge_texts(table, len(counts)) or _swallowed_rows(table, counts)
    if problem:
        named = " ".join(f"--label-column {name!r}" for name in table.mark_columns or [column])
        raise InputError(f"{path}: {problem} If it was read rightly, pass {named}.")


def check_splits(tables: Mapping[str, Table], path: Path, known: Sequence[Any]) -> None:
    """A split that has none of the training labels could not be scored."""
    labels = {split: {x for row in set(t.labels) for x in row} for split, t in tables.items()}
    trained = labels["train"] | set(map(str, known))
    for split, own in labels.items():
        if own and own.isdisjoint(trained):
            raise InputError(
                f"{path}: the {split} split has the labels {listed(sorted(own))}, and the training "
                f"split has {listed(sorted(trained))}. Give them the same names, or pass "
                "--label-column if the labels are in another column."
            )


def _odd_classes(counts: Counter[str]) -> str:
    names = sorted(counts)
    like_splits = [name for name in names if splits_named(name) and len(words(name)) < 3]
    kinds = {split for name in like_splits for split in splits_named(name)}
    if len(kinds) > 1 and "train" in kinds and 2 * len(like_splits) > len(names):
        return f"the classes {listed(names)} are named like splits."
    plain = {name.casefold() for name in names}
    are_columns = not plain.isdisjoint(SURE_LABEL_NAMES - {"class", "target"}) and (
        len(names) <= 4 and not plain.isdisjoint(TEXT_NAMES | {"data"})
    )
    if are_columns or 2 * sum(bool(_FILE_NAME.fullmatch(name)) for name in names) > len(names):
        return f"the classes {listed(names)} are named like files or columns."
    ids = {int(name) for name in names if re.fullmatch(r"-?\d{1,9}", name)}
    if len(ids) == len(names) and ids >= {-1, 0, 1, 2} and min(ids) == -1:
        return (
            "beside the labels 0, 1, 2 and so on there is -1, which often marks a row as not "
            "labelled. If so, empty those cells."
        )
    long = [name for name in names if len(name.split()) >= _WORDS_IN_A_LONG_LABEL]
    if 2 * len(long) > len(names) > counts.total() / 2:
        return f"labels such as {long[0]!r:.60} look like texts."
    return ""


def _odd_files(counts: Counter[str], kind: str) -> str:
    """Checks classes that are the names of files or folders."""
    if like_splits := sorted(filter(_SPLIT_NAME.fullmatch, counts)):
        return f"the class {like_splits[0]!r} is named like a split."
    are_numbered = all(re.search(r"\d$", name) for name in counts)
    texts_in_each = counts.total() / len(counts)
    are_documents = kind == "file" and are_numbered and texts_in_each < len(counts)
    if len(counts) > _FEW_TEXTS and (are_documents or texts_in_each < 1.1):
        return f"{listed(sorted(counts))} look like the names of single texts, and not of classes."
    return ""


def _class_of_labels(table: Table) -> str:
    """Finds a file or a folder that holds the labels of another's texts."""
    samples: dict[str, list[Row]] = defaultdict(list)
    for text, labels in zip(table.texts, table.labels, strict=True):
        if len(samples[labels[0]]) < _SAMPLE_TEXTS:
            samples[labels[0]].append(Row(0, [text]))
    classes = {name: Profile(0, "", "", rows) for name, rows in samples.items()}
    for name, texts in classes.items() if any(x.is_prose for x in classes.values()) else ():
        values = set(texts.values)
        are_words = len(values) > 1 and all(len(value.split()) <= 2 for value in values)
        if texts.is_numbers or (texts.repeats and are_words):
            return (
                f"the texts of the class {name!r}, such as {texts.values[0]!r}, look like labels."
            )
    return ""


def _joined_labels(labels: Collection[str]) -> str:
    for mark in _SEPARATORS + _JOINERS + _BETWEEN_WORDS:
        pieces = {label: [part.strip() for part in label.split(mark)] for label in sorted(labels)}
        joins = {label: parts for label, parts in pieces.items() if len(parts) > 1 and all(parts)}
        if joined := _first_join(joins, labels, mark):
            return (
                f"the label {joined!r:.60} looks like several labels. If a text can have several, "
                f"pass --label-separator {mark!r}."
            )
    return ""


def _first_join(joins: dict[str, list[str]], labels: Collection[str], mark: str) -> str:
    """`very good` beside `good` is no join, but `billing urgent` and `login urgent` are."""
    positions = defaultdict(list)
    for parts in joins.values():
        for position, part in enumerate(parts):
            positions[part].append(position)
    most_extend_a_label = 2 * sum(any(x in labels for x in xs) for xs in joins.values()) > len(
        joins
    )
    for label, parts in joins.items():
        alone = [part in labels for part in parts]
        shared = [len(positions[part]) > 1 for part in parts]
        if mark in _SEPARATORS:
            is_join = any(alone) or any(shared)
        elif mark in _BETWEEN_WORDS:
            is_join = most_extend_a_label and alone[0] and all(map(operator.or_, alone, shared))
            is_join |= all(alone) and mark == " "
        else:
            moves = [len(set(positions[part])) > 1 for part in parts]
            is_join = any(moves) or all(alone) or (alone[0] and all(shared[1:]))
            is_join |= mark in (",", "+") and any(alone)
        if is_join:
            return label
    return ""


def _huge_texts(table: Table, classes: int) -> str:
    count = len(table.texts)
    if count > max(_FEW_TEXTS, 2 * classes):
        return ""
    lines = median_high(text.count("\n") + 1 for text in table.texts)
    length = median_high(len(text.split()) for text in table.texts)
    is_one_each = count == classes > 1 and lines > 2
    if is_one_each or lines >= _LINES_IN_A_HUGE_TEXT or length >= _WORDS_IN_A_HUGE_TEXT:
        return (
            f"there are only {count} texts, of about {length:,} words each, so each may be many "
            "texts run together. Put one text in each row, record or file."
        )
    return ""


def _swallowed_rows(table: Table, labels: Collection[str]) -> str:
    """Two stray quotation marks make one cell of all the rows between them."""
    if table.layout is None or not table.layout.sheet.is_delimited:
        return ""
    delimiter = table.layout.sheet.delimiter
    for row, text in enumerate(table.texts):
        if "\n" in text:
            inner = [line.strip().split(delimiter) for line in text.split("\n")[1:-1]]
            if inner and all(len(x) > 1 and any(cell in labels for cell in x) for x in inner):
                return (
                    f"the text on line {table.places.lines[row]} holds whole rows. Look there for "
                    "a quotation mark that is not closed."
                )
    return ""
