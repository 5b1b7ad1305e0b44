"""Formats whose rows name their fields: JSON, JSON Lines, Parquet and fastText's lines."""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.columns import has_usual_name
from mvcnn_runtime.files.sheet import Row, Several, Sheet, as_cell, bounded_lines
from mvcnn_runtime.files.text_file import read_lines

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
    if values and all(isinstance(v, dict) and v.keys() & values[0].keys() for v in values):
        inner = dict.fromkeys(key for value in values for key in value)
        if _likeness_to_names(inner) > _likeness_to_names(document):
            return values  # by row
        return [{name: column.get(key) for name, column in document.items()} for key in inner]
    if values and all(isinstance(value, list) for value in values):
        is_named = not document.keys().isdisjoint(("text", "label", "labels"))
        if len(set(map(len, values))) == 1 and (is_named or _has_short_column(values)):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [{"text": text, "label": name} for name in document for text in document[name]]
    return [document]


def _likeness_to_names(keys: Collection[str]) -> tuple[int, ...]:
    """Of a table's two sets of keys, one names the columns and the other the rows."""
    are_numbers = all(map(str.isdecimal, keys))
    are_ids = all(re.search(r"\d", key) for key in keys)
    return any(map(has_usual_name, keys)), not are_numbers, not are_ids, -len(keys)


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


def _of_records(path: Path, records: Records, known_names: list[str] | None = None) -> Sheet:
    names = known_names or _field_names(records)

    def cells(record: Any) -> list[Any]:
        if (fields := _fields(record)) or isinstance(record, dict):
            return list(map(fields.get, names))
        return record if isinstance(record, list) else [record]

    def rows() -> Iterator[Row]:
        return (Row(number, list(map(as_cell, cells(record)))) for number, record in records())

    return Sheet(path, rows, names or None)


def _field_names(records: Records) -> list[str]:
    """An object that some records lack is no column beside those of its fields."""
    filled: dict[str, bool] = {}
    for _, record in records():
        for name, value in _fields(record).items():
            filled[name] = filled.get(name) or value not in (None, [])
    outer = {name.rpartition(".")[0] for name in filled if "." in name}
    return [name for name in filled if filled[name] or name not in outer]


def _fields(record: Any) -> dict[str, Any]:
    """An object's fields. Those of an object inside it, or of a list of them, are `outer.inner`."""
    if isinstance(record, list) and any(isinstance(item, dict) for item in record):
        record = {str(number): item for number, item in enumerate(record, 1)}  # spaCy's pairs
    flat: dict[str, Any] = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            items = list(map(_fields, value))
            names = dict.fromkeys(name for item in items for name in item)
            value = {name: [item.get(name) for item in items] for name in names}
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": item for name, item in _fields(value).items()}
        else:
            flat[key] = value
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
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:  # It is too large for the install that only answers.
        raise InputError(
            f"{path} is a Parquet file. To read it, run: pip install pyarrow"
        ) from None

    def records() -> Iterator[tuple[int, Any]]:
        try:
            with parquet.ParquetFile(path) as file:
                batches = file.iter_batches(4096)
                lists = (batch.to_pylist(maps_as_pydicts="strict") for batch in batches)
                yield from enumerate(itertools.chain.from_iterable(lists), 1)
        except (pyarrow.ArrowException, KeyError) as error:  # a map that has a key twice
            raise InputError(f"{path} is a damaged Parquet file: {error}") from None

    try:
        schema = parquet.read_schema(path)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from None
    is_nested = any(map(pyarrow.types.is_nested, schema.types))
    return _of_records(path, records, None if is_nested else schema.names)
