"""Opens users' text files, whatever their encoding or compression."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from mvcnn_runtime.errors import InputError

logger = logging.getLogger(__name__)

_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "cp1252",
    "cp1250",
    "cp1251",
    "gb18030",
    "cp932",
]
_SAMPLE_BYTES = 8 << 20
_GZIP_MAGIC = b"\x1f\x8b"

Bytes = io.BufferedReader | gzip.GzipFile


@contextmanager
def reading(path: Path) -> Iterator[Bytes]:
    """The file's bytes, unpacked if it is gzip."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}.") from None


def read_lines(path: Path, encoding: str | None = None, longest: int = -1) -> Iterator[str]:
    """The file's lines with their endings. One of over `longest` characters comes in pieces."""
    try:
        if encoding is None:
            encoding = detect_encoding(path)
        with reading(path) as data, io.TextIOWrapper(data, encoding, newline="") as file:
            yield file.readline(longest).removeprefix("\ufeff")
            yield from iter(lambda: file.readline(longest), "")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}). Pass --encoding.") from None


def detect_encoding(path: Path, notice: bool = True) -> str:
    with reading(path) as file:
        sample = file.read(_SAMPLE_BYTES)
    if not sample:
        return "utf-8"
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise InputError(f"{path} is not a text file. Save it as plain text or CSV.")
    if found["encoding"] == "ascii":
        return "utf-8"  # the sample is only the start of the file
    if notice and not found["encoding"].lower().startswith("utf"):
        logger.warning(
            "%s: read as %s. If that is wrong, pass --encoding.", path, found["encoding"]
        )
    return found["encoding"]
