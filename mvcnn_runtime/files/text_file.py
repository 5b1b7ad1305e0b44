"""Opens users' text files, whatever their encoding or compression."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mvcnn_runtime.errors import InputError

logger = logging.getLogger(__name__)

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_CODE_PAGES = [*(f"cp{n}" for n in range(1250, 1258)), "cp874", "cp932", "cp949", "gb18030", "big5"]
# From so many different foreign words on: the least confidence, and its least ratio to the next.
_EVIDENCE = ((1, 0.05, 2.25), (5, 0.1, 1.3), (15, 0.1, 1.1))
_SAMPLE_BYTES = 8 << 20
_BLOCK_BYTES = 1 << 10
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
    with _decoding(path, encoding) as file:
        yield file.readline(longest).removeprefix("\ufeff")
        yield from iter(lambda: file.readline(longest), "")


def read_blocks(path: Path, encoding: str | None, characters: int) -> Iterator[str]:
    """The file's text, in pieces of so many characters."""
    with _decoding(path, encoding) as file:
        yield file.read(characters).removeprefix("\ufeff")
        yield from iter(lambda: file.read(characters), "")


@contextmanager
def _decoding(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    try:
        if encoding is None:
            encoding = detect_encoding(path)
        with reading(path) as data, io.TextIOWrapper(data, encoding, newline="") as file:
            yield file
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end + 10]
        raise InputError(
            f"{path} is not {encoding} text: it has the byte 0x{error.object[error.start]:02x} in "
            f"{repr(near)[1:]}. Correct that, or pass --encoding."
        ) from None
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}). Pass --encoding.") from None


def detect_encoding(path: Path, notice: bool = True) -> str:
    sample = _sample(path)
    encoding = _detected(sample)
    if encoding is None:
        raise InputError(
            f"{path} is not a text file. Save it as plain text or CSV. If it is UTF-16 without a "
            "byte-order mark, pass --encoding utf-16-le."
        )
    if encoding.lower().startswith("utf"):
        return encoding
    if sample.isascii():
        return "utf-8"
    if _is_mostly_utf8(sample):
        raise InputError(
            f"{path} is UTF-8 in part, but has bytes that are not. Pass --encoding utf-8 to see "
            "where, or --encoding with its code page."
        )
    if (code_page := _code_page(sample)) is None:
        raise InputError(
            f"{path} is not UTF-8, and its encoding is in doubt. Pass --encoding, such as "
            "--encoding cp1252, or save it as UTF-8."
        )
    if notice:
        logger.warning("%s: read as %s.", path, code_page)
    return code_page


def _code_page(sample: bytes) -> str | None:
    """The code page that clearly fits better than any that would give other letters.

    English lines fit them all, and would drown a few foreign ones, so they are left out.
    """
    import chardet

    whole_lines = sample.splitlines()[: -1 if len(sample) >= _SAMPLE_BYTES else None] or [sample]
    lines = dict.fromkeys(line for line in whole_lines if not line.isascii())
    foreign = b"\n".join(lines)
    found = chardet.detect_all(
        foreign,
        ignore_threshold=True,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_CODE_PAGES,
        no_match_encoding=None,
    )
    readings: dict[str, tuple[str, float]] = {}
    for each in found:
        if encoding := each["encoding"]:
            readings.setdefault(foreign.decode(encoding, "replace"), (encoding, each["confidence"]))
    if not readings:
        return None
    (best, confidence), *others = readings.values()
    rival = others[0][1] if others else 0
    count = len({word for word in foreign.split() if not word.isascii()})
    is_clear = any(
        count >= words and confidence >= least and confidence > lead * rival
        for words, least, lead in _EVIDENCE
    )
    return best if is_clear else None


def is_unicode(path: Path) -> bool:
    """Whether it is UTF-8 or UTF-16, if only with stray bytes."""
    sample = _sample(path)
    found = _detected(sample) or ""
    return sample.isascii() or found.lower().startswith("utf") or _is_mostly_utf8(sample)


def _sample(path: Path) -> bytes:
    """From just before the first byte that is not ASCII, since chardet weighs only the start."""
    with reading(path) as file:
        previous = file.read(_BLOCK_BYTES)
        block = b""
        while previous.isascii() and (block := file.read(_BLOCK_BYTES)).isascii():
            if not block:
                file.seek(0)
                return file.read(_SAMPLE_BYTES)
            previous = block
        return previous + block + file.read(_SAMPLE_BYTES)


def _detected(sample: bytes) -> str | None:
    import chardet  # here, so that answering a pipe does not wait for it

    found = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_UNICODE + _CODE_PAGES,
        no_match_encoding=None,
    )
    return found["encoding"]


def _is_mostly_utf8(sample: bytes) -> bool:
    """German or English UTF-8 with a stray byte is Windows-1252 to chardet, at up to 0.4."""
    valid = sample.decode(errors="ignore")
    beyond_ascii = len(valid) - len(valid.encode("ascii", errors="ignore"))
    return beyond_ascii >= len(sample) - len(valid.encode()) > 0
