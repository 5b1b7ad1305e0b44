"""One split's files: tables, parallel files, or a folder or a file for each class."""

import dataclasses
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.examples.label_files import open_parallel
from mvcnn_runtime.examples.table import NAMES_AS_LABELS, Skipped, Table, read_sheet, read_table
from mvcnn_runtime.files import listing
from mvcnn_runtime.files.delimited import as_delimiter
from mvcnn_runtime.files.formats import is_in_parts, is_table, open_sheet
from mvcnn_runtime.files.layout import find_layout
from mvcnn_runtime.files.names import LABEL_NAMES, says_unlabelled, splits_named, words
from mvcnn_runtime.files.parts import PARTITION
from mvcnn_runtime.files.sheet import Choices, NoExamples, NoRows, as_list, bounded_lines, listed
from mvcnn_runtime.files.text_file import read_lines
from mvcnn_runtime.files.unlabelled import read_texts

logger = logging.getLogger(__name__)

_IF_CLASSES = "If each file holds the texts of a class, pass --label-column file."
_DIVIDED = re.compile(r"\t|[,;|]\S|__label__")
_FORMAT = re.compile(r"\.([ct]sv|jsonl?|parquet|xlsx?|txt)")
_PART = re.compile(r"(part|batch|chunk|shard|fold|file|data|doc|export)[ _.-]?\d+\b", re.IGNORECASE)


def label_by_name(choices: Choices) -> bool:
    """Whether the user has said that the names of the files or folders are the labels."""
    return as_list(choices.label_column) in (["file"], ["folder"])


def listed_names(entries: list[Path]) -> str:
    return listed([entry.name for entry in entries])


def holds_examples(entry: Path, choices: Choices) -> bool:
    """Whether it may hold labelled texts, which must not be passed over."""
    if entry.is_dir():
        return bool(listing.files_under(entry))
    try:
        sheet = open_sheet(entry, Choices(encoding=choices.encoding))
        rows = (row for row in sheet.rows() if row.width)
        header = None if is_table(entry) else False
        find_layout(sheet, rows, Choices(header=header), labelled=True)
    except NoExamples:
        return False
    except InputError:
        return is_table(entry) or _is_divided(entry, choices)
    return not sheet.is_delimited or is_table(entry) or _is_divided(entry, choices)


def _is_divided(file: Path, choices: Choices) -> bool:
    """Whether nearly every line has a label or a delimiter, and not just the commas of prose."""
    lines = read_lines(file, "latin-1", 1 << 16)  # which finds ASCII in any encoding
    top = list(itertools.islice(filter(str.strip, lines), 100))
    given = as_delimiter(choices.delimiter) if choices.delimiter else "\t"
    return sum(given in line or bool(_DIVIDED.search(line)) for line in top) > 0.9 * len(top)


def read_entries(
    folder: Path, entries: list[Path], choices: Choices, like: Table | None = None
) -> Table:
    """The examples of one split. `like` is the training table, if this is another split."""
    unlabelled = [] if label_by_name(choices) else [e for e in entries if says_unlabelled(e.name)]
    labelled = [entry for entry in entries if entry not in unlabelled]
    if not labelled:
        raise NoExamples(
            f"{folder} has no labelled texts. It needs a file or a folder for each class."
        )
    table = _read_labelled(folder, labelled, choices, like)
    for entry in unlabelled:
        add_unlabelled(table, entry, choices)
    return table


