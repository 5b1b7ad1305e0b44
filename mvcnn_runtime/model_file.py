"""Reads and writes `model.safetensors`: named arrays, and a description of them in JSON."""

import dataclasses
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from mvcnn_runtime.atomic import staged
from mvcnn_runtime.errors import InputError
from mvcnn_runtime.provenance import Provenance, content_id

FILE_NAME = "model.safetensors"
FORMAT_VERSION = 2

_METADATA_KEY = "mvcnn"
_DTYPES = ("F32", "I8", "I16", "I32", "U8", "U32")

PathLike = str | os.PathLike[str]


class Contents(NamedTuple):
    """What a file holds. `mvcnn_runtime.planning` says what it means, and checks it."""

    description: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write(contents: Contents, path: Path) -> None:
    """Replaces `path` in one step, or not at all."""
    with staged(path) as draft:
        draft.write_bytes(_as_bytes(contents))


def size_of(contents: Contents) -> int:
    """That of the file that `write` makes."""
    return len(_as_bytes(contents))


def read(path: PathLike) -> Contents:
    """Copies the file into memory. One that was mapped would crash us if it were overwritten."""
    with _opened(path) as (file, header):
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {header['format_version']}, and this version of the package "
                f"reads formats up to {FORMAT_VERSION}. Upgrade the package."
            )
        names = file.keys()
        if any(file.get_slice(name).get_dtype() not in _DTYPES for name in names):
            raise damaged(path, "an array is of an unknown type")
        contents = Contents(header["description"], {name: file.get_tensor(name) for name in names})
    if header.get("checksum") != _checksum(contents):
        raise damaged(path, "its checksum does not match its contents")
    return contents


def read_source(path: PathLike) -> Any:
    """The record of the `model.keras` that the file came from, or None. No array is read."""
    with _opened(path) as (_, header):
        return header["description"].get("source")


def read_provenance(path: PathLike) -> Provenance:
    """No array is read, unless the file is from a release that recorded no id."""
    with _opened(path) as (_, header):
        description = header["description"]
    contents = Contents(description, {}) if "provenance" in description else read(path)
    try:
        return provenance_of(contents)
    except InputError as error:
        raise damaged(path, error) from None


def provenance_of(contents: Contents) -> Provenance:
    provenance = Provenance.from_json(contents.description.get("provenance", {}))
    return provenance if provenance.id else dataclasses.replace(provenance, id=_id_of(contents))


def with_own_id(contents: Contents) -> Contents:
    """For contents that were rounded or pruned."""
    provenance = provenance_of(contents).made_smaller(_id_of(contents))
    return Contents(contents.description | {"provenance": provenance.as_json()}, contents.arrays)


def _id_of(contents: Contents) -> str:
    return content_id(contents.description | {"provenance": None, "source": None}, contents.arrays)


def is_model_file(path: PathLike) -> bool:
    """Whether this project wrote the file. Other libraries give theirs the same name."""
    try:
        with _opened(path):
            return True
    except InputError:
        return False


def damaged(path: PathLike, cause: object) -> InputError:
    return InputError(f"{path} is damaged: {cause}. Copy it again, or export the model again.")


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path}. `mvcnn export --format runtime` writes one.")
    try:
        open(path, "rb").close()  # The library would call a forbidden file a missing one.
        with safetensors.safe_open(path, "numpy", backend="pread") as file:
            yield file, _header(path, file.metadata() or {})
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (safetensors.SafetensorError, ValueError, OverflowError, RecursionError) as error:
        raise damaged(path, f"{error!s:.200}") from error


def _header(path: PathLike, metadata: dict[str, str]) -> dict[str, Any]:
    if _METADATA_KEY not in metadata:
        raise InputError(
            f"{path} is not one of this package's models. `mvcnn export --format runtime` "
            "writes one."
        )
    match json.loads(metadata[_METADATA_KEY]):
        case {"format_version": int(version), "description": dict()} as header if version > 0:
            return dict(header)
    raise damaged(path, "it has no description")


def _as_bytes(contents: Contents) -> bytes:
    header = {
        "format_version": FORMAT_VERSION,
        "checksum": _checksum(contents),
        "description": contents.description,
    }
    return safetensors.numpy.save(contents.arrays, {_METADATA_KEY: json.dumps(header)})


def _checksum(contents: Contents) -> int:
    checksum = zlib.crc32(json.dumps(contents.description).encode())
    for name, array in sorted(contents.arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).data, checksum)
    return checksum
