"""Parquet and Arrow files, with the class names that Hugging Face keeps in their schemas."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.records import sheet_of_records
from mvcnn_runtime.files.sheet import Sheet

_PARQUET = b"PAR1"
_ARROW_FILE = b"ARROW1\0\0"
_ARROW_STREAM = b"\xff\xff\xff\xff"
MAGIC_NUMBERS = (_PARQUET, _ARROW_FILE, _ARROW_STREAM)

_NOT_LABELLED = -1


def open_arrow(path: Path, magic: bytes) -> Sheet:
    """`magic` is the file's first eight bytes."""
    with _opened(path, magic) as (schema, _):
        classes = _class_names(schema.metadata or {})
        is_nested = any(field.type.num_fields for field in schema)

    def records() -> Iterator[tuple[int, Any]]:
        with _opened(path, magic) as (_, batches):
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
            for number, row in enumerate(rows, 1):
                for column in classes.keys() & row.keys():
                    row[column] = _named(row[column], classes[column], path, number)
                yield number, row

    return sheet_of_records(path, records, None if is_nested else schema.names, list(classes))


@contextmanager
def _opened(path: Path, magic: bytes) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The file's schema and its batches of rows."""
    kind = "Parquet" if magic.startswith(_PARQUET) else "Arrow"
    try:
        import pyarrow
        from pyarrow import ipc, parquet
    except ImportError:  # It is too large for the install that only answers.
        raise InputError(f"{path} is a {kind} file. To read it, run: pip install pyarrow") from None
    try:
        with path.open("rb") as file:
            if magic.startswith(_PARQUET):
                table = parquet.ParquetFile(file)
                yield table.schema_arrow, table.iter_batches(4096)
            elif magic == _ARROW_FILE:
                table = ipc.open_file(file)
                yield table.schema, map(table.get_batch, range(table.num_record_batches))
            else:
                table = ipc.open_stream(file)
                yield table.schema, iter(table)
    except (pyarrow.ArrowException, OSError, KeyError) as error:  # a map that has a key twice
        raise InputError(f"{path} is a damaged {kind} file: {error}") from None


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """The names of each column that is a `ClassLabel`, or a list of them."""
    try:
        features = dict(json.loads(metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}
    classes = {}
    for column, feature in features.items():
        if isinstance(feature, list) and len(feature) == 1:
            feature = feature[0]
        if isinstance(feature, dict):
            feature = feature.get("feature", feature)
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            classes[column] = feature.get("names") or range(feature.get("num_classes", 0))
    return {column: list(map(str, names)) for column, names in classes.items()}


def _named(value: Any, names: list[str], path: Path, row: int) -> Any:
    if value in (None, _NOT_LABELLED, [_NOT_LABELLED]):
        return None
    if isinstance(value, list):
        return [_named(item, names, path, row) for item in value]
    if not isinstance(value, int):
        return value
    if not 0 <= value < len(names):
        raise InputError(
            f"{path}, row {row}: the label is {value}, but the file names only {len(names)} "
            "classes. Export it again."
        )
    return names[value]