def _read_labelled(
    folder: Path, entries: list[Path], choices: Choices, like: Table | None
) -> Table:
    first = entries[0]
    if len(entries) == 1 and first.is_dir() and not is_in_parts(first):
        return read_entries(first, listing.entries(first), choices, like)
    if len(entries) == 1:
        return _read_only_file(first, choices, like)
    if classes := [entry for entry in entries if entry.is_dir()]:
        loose = [entry for entry in entries if entry not in classes]
        if tables := [file for file in loose if holds_examples(file, choices)]:
            raise InputError(
                f"{folder} has folders, and also the labelled rows of {listed_names(tables)}. "
                "Give one or the other, and further files with --add."
            )
        if loose:
            logger.warning(
                "%s: not read, being in no class's folder: %s.", folder, listed_names(loose)
            )
        return _folder_for_each_class(folder, classes, choices)
    if label_by_name(choices):
        return _file_for_each_class(entries, choices)
    tables = [file for file in entries if is_table(file)]
    if not tables and (parallel := open_parallel(entries, choices.encoding)):
        return read_sheet(parallel, choices)
    tables = [file for file in entries if file in tables or holds_examples(file, choices)]
    if not tables:
        return _file_for_each_class(entries, choices)
    if len(tables) < len(entries):
        plain = [file for file in entries if file not in tables]
        raise InputError(
            f"{folder} has tables, such as {tables[0].name}, and files without labels, such as "
            f"{plain[0].name}. Leave one kind. {_IF_CLASSES}"
        )
    return _tables_together(tables, choices, like)


def _read_only_file(file: Path, choices: Choices, like: Table | None) -> Table:
    is_plain = not is_table(file) and not _is_divided(file, choices)
    if like and is_plain and like.label_column in NAMES_AS_LABELS:
        raise InputError(f"{file} has no labels. Give its split a file or a folder for each class.")
    if like and is_plain and like.has_header:
        raise NoExamples(f"{file} has no labels.")
    try:
        return read_like(file, choices, like)
    except InputError as error:
        if like or not is_plain:
            raise
        raise InputError(f"{error} {_IF_CLASSES}") from None


def read_like(path: Path, choices: Choices, like: Table | None) -> Table:
    """With the columns of `like`, if the file has the same ones."""
    if like is None:
        return read_table(path, choices)
    sheet = open_sheet(path, choices)
    top = [row.cells for row in itertools.islice((row for row in sheet.rows() if row.width), 20)]
    if not like.column_names:
        known = set(like.labels)  # which may be too rare here to show that the first row is data
        if choices.header is None and any(cell in known for cells in top[:1] for cell in cells):
            choices = dataclasses.replace(choices, header=False)
        return read_sheet(sheet, choices)
    headers = [sheet.names] if sheet.names else top
    labels = like.mark_columns or [like.label_column]
    for names in ({name.strip() for name in header} - {""} for header in headers):
        if names == like.column_names and names >= {*labels, *like.text_columns}:
            choices = dataclasses.replace(choices, label_column=choices.label_column or labels)
            texts = choices.text_column or like.text_columns
            return read_sheet(sheet, dataclasses.replace(choices, text_column=texts))
        if set(like.text_columns) <= names < like.column_names and names.isdisjoint(labels):
            raise NoExamples(f"{path} has no column {like.label_column!r}. Pass --label-column.")
    return read_sheet(sheet, choices)


def _tables_together(files: list[Path], choices: Choices, like: Table | None) -> Table:
    """Each has a layout of its own."""
    stem, count = Counter(file.stem for file in files).most_common(1)[0]
    if count > 1 and all(_FORMAT.fullmatch(file.suffix) for file in files):
        raise InputError(f"{files[0].parent} has {stem!r} in several formats. Leave one of them.")
    tables: list[Table] = []
    lacking: list[NoExamples] = []
    for file in files:
        try:
            tables.append(read_like(file, choices, like or next(iter(tables), None)))
        except NoRows:
            logger.warning("%s: not read, having no rows.", file)
        except NoExamples as error:
            lacking.append(error)
    if lacking:
        has_labels = any(LABEL_NAMES.intersection(words(file.name)) for file in files)
        kind = InputError if tables or has_labels or like is None else NoExamples
        raise kind(f"{lacking[0]} {_IF_CLASSES}")
    if not tables:
        raise NoRows(f"{files[0].parent}: the files in it hold no rows.")
    labels = Counter(label for table in tables for label in set(table.labels))
    is_named = choices.label_column or LABEL_NAMES.intersection(words(tables[0].label_column))
    if len(tables) > 1 and not is_named and max(labels.values()) == 1:
        raise InputError(
            f"{files[0].parent}: cannot tell whether the labels are in the column "
            f"{tables[0].label_column!r} or are the files' names. Pass --label-column with that "
            "column, or --label-column file."
        )
    for other in tables[1:]:
        tables[0].add(other)
    return tables[0]


