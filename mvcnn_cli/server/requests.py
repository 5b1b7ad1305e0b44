"""The texts in the body of a predict request. Errors go to the client, and never to the log."""

import base64
import codecs
import contextlib
import json
from dataclasses import dataclass
from typing import Any

import orjson
from starlette.exceptions import HTTPException

from mvcnn_cli.server.signature import INPUT, SIGNATURE

_JSON_TYPES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    type(None): "null",
}


@dataclass(frozen=True)
class Texts:
    """`in_rows` is for the `instances` form, whose answer has one object for each text."""

    values: list[str | bytes]
    in_rows: bool


def read_texts(body: bytes, most: int) -> Texts:
    document = _parsed(body.removeprefix(codecs.BOM_UTF8))
    if not isinstance(document, dict):
        raise _bad(f'The body is {_kind(document)}. Send an object: {{"instances": ["a text"]}}.')
    name = document.get("signature_name", "")
    if not isinstance(name, str):
        raise _bad(f"'signature_name' is {_kind(name)}. It must be a string.")
    if name not in ("", SIGNATURE):
        raise _bad(f"There is no signature {name!r:.60}. The only one is {SIGNATURE!r}.")
    if ("instances" in document) == ("inputs" in document):
        raise _bad("The body needs exactly one of the keys 'instances' and 'inputs'.")
    if "instances" in document:
        return Texts(_from_rows(_batch(document["instances"], "instances", most)), in_rows=True)

    column, key = document["inputs"], "inputs"
    if _is_named(column):
        if INPUT not in column:
            raise _bad(f"'inputs' lacks the model's one input, {INPUT!r}.")
        column, key = column[INPUT], f"inputs.{INPUT}"
    return Texts(_texts(_batch(column, key, most), key), in_rows=False)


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


def _from_rows(rows: list[Any]) -> list[str | bytes]:
    if not rows:
        raise _bad("'instances' is empty. It needs at least one text.")
    if not _is_named(rows[0]):
        return _texts(rows, "instances")
    for number, row in enumerate(rows):
        if not isinstance(row, dict) or row.keys() != {INPUT}:
            raise _bad(
                f"Item {number} of 'instances' must be an object with the one key {INPUT!r}, or "
                "else every item must be a string."
            )
    return _texts([row[INPUT] for row in rows], "instances")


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
