"""Tells a file's format from its contents, since names are often missing or wrong."""

import itertools
import json
import re
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files import records
from mvcnn_runtime.files.delimited import open_delimited
from mvcnn_runtime.files.listing import entries, files_under
from mvcnn_runtime.files.parts import PART_NAME, PARTITION, open_parts
from mvcnn_runtime.files.sheet import Choices, Sheet
from mvcnn_runtime.files.text_file import detect_encoding, read_lines, reading
from mvcnn_runtime.files.workbook import open_workbook

_TABLE_NAME = re.compile(r"\.([ct]sv|jsonl?|ndjson|parquet|xlsx?|ods)(\.|$)", re.IGNORECASE)
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*"|\[|"|\]))')
_WRAPPER = re.compile(r"\s*(```|~~~|#|//|/\*)")  # a Markdown fence, or a comment
_PEEK = 1 << 16


def open_sheet(path: Path, choices: Choices) -> Sheet:
    if path.is_dir() and (files := files_under(path)):
        return open_parts(path, files, choices, open_sheet)
    magic = _magic(path)
    if magic == _PARQUET:
        return records.open_parquet(path)
    if magic in _WORKBOOKS:
        return open_workbook(path, choices.sheet)
    encoding = choices.encoding or detect_encoding(path)
    lines = list(itertools.islice(filter(str.strip, read_lines(path, encoding, _PEEK)), 20))
    if _JSON_START.match("".join(lines)):
        first_two = list(itertools.islice(filter(str.strip, read_lines(path, encoding)), 2))
        several = len(first_two) > 1 and _is_a_record(first_two[0])
        return (records.open_json_lines if several else records.open_json)(path, encoding)
    if len(lines) > 1 and _WRAPPER.match(lines[0]):
        rest = "".join(itertools.dropwhile(_WRAPPER.match, lines))
        if _JSON_START.match(rest):
            raise InputError(
                f"{path} looks like JSON, but starts with {lines[0].strip()!r:.40}, which JSON "
                "does not allow. Delete what stands before and after the data."
            )
    if 2 * sum(bool(records.FASTTEXT_LABEL.search(line)) for line in lines) > len(lines):
        return records.open_fasttext(path, encoding)
    return open_delimited(path, encoding, choices)


def is_table(path: Path) -> bool:
    """Whether a file, or a folder of parts, has columns where it might hold one text a line."""
    if path.is_dir():
        return is_in_parts(path) and all(map(is_table, files_under(path)))
    return path.is_file() and bool(
        _TABLE_NAME.search(path.name) or _magic(path) in (_PARQUET, *_WORKBOOKS)
    )


def is_in_parts(folder: Path) -> bool:
    """Whether a folder is one table as Spark writes it: numbered parts, or partitions."""
    inside = entries(folder)
    if all(entry.is_file() and PART_NAME.fullmatch(entry.name) for entry in inside):
        return bool(inside)
    if not all(entry.is_dir() and PARTITION.fullmatch(entry.name) for entry in inside):
        return (folder / "_SUCCESS").exists() and all(map(is_table, inside))
    return all(PART_NAME.fullmatch(file.name) or is_table(file) for file in files_under(folder))


def _magic(path: Path) -> bytes:
    with reading(path) as file:
        return file.read(4)


def _is_a_record(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
