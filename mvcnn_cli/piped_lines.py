"""The lines of a pipe, split as those of a file are, without waiting for more to arrive."""

import codecs
import io
import itertools
import logging
import re
from collections.abc import Iterator

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.sheet import MAX_LINE_CHARACTERS

logger = logging.getLogger(__name__)

_BYTES_AT_ONCE = 1 << 19
_LINE_BREAK = re.compile(r"\r\n?|\n")


def lines_as_they_come(
    stream: io.BufferedReader, encoding: str | None, whole_lines: bool
) -> Iterator[list[str]]:
    """Whatever lines have arrived, so that a slow pipe is answered line by line.

    A line past the limit is cut there, or with `whole_lines` is refused.
    """
    pieces: list[str] = []  # of the line that has not ended yet
    length, number, after_return = 0, 1, False
    for text in decoded(stream, encoding):
        # The two characters of "\r\n" may arrive apart.
        first, *others = _LINE_BREAK.split(text.removeprefix("\n") if after_return else text)
        after_return = text.endswith("\r")
        if length < MAX_LINE_CHARACTERS:
            pieces.append(first)
        length += len(first)
        if whole_lines and length >= MAX_LINE_CHARACTERS:
            raise InputError(
                f"Line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Shorten it, or check that the text has line breaks."
            )
        if others:
            yield ["".join(pieces), *others[:-1]]
            pieces, length, number = [others[-1]], len(others[-1]), number + len(others)
    if length:
        yield ["".join(pieces)]


def decoded(stream: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The text, in pieces. A pipe cannot be sampled first, so it is UTF-8 unless it says UTF-16."""
    start = stream.read1(_BYTES_AT_ONCE)
    if encoding is None and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    rest = iter(lambda: stream.read1(_BYTES_AT_ONCE), b"")
    blocks = itertools.chain([start], rest) if start else ()
    warned = False
    try:
        "".encode(encoding or "utf-8")  # fails for a codec that is not for text, such as base64
        pieces = codecs.iterdecode(blocks, encoding or "utf-8", "strict" if encoding else "replace")
        for index, piece in enumerate(pieces):
            if encoding is None and not warned and ("\ufffd" in piece or "\0" in piece):
                logger.warning("The piped text does not look like UTF-8. If not, pass --encoding.")
                warned = True
            yield piece if index else piece.removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(f"The piped text is not {encoding} ({error}). Pass --encoding.") from None