def _folder_for_each_class(folder: Path, classes: list[Path], choices: Choices) -> Table:
    if not label_by_name(choices):
        _check_class_folders(folder, classes)
    table = Table(text_columns=["each file"], label_column="its folder's name")
    for home in classes:
        for file in listing.files_under(home):
            if text := _whole_text(file, choices.encoding):
                table.texts.append(text)
                table.labels.append((home.name.strip(),))
                table.places.append(str(file), 1)
            else:
                table.skipped.append(Skipped(str(file), 1, "no text"))
    if not table.texts:
        raise NoRows(f"{folder}: the folders in it hold no text.")
    return table


def _check_class_folders(folder: Path, classes: list[Path]) -> None:
    """Refuses folders that hold more than the texts of one class."""
    advice = "Give one of the folders. If each is a class, pass --label-column folder."
    for home in classes:
        if is_table(home) or PARTITION.fullmatch(home.name):
            raise InputError(
                f"{home} holds a table in parts, where a class's texts were expected. Give that "
                f"folder itself, or leave only folders named like label=x in {folder}."
            )
        files = listing.files_under(home)
        some = files[:: len(files) // 10 + 1]
        if 2 * sum(is_table(file) or bool(splits_named(file.stem)) for file in some) > len(some):
            raise InputError(f"{home} holds tables or splits, and not a class's texts. {advice}")
    inner = Counter(e.name for home in classes for e in listing.entries(home) if e.is_dir())
    if shared := [name for name, count in inner.items() if count > 1]:
        raise InputError(
            f"{folder}: cannot tell whether the classes are {listed_names(classes)} or "
            f"{listed(shared)}. {advice}"
        )


def _whole_text(file: Path, encoding: str | None) -> str:
    return "".join(bounded_lines(file, encoding)).replace("\r\n", "\n").strip()


def _file_for_each_class(files: list[Path], choices: Choices) -> Table:
    if not label_by_name(choices) and all(_PART.search(file.stem) for file in files):
        raise InputError(
            f"{files[0].parent}: {listed_names(files)} look like parts of one file, and have no "
            f"labels. {_IF_CLASSES}"
        )
    table = Table(text_columns=["each line"], label_column="its file's name")
    for file, label in zip(files, _differing_parts([file.name for file in files]), strict=True):
        for line, text in _texts(file, choices):
            table.texts.append(text)
            table.places.append(str(file), line)
        added = len(table.texts) - len(table.labels)
        table.labels += [(label,)] * added
        if not added:
            table.skipped.append(Skipped(str(file), 1, "no text"))
    if not table.texts:
        raise NoRows(f"{files[0].parent}: the files in it hold no text.")
    return table


def _texts(file: Path, choices: Choices) -> Iterator[tuple[int, str]]:
    """Each text of a table or of a file of lines, with its line."""
    if is_table(file):
        texts = ((row.line, text) for row, text in read_texts(file, choices)[1])
    else:
        lines = enumerate(bounded_lines(file, choices.encoding), 1)
        texts = ((number, line.strip()) for number, line in lines)
    return ((line, text) for line, text in texts if text)


def add_unlabelled(table: Table, entry: Path, choices: Choices) -> None:
    """In a folder, a file that is no table is one text, and the texts are counted as its lines."""
    if entry.is_file():
        texts = _texts(entry, choices)
    else:
        files = listing.files_under(entry)
        inner = (
            [text for _, text in _texts(file, choices)]
            if is_table(file)
            else [_whole_text(file, choices.encoding)]
            for file in files
        )
        texts = enumerate(filter(None, itertools.chain.from_iterable(inner)), 1)
    for line, text in texts:
        table.skip_unlabelled(str(entry), line, text)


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
