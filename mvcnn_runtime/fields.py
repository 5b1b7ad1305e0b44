"""Joins named fields, such as a subject and a body, into a text as training joined its columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.texts import as_rows

FIELDS_SIGNATURE = "fields"  # of a SavedModel


def joined(parts: Iterable[str]) -> str:
    return " ".join(filter(None, map(str.strip, parts)))


def with_fields_joined(texts: Any, fields: Sequence[str]) -> Any:
    """Returns a text for each dictionary, or each row of a table. Other texts stay as they are.

    Keys and columns that are not among `fields` are passed over.
    """
    if isinstance(texts, Mapping):
        columns = list(texts) if all(map(_is_a_column, texts.values())) else []
    else:
        columns = list(getattr(texts, "column_names", getattr(texts, "columns", [])))
    if fields and (len(columns) > 1 or set(columns) & set(fields) - {"text"}):
        _check_has(columns, fields, "The table")
        parts = [as_rows(texts[name], "texts") for name in fields]
        if len(set(map(len, parts))) > 1:
            raise InputError(f"The columns {list(fields)} differ in length.")
        return [_text(row, at) for at, row in enumerate(zip(*parts, strict=True))]
    if not isinstance(texts, list | tuple) or not (texts and isinstance(texts[0], Mapping)):
        return texts
    return [_of_record(record, fields or ("text",), at) for at, record in enumerate(texts)]


def _is_a_column(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _of_record(record: Any, fields: Sequence[str], position: int) -> Any:
    if not isinstance(record, Mapping):
        return record
    names = ("text",) if record.keys() == {"text"} else fields
    _check_has(list(record), names, f"Text {position}")
    return _text([record[name] for name in names], position)


def _check_has(given: list[Any], fields: Sequence[str], what: str) -> None:
    if lacking := [name for name in fields if name not in given]:
        raise InputError(
            f"{what} lacks {lacking[0]!r}. The model was trained on {list(fields)}, so give each "
            'of those, with "" or None for an empty one.'
        )


def _text(values: Iterable[Any], position: int) -> str:
    parts = []
    for value in values:
        if isinstance(value, str | bytes):
            parts.append(value if isinstance(value, str) else value.decode(errors="replace"))
        # pandas has NaN or NA for an empty cell.
        elif value is not None and str(value) not in ("nan", "<NA>"):
            raise InputError(f"A field of text {position} is {value!r:.60}, not a string.")
    return joined(parts)
