"""Tells a file's format from its contents, since names are often missing or wrong."""

import itertools
import json
import re
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files import arrow, records
from mvcnn_runtime.files.delimited import open_delimited
from mvcnn_runtime.files.listing import entries, files_under
from mvcnn_runtime.files.names import TEXT_NAMES, has_column_word
from mvcnn_runtime.files.parts import PART_NAME, PARTITION, open_parts
from mvcnn_runtime.files.sheet import Choices, Sheet, as_list
from mvcnn_runtime.files.text_file import detect_encoding, read_lines, reading
from mvcnn_runtime.files.workbook import open_workbook

_TABLE_NAME = re.compile(r"\.([ct]sv|jsonl?|ndjson|parquet|xlsx?|ods)(\.|$)", re.IGNORECASE)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*"|\[|"|\]))')
_WRAPPER = re.compile(r"\s*(```|~~~|#|//|/\*)")  # a Markdown fence, or a comment
_MARKUP = re.compile(r"""<\?xml |nlu:\s*$|## intent:|\[?\{'\w+': """)
_LABELS = r'"?__label__[^\s,;|"]+(?:[ ,;|]__label__[^\s,;|"]+)*"?'
_LABEL_CELL = re.compile(rf"(?:^|[\t,;|]){_LABELS}[\t,;|](?!__label__)|[\t,;|]{_LABELS}\s*$")
_PEEK = 1 << 16


def open_sheet(path: Path, choices: Choices) -> Sheet:
    if path.is_dir() and (files := files_under(path)):
        return open_parts(path, files, choices, open_sheet)
    magic = _start(path, 8)
    if magic.startswith(arrow.MAGIC_NUMBERS):
        return arrow.open_arrow(path, magic)
    if magic.startswith(_WORKBOOKS):
        return open_workbook(path, choices.sheet)
    encoding = choices.encoding or detect_encoding(path)
    lines = list(itertools.islice(filter(str.strip, read_lines(path, encoding, _PEEK)), 20))
    if _JSON_START.match("".join(lines)):
        first_two = list(itertools.islice(filter(str.strip, read_lines(path, encoding)), 2))
        several = len(first_two) > 1 and _is_a_record(first_two[0])
        routes = list(map(str, as_list(choices.records)))
        return (records.open_json_lines if several else records.open_json)(path, encoding, routes)
    if len(lines) > 1 and _WRAPPER.match(lines[0]):
        rest = "".join(itertools.dropwhile(_WRAPPER.match, lines))
        if _JSON_START.match(rest):
            raise InputError(
                f"{path} looks like JSON, but starts with {lines[0].strip()!r:.40}, which JSON "
                "does not allow. Delete what stands before and after the data."
            )
    if choices.delimiter is None and any(map(_MARKUP.match, lines[:5])):
        raise InputError(
            f"{path} looks like XML, YAML, Markdown or Python, and those are not read. Export it "
            "as JSON or CSV. If it is a table, pass --delimiter."
        )
    if _is_fasttext(lines) and not _has_label_cells(lines):
        return records.open_fasttext(path, encoding)
    return open_delimited(path, encoding, choices)


def is_table(path: Path) -> bool:
    """Whether a file, or a folder of parts, has columns where it might hold one text a line."""
    if path.is_dir():
        return is_in_parts(path) and all(map(is_table, files_under(path)))
    if not path.is_file():
        return False
    if _TABLE_NAME.search(path.name):
        return True
    start = _start(path, _PEEK)
    if start.startswith(_WORKBOOKS + arrow.MAGIC_NUMBERS):
        return True
    # Without its zero bytes, UTF-16 shows the same names and punctuation as any other encoding.
    top = start.replace(b"\0", b"").decode(errors="ignore").removeprefix("\ufeff")
    lines = list(filter(str.strip, re.split("[\r\n]", top)))[:20]
    if not lines:
        return False
    are_records = all(line.startswith('{"') for line in lines) and _is_a_record(lines[0])
    is_document = bool(re.match(r'\s*(\[\s*\{\s*"|\{\s*[\r\n]\s*")', top))
    has_label_cells = _is_fasttext(lines) and _has_label_cells(lines)
    return are_records or is_document or _is_header(lines[0]) or has_label_cells


def is_in_parts(folder: Path) -> bool:
    """Whether a folder is one table as Spark writes it: numbered parts, or partitions."""
    inside = entries(folder)
    if all(entry.is_file() and PART_NAME.fullmatch(entry.name) for entry in inside):
        return bool(inside)
    if not all(entry.is_dir() and PARTITION.fullmatch(entry.name) for entry in inside):
        return (folder / "_SUCCESS").exists() and all(map(is_table, inside))
    return all(PART_NAME.fullmatch(file.name) or is_table(file) for file in files_under(folder))


def _is_fasttext(lines: list[str]) -> bool:
    return 2 * sum("__label__" in line for line in lines) > len(lines)


def _has_label_cells(lines: list[str]) -> bool:
    """Whether the labels are a table's column, with a delimiter where fastText has a space."""
    labelled = [line for line in lines if "__label__" in line]
    is_tabbed = any(re.search(r"__label__\S+\t__label__", line) for line in labelled)
    return not is_tabbed and 2 * sum(bool(_LABEL_CELL.search(x)) for x in labelled) > len(labelled)


def _is_header(line: str) -> bool:
    names = [name.strip('"') for name in re.split("[\t,;|]", line.rstrip())]
    names_a_text = not TEXT_NAMES.isdisjoint(map(str.casefold, names))
    is_prose = any(name.startswith(" ") for name in names)
    return names_a_text and not is_prose and sum(map(has_column_word, names)) > 1


def _start(path: Path, size: int) -> bytes:
    with reading(path) as file:
        return file.read(size)


def _is_a_record(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
