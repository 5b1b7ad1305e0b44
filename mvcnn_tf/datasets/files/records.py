"""JSON, JSON Lines, fastText's lines, Parquet and Excel."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError, unknown_name
from mvcnn_tf.datasets.files.sheet import Column, NotInFile, Row, Several, Sheet, bounded_lines
from mvcnn_tf.datasets.text_file import read_lines

logger = logging.getLogger(__name__)

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")

Records = Callable[[], Iterable[tuple[int, Any]]]  # each with its line or number


def open_json_lines(path: Path, encoding: str) -> Sheet:
    def records() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(bounded_lines(path, encoding), 1):
            if line.strip():
                yield number, _parsed(path, line, number)

    return _of_records(path, records)


def open_json(path: Path, encoding: str) -> Sheet:
    """A list of records, or one of the shapes that pandas writes."""
    document = _parsed(path, "".join(read_lines(path, encoding)), 1)
    records = _unwrapped(document) if isinstance(document, dict) else document
    return _of_records(path, lambda: enumerate(records, 1))


def _unwrapped(document: dict[str, Any]) -> list[Any]:
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(map(str, document["columns"]), r, strict=False)) for r in document["data"]]
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict | list)]
    if len(tables) == 1 and not any(isinstance(v, list) and v is not tables[0] for v in values):
        return tables[0]
    if values and all(isinstance(value, dict) for value in values):
        if all(map(str.isdecimal, document)) and not all(map(str.isdecimal, values[0])):
            return values  # by row
        return [{name: column.get(key) for name, column in document.items()} for key in values[0]]
    if values and all(isinstance(value, list) for value in values):
        if len({len(value) for value in values}) == 1 and _has_short_column(values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [{"text": text, "label": name} for name in document for text in document[name]]
    return [document]


def _has_short_column(columns: list[list[Any]]) -> bool:
    """Lists of texts by class have none whose values repeat as labels do."""
    return any(len(set(map(str, column))) <= max(len(column) / 2, 2) for column in columns)


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno, text.rstrip().count("\n") + 1) - 1
        raise InputError(f"{path}, line {line}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply.") from None


def _of_records(path: Path, records: Records) -> Sheet:
    names = list(dict.fromkeys(key for _, record in records() for key in _fields(record)))

    def cells(record: Any) -> list[Any]:
        if isinstance(record, dict):
            return list(map(_fields(record).get, names))
        return record if isinstance(record, list) else [record]

    def rows() -> Iterator[Row]:
        return (Row(number, list(map(_cell, cells(record)))) for number, record in records())

    return Sheet(path, rows, names or None)


def _fields(record: Any) -> dict[str, Any]:
    """An object's fields; those of an object inside it are named `outer.inner`."""
    flat: dict[str, Any] = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        inner = {f"{key}.{name}": item for name, item in _fields(value).items()}
        flat |= inner if isinstance(value, dict) else {key: value}
    return flat


def open_fasttext(path: Path, encoding: str) -> Sheet:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(bounded_lines(path, encoding), 1):
            labels = FASTTEXT_LABEL.findall(line)
            yield Row(
                number, [FASTTEXT_LABEL.sub("", line).strip(), Several(labels) if labels else ""]
            )

    return Sheet(path, rows, ["text", "label"])


def open_parquet(path: Path) -> Sheet:
    import pyarrow
    from pyarrow import parquet

    def rows() -> Iterator[Row]:
        try:
            with parquet.ParquetFile(path) as file:
                records = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
                for number, record in enumerate(records, 1):
                    yield Row(number, list(map(_cell, record.values())))
        except pyarrow.ArrowException as error:
            raise InputError(f"{path} is a damaged Parquet file: {error}") from None

    try:
        return Sheet(path, rows, parquet.read_schema(path).names)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from None


def open_workbook(path: Path, wanted: Column | None) -> Sheet:
    """By default, the sheet with the most rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{path} is not a workbook that can be read ({error}). If it is an archive, unpack it."
        ) from None
    names = list(sheets)
    if wanted is None:
        name = max(names, key=lambda name: sheets[name].height)
        if sum(sheet.height > 0 for sheet in sheets.values()) > 1:
            logger.warning(
                "%s: read the sheet %r, of %s. --sheet picks another.", path, name, names
            )
    else:
        by_key = {str(n): name for n, name in enumerate(names, 1)}
        by_key |= {name.casefold(): name for name in names if isinstance(wanted, str)}
        if str(wanted).casefold() not in by_key:
            raise NotInFile(f"{path}: {unknown_name('sheet', wanted, names)}")
        name = by_key[str(wanted).casefold()]
    values = sheets[name].to_python(skip_empty_area=False)
    return Sheet(path, lambda: (Row(n, list(map(_cell, row))) for n, row in enumerate(values, 1)))


def _cell(value: Any) -> str:
    """As the value would stand in a CSV file."""
    if isinstance(value, list):
        return Several([_cell(item) for item in value])
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
