"""Formats whose rows name their fields: JSON, JSON Lines and fastText's lines."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files import label_studio
from mvcnn_runtime.files.documents import find_records, follow
from mvcnn_runtime.files.sheet import NotInFile, Row, Several, Sheet, as_cell, bounded_lines
from mvcnn_runtime.files.text_file import read_lines

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")

Records = Callable[[], Iterable[tuple[int, Any]]]  # each with its line or number


def open_json_lines(path: Path, encoding: str, routes: list[str]) -> Sheet:
    """`routes` are the paths of the records inside each line, if the lines are not the records."""

    def lines() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(bounded_lines(path, encoding), 1):
            if line.strip():
                yield number, _parsed(path, line, number)

    def inner() -> Iterator[tuple[int, Any]]:
        found = (x for _, line in lines() for route in routes for x in follow(path, [line], route))
        return enumerate(found, 1)

    if routes and next(inner(), None) is None:
        raise NotInFile(f"{path}: no line has the path {routes[0]!r} that --records gives.")
    return sheet_of_records(path, inner if routes else lines)


def open_json(path: Path, encoding: str, routes: list[str]) -> Sheet:
    document = _parsed(path, "".join(read_lines(path, encoding)), 1)
    try:
        records = find_records(path, document, routes)
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply.") from None
    return sheet_of_records(path, lambda: enumerate(records, 1))


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno, text.rstrip().count("\n") + 1) - 1
        raise InputError(f"{path}, line {line}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply.") from None


def sheet_of_records(
    path: Path,
    records: Records,
    known_names: list[str] | None = None,
    label_names: Collection[str] = (),
) -> Sheet:
    """Each field is a column. Without `known_names`, the records are read once to find them."""
    names, controls = (known_names, []) if known_names else _field_names(records)

    def cells(record: Any) -> list[Any]:
        if (fields := _fields(record)) or isinstance(record, dict):
            return list(map(fields.get, names))
        return record if isinstance(record, list) else [record]

    def rows() -> Iterator[Row]:
        return (Row(number, list(map(as_cell, cells(record)))) for number, record in records())

    return Sheet(
        path, rows, names or None, label_names=[*label_names, *controls], is_of_records=True
    )


def _field_names(records: Records) -> tuple[list[str], list[str]]:
    """All the columns, and those that Label Studio's annotations fill."""
    filled: dict[str, bool] = {}
    controls: dict[str, Any] = {}
    has_tasks = False
    for _, record in records():
        if label_studio.is_task(record):
            controls |= label_studio.answers(record)
            has_tasks = True
        for name, value in _fields(record).items():
            filled[name] = filled.get(name) or value not in (None, [])
    if has_tasks and not controls:  # An empty column keeps another from being taken for the label.
        controls["annotations"] = None
        filled["annotations"] = False
    # An object that some records lack is no column beside those of its fields.
    outer = {name.rpartition(".")[0] for name in filled if "." in name}
    return [name for name in filled if filled[name] or name not in outer], list(controls)


def _fields(record: Any) -> dict[str, Any]:
    """An object's fields. Those of an object inside it, or of a list of them, are `outer.inner`."""
    if label_studio.is_task(record):
        record = {"id": record.get("id"), "data": record["data"]} | label_studio.answers(record)
    if isinstance(record, list) and any(isinstance(item, dict) for item in record):
        record = {str(number): item for number, item in enumerate(record, 1)}  # spaCy's pairs
    flat: dict[str, Any] = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            items = list(map(_fields, value))
            names = dict.fromkeys(name for item in items for name in item)
            value = {name: _gathered([item.get(name) for item in items]) for name in names}
        if not isinstance(value, dict):
            flat[key] = value
        elif value.keys() == {"choices"}:  # Label Studio writes a single choice without it.
            flat[key] = value["choices"]
        else:
            flat |= {f"{key}.{name}": item for name, item in _fields(value).items()}
    return flat


def _gathered(values: list[Any]) -> Any:
    """A field of each object in a list. One object's own list does not become a list of lists."""
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def open_fasttext(path: Path, encoding: str) -> Sheet:
    def rows() -> Iterator[Row]:
        for number, line in enumerate(bounded_lines(path, encoding), 1):
            labels = FASTTEXT_LABEL.findall(line)
            yield Row(
                number, [FASTTEXT_LABEL.sub("", line).strip(), Several(labels) if labels else ""]
            )

    return Sheet(path, rows, ["text", "label"])
