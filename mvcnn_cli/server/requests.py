"""The texts in the body of a predict request. Errors go to the client, and never to the log."""

import base64
import codecs
import contextlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import orjson
from starlette.exceptions import HTTPException

from mvcnn_runtime.fields import FIELDS_SIGNATURE, joined

SIGNATURE = "serving_default"
INPUT = "text"

_KEYS = ("instances", "inputs", "signature_name", "top_k")
_JSON_TYPES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    type(None): "null",
}


@dataclass(frozen=True)
class Texts:
    """`in_rows` is for the `instances` form, whose answer has one object for each text.

    `top_k` is how many of the most probable classes are wanted, if not all.
    """

    values: list[str | bytes]
    in_rows: bool
    top_k: int | None = None


def read_texts(body: bytes, most: int, fields: tuple[str, ...]) -> Texts:
    """A text may be given as the model's `fields`, whichever signature the request names."""
    document = _parsed(body.removeprefix(codecs.BOM_UTF8))
    if not isinstance(document, dict):
        raise _bad(f'The body is {_kind(document)}. Send an object: {{"instances": ["a text"]}}.')
    for key in document:
        if key not in _KEYS:
            raise _bad(f"The body has the unknown key {key!r:.60}. It may have {list(_KEYS)}.")
    if "signature_name" in document:
        _check_signature(document["signature_name"], fields)
    top_k = document.get("top_k")
    if top_k is not None and (type(top_k) is not int or top_k < 1):
        raise _bad("'top_k' must be a whole number, 1 or more.")
    if ("instances" in document) == ("inputs" in document):
        raise _bad("The body needs exactly one of the keys 'instances' and 'inputs'.")
    if "instances" in document:
        rows = _batch(document["instances"], "instances", most)
        return Texts(_from_rows(rows, fields), True, top_k)
    return Texts(_from_columns(document["inputs"], fields, most), False, top_k)


def _check_signature(name: Any, fields: tuple[str, ...]) -> None:
    known = [SIGNATURE, FIELDS_SIGNATURE] if fields else [SIGNATURE]
    if not isinstance(name, str):
        raise _bad(f"'signature_name' is {_kind(name)}. It must be a string.")
    if name and name not in known:
        raise _bad(f"There is no signature {name!r:.60}. This server has {known}.")


def _parsed(body: bytes) -> Any:
    """Takes stray bytes and halves of characters, which the tokenizer reads as spaces.

    TF Serving does not check that a body is UTF-8. orjson does, so such a body needs the slower
    parser.
    """
    with contextlib.suppress(orjson.JSONDecodeError):
        return orjson.loads(body)
    try:
        return json.loads(body.decode(errors="replace"))
    except RecursionError:
        raise _bad("The body is not valid JSON: it is nested too deeply.") from None
    except ValueError as error:
        raise _bad(f"The body is not valid JSON: {error}.") from None


def _batch(value: Any, key: str, most: int) -> list[Any]:
    if not isinstance(value, list):
        raise _bad(f"'{key}' is {_kind(value)}. It must be a list, with one item for each text.")
    if len(value) > most:
        raise HTTPException(
            413, f"The batch has {len(value):,} texts, and the limit is {most:,}. Send it in parts."
        )
    return value


def _from_rows(rows: list[Any], fields: tuple[str, ...]) -> list[str | bytes]:
    if not rows:
        raise _bad("'instances' is empty. It needs at least one text.")
    if not _is_named(rows[0]):
        return _texts(rows, "instances")
    texts = []
    for number, row in enumerate(rows):
        place = f"Item {number} of 'instances'"
        if not isinstance(row, dict):
            raise _bad(f"{place} must be an object, or else every item must be a string.")
        if row.keys() == {INPUT}:
            texts.append(_text(row[INPUT], place))
        else:
            _check_keys(row, fields, place)
            texts.append(_joined([row[name] for name in fields], place))
    return texts


def _from_columns(inputs: Any, fields: tuple[str, ...], most: int) -> list[str | bytes]:
    if not _is_named(inputs):
        return _texts(_batch(inputs, "inputs", most), "inputs")
    if inputs.keys() == {INPUT}:
        return _texts(_batch(inputs[INPUT], f"inputs.{INPUT}", most), f"inputs.{INPUT}")
    _check_keys(inputs, fields, "'inputs'")
    columns = [_batch(inputs[name], f"inputs.{name}", most) for name in fields]
    if len(set(map(len, columns))) > 1:
        raise _bad("The lists in 'inputs' differ in length.")
    rows = enumerate(zip(*columns, strict=True))
    return [_joined(row, f"Item {number} of 'inputs'") for number, row in rows]


def _check_keys(given: Collection[str], fields: tuple[str, ...], place: str) -> None:
    """A key that was passed over would give the answer for only a part of the text."""
    unknown = [key for key in given if key not in (fields or (INPUT,))]
    lacking = [name for name in fields or (INPUT,) if name not in given]
    if unknown or lacking:
        fault = f"has the unknown key {unknown[0]!r:.60}" if unknown else f"lacks {lacking[0]!r}"
        others = f"the keys {list(fields)}, or " if fields else ""
        raise _bad(f"{place} {fault}. The model takes {others}the one key {INPUT!r}.")


def _joined(values: Collection[Any], place: str) -> str:
    """A field that is null is empty, as an empty cell was in training."""
    parts = (_text(value, f"A field of {place.lower()}") for value in values if value is not None)
    return joined(x if isinstance(x, str) else x.decode(errors="replace") for x in parts)


def _text(value: Any, place: str) -> str | bytes:
    return value if isinstance(value, str) else _decoded(value, place)


def _texts(values: list[Any], key: str) -> list[str | bytes]:
    return [
        value if isinstance(value, str) else _decoded(value, f"Item {number} of '{key}'")
        for number, value in enumerate(values)
    ]


def _decoded(value: Any, place: str) -> bytes:
    if not _is_base64(value):
        raise _bad(f'{place} is {_kind(value)}. A text is a string, or {{"b64": "..."}}.')
    # TF Serving's decoder skips white space, and does not insist on padding.
    digits = "".join(value["b64"].split())
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise _bad(f"{place} is not valid base64.") from None


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("b64"), str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _kind(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "a number")


def _bad(cause: str) -> HTTPException:
    return HTTPException(400, cause)
