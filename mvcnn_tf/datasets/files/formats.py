"""Tells a file's format from its contents, since names are often missing or wrong."""

import itertools
import json
import re
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_tf.datasets.files import records
from mvcnn_tf.datasets.files.delimited import open_delimited
from mvcnn_tf.datasets.files.sheet import Choices, Sheet
from mvcnn_tf.datasets.text_file import detect_encoding, read_lines, reading

_TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".ndjson",
    ".parquet",
    ".xlsx",
    ".xls",
    ".ods",
}
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*"|\[|"|\]))')
_WRAPPER = re.compile(r"\s*(```|~~~|#|//|/\*)")  # a Markdown fence, or a comment
_PEEK = 1 << 16


def open_sheet(path: Path, choices: Choices) -> Sheet:
    magic = _magic(path)
    if magic == _PARQUET:
        return records.open_parquet(path)
    if magic in _WORKBOOKS:
        return records.open_workbook(path, choices.sheet)
    encoding = choices.encoding or detect_encoding(path)
    lines = list(itertools.islice(filter(str.strip, read_lines(path, encoding, _PEEK)), 20))
    if _JSON_START.match("".join(lines)):
        whole = list(itertools.islice(filter(str.strip, read_lines(path, encoding)), 2))
        several = len(whole) > 1 and _is_a_record(whole[0])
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
    return open_delimited(path, encoding)


def is_table(path: Path) -> bool:
    """Whether a file has columns, where it might as well hold one text a line."""
    named = not _TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes))
    return path.is_file() and (named or _magic(path) in (_PARQUET, *_WORKBOOKS))


def _magic(path: Path) -> bytes:
    with reading(path) as file:
        return file.read(4)


def _is_a_record(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
