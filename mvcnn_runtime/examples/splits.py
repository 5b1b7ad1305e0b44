"""Divides a folder, a JSON document or a workbook into its splits."""

import dataclasses
import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.folders import (
    add_unlabelled,
    holds_examples,
    label_by_name,
    listed_names,
    read_entries,
    read_like,
)
from mvcnn_runtime.examples.label_files import is_mapping
from mvcnn_runtime.examples.table import Table, read_table
from mvcnn_runtime.files import listing
from mvcnn_runtime.files.formats import is_in_parts, is_table
from mvcnn_runtime.files.names import SPLITS, says_unlabelled, splits_named, words
from mvcnn_runtime.files.parts import PARTITION
from mvcnn_runtime.files.sheet import Choices, NoExamples, SeveralTables, as_list

logger = logging.getLogger(__name__)

_SECRET = {"-1", (), "[]"}  # what benchmarks put in place of their test labels


@dataclass(frozen=True)
class Source:
    """The examples of each split, and the file that gives names to their labels, if any."""

    tables: dict[str, Table]
    mapping: Path | None = None


def read_splits(path: Path, choices: Choices) -> Source:
    """A file or a folder that is not divided into splits is all `train`."""
    if not path.is_dir():
        return Source(_read_file(path, choices))
    entries = listing.entries(path)
    if label_by_name(choices) and not _are_splits(entries, choices):
        return Source({"train": read_entries(path, entries, choices)})
    mappings = [e for e in entries if is_mapping(e, set(entries) - {e}, choices.encoding)]
    if len(mappings) > 1:
        raise InputError(
            f"{path}: {listed_names(mappings)} each name the classes. Leave one of them."
        )
    entries = [entry for entry in entries if entry not in mappings]
    if len(entries) == 1 and not PARTITION.fullmatch(entries[0].name):
        inner = read_splits(entries[0], choices)
        return Source(inner.tables, inner.mapping or next(iter(mappings), None))
    if _are_splits(entries, choices):
        tables = _read_folder_of_splits(path, entries, choices)
    elif is_in_parts(path):
        tables = {"train": read_table(path, choices)}
    else:
        tables = {"train": read_entries(path, entries, choices)}
    return Source(tables, next(iter(mappings), None))


def _read_file(path: Path, choices: Choices) -> dict[str, Table]:
    """A JSON document or a workbook may have its splits inside."""
    try:
        return {"train": read_table(path, choices)}
    except SeveralTables as several:
        if "train" not in several.splits:
            raise
        parts = several.splits

    def read(split: str, like: Table | None) -> Table:
        return read_like(path, dataclasses.replace(choices, **parts[split]), like)

    return _read_each_split(path, parts, read)


def _read_each_split(
    path: Path, splits: Collection[str], read: Callable[[str, Table | None], Table]
) -> dict[str, Table]:
    """`read` is given a split, and the training table once there is one."""
    train = read("train", None)
    tables = {"train": train}
    for split in filter(splits.__contains__, ("validation", "test")):
        try:
            table = read(split, train)
        except NoExamples:
            table = Table()
        is_labelled = not _SECRET.issuperset(table.labels)
        has_minus_one = "-1" in train.labels  # as a class of its own
        if is_labelled or (has_minus_one and "-1" in table.labels):
            if not has_minus_one:
                table.unlabel("-1")
            tables[split] = table
        else:
            logger.warning("%s: the %s split has no labels, so it is not used.", path, split)
    return tables


def _are_splits(entries: list[Path], choices: Choices) -> bool:
    """`train` and `test` may be classes too, beside `bus` or `exam`."""
    named = [entry for entry in entries if splits_named(entry.name)]
    kinds = {split for entry in named for split in splits_named(entry.name)}
    folders = [entry for entry in named if entry.is_dir()]
    if as_list(choices.label_column) == ["file"]:  # A split then has several files.
        return len(kinds) > 1 and (bool(folders) or len(named) > len(kinds))
    if as_list(choices.label_column) == ["folder"]:
        return len(kinds) > 1 and all(any(map(Path.is_dir, listing.entries(x))) for x in folders)
    if len(kinds) > 1 or (bool(named) and len(named) == len(entries) and "train" in kinds):
        return True
    others = [entry for entry in entries if entry not in named]
    if "train" in kinds and all(says_unlabelled(entry.name) for entry in others):
        return True
    is_train_or_test = not kinds.isdisjoint(("train", "test")) and bool(others)
    return is_train_or_test and any(_is_data_set(entry, choices) for entry in named)


def _is_data_set(entry: Path, choices: Choices) -> bool:
    """Whether it has labels of its own, and so is not one class."""
    if entry.is_dir():
        return any(inner.is_dir() or is_table(inner) for inner in listing.entries(entry))
    return is_table(entry) or holds_examples(entry, choices)


def _read_folder_of_splits(folder: Path, entries: list[Path], choices: Choices) -> dict[str, Table]:
    unlabelled = [entry for entry in entries if says_unlabelled(entry.name)]
    groups: dict[str, list[Path]] = {}
    for entry in entries:
        if entry not in unlabelled:
            groups.setdefault("+".join(splits_named(entry.name)), []).append(entry)
    others = [entry for key, group in groups.items() if key not in SPLITS for entry in group]
    unplaced = [e for e in others if splits_named(e.name) or holds_examples(e, choices)]
    unplaced = unplaced or _named_alike(others, groups.get("train", []))
    if unplaced or "train" not in groups:
        doubt = f"it is unclear where {listed_names(unplaced)} belongs"
        raise InputError(
            f"{folder} is a folder of splits, but {doubt if unplaced else 'has no `train`'}. Give "
            "the training data alone, and the rest with --add, --validation or --test. If these "
            "are the names of classes, pass --label-column file or --label-column folder."
        )
    if others:
        logger.info("%s: not read, having no labelled texts: %s.", folder, listed_names(others))

    def read(split: str, like: Table | None) -> Table:
        return read_entries(folder, groups[split], choices, like)

    tables = _read_each_split(folder, groups, read)
    for entry in unlabelled:
        add_unlabelled(tables["train"], entry, choices)
    return tables


def _named_alike(others: list[Path], train: list[Path]) -> list[Path]:
    """Finds `eval_text` and `eval_labels` beside `train_text` and `train_labels`."""
    rests = [{word for word in words(file.name) if not splits_named(word)} for file in train]
    alike = [file for file in others if any(rest < set(words(file.name)) for rest in rests)]
    return alike if len(alike) > 1 and len(train) > 1 else []
