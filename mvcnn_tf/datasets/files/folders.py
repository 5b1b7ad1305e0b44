"""Folders: of splits, of a folder for each class, or of a file of lines for each class."""

import itertools
import logging
import re
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files import listing
from mvcnn_runtime.files.formats import is_in_parts, is_table
from mvcnn_runtime.files.sheet import Choices, NoRows, bounded_lines
from mvcnn_tf.datasets.files.table import Skipped, Table, read_table, some

logger = logging.getLogger(__name__)

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "validation": {"validation", "valid", "val", "dev", "development"},
    "test": {"test", "testing"},
}


def read_splits(path: Path, choices: Choices) -> dict[str, Table]:
    """A file, or a folder that is not divided into splits, is all `train`."""
    if not path.is_dir():
        return {"train": read_table(path, choices)}
    entries = listing.entries(path)
    groups = {
        split: [entry for entry in entries if words & set(_name_parts(entry.name.lower()))]
        for split, words in _SPLIT_WORDS.items()
    }
    used = [entry for group in groups.values() for entry in group]
    others = [entry for entry in entries if entry not in used]
    if others and is_in_parts(path):
        return {"train": read_table(path, choices)}
    divided = sum(map(bool, groups.values())) > 1 or not others
    if not groups["train"] or not divided or sum(map(Path.is_dir, others)) > 1:
        return {"train": _read_together(path, entries, choices)}
    if others:
        logger.warning("%s: not read, being no split: %s.", path, some([e.name for e in others]))
    return {split: _read_together(path, group, choices) for split, group in groups.items() if group}


def _read_together(folder: Path, entries: list[Path], choices: Choices) -> Table:
    if not entries:
        raise InputError(f"{folder} is empty. It needs a file or a folder for each class.")
    if len(entries) == 1:
        (only,) = entries
        if only.is_dir() and not is_in_parts(only):
            return _read_together(only, listing.entries(only), choices)
        return read_table(only, choices)
    if all(is_table(entry) and not entry.is_dir() for entry in entries):
        return _tables_together(entries, choices)
    if classes := [entry for entry in entries if entry.is_dir()]:
        if loose := [entry.name for entry in entries if not entry.is_dir()]:
            logger.warning("%s: not read, being in no class's folder: %s.", folder, some(loose))
        return _folder_for_each_class(folder, classes, choices.encoding)
    return _file_for_each_class(entries, choices.encoding)


def _tables_together(files: list[Path], choices: Choices) -> Table:
    """Each has a layout of its own."""
    tables = []
    for file in files:
        try:
            tables.append(read_table(file, choices))
        except NoRows:
            logger.warning("%s: not read, having no rows.", file)
    if not tables:
        raise InputError(f"{files[0].parent}: the files in it hold no rows.")
    for other in tables[1:]:
        tables[0].add(other)
    return tables[0]


def _folder_for_each_class(folder: Path, classes: list[Path], encoding: str | None) -> Table:
    table = Table(text_columns=["each file"], label_column="its folder's name")
    for home in classes:
        if is_table(home):
            raise InputError(
                f"{home} holds a table in parts, where a class's texts were expected. Give that "
                f"folder itself, or leave only folders named like label=x in {folder}."
            )
        for file in listing.files_under(home):
            if text := "".join(bounded_lines(file, encoding)).replace("\r\n", "\n").strip():
                table.texts.append(text)
                table.labels.append((home.name.strip(),))
                table.places.append(str(file), 1)
            else:
                table.skipped.append(Skipped(str(file), 1, "no text"))
    if not table.texts:
        raise InputError(f"{folder}: the folders in it hold no text.")
    return table


def _file_for_each_class(files: list[Path], encoding: str | None) -> Table:
    table = Table(text_columns=["each line"], label_column="its file's name")
    for file, label in zip(files, _differing_parts([file.name for file in files]), strict=True):
        for line, text in enumerate(map(str.strip, bounded_lines(file, encoding)), 1):
            if text:
                table.texts.append(text)
                table.places.append(str(file), line)
        added = len(table.texts) - len(table.labels)
        table.labels += [(label,)] * added
        if not added:
            table.skipped.append(Skipped(str(file), 1, "no text"))
    if not table.texts:
        raise InputError(f"{files[0].parent}: the files in it hold no text.")
    return table


def _differing_parts(names: list[str]) -> list[str]:
    """`rt-polarity.pos` and `rt-polarity.neg` give `pos` and `neg`."""
    names = [re.sub(r"(\.txt)?(\.gz)?$", "", name, flags=re.IGNORECASE) for name in names]
    split = [re.split(r"([\W_]+)", name) for name in names]
    start = _shared_start(split)
    end = _shared_start([pieces[start:][::-1] for pieces in split])
    labels = ["".join(pieces[start : len(pieces) - end]).strip(" ._-") for pieces in split]
    return labels if all(labels) else names  # as with `spam` and `not_spam`


def _shared_start(lists: list[list[str]]) -> int:
    return len(list(itertools.takewhile(lambda at: len(set(at)) == 1, zip(*lists, strict=False))))


def _name_parts(name: str) -> list[str]:
    return re.findall("[a-z]+", name)
