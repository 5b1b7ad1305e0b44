"""Tells the formats of vector files apart, by their contents."""

import codecs
from pathlib import Path

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.files.text_file import reading
from mvcnn_tf.channels.binary_vectors import FASTTEXT_MAGIC, FastTextBinary, Word2VecBinary
from mvcnn_tf.channels.source import Source
from mvcnn_tf.channels.text_vectors import (
    HEADER,
    NUMBER_BYTES,
    SennaVectors,
    TextVectors,
    starts_with_numbers,
)

_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"


def open_file(path: Path) -> Source:
    """The source at `path`. For SENNA, that is either of its two files, or their folder."""
    if senna := _senna_pair(path):
        return SennaVectors(*senna)
    with reading(path) as file:
        start = file.read(1 << 16)
    if start.startswith(FASTTEXT_MAGIC):
        return FastTextBinary(path)
    if start.startswith(_PICKLE_STARTS):
        raise InputError(
            f"{path} is a pickle, and opening it could run code. If you trust it, pass "
            "KeyedVectors.load(path) as the channel, or convert it with save_word2vec_format."
        )
    if start.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive. Unpack it, and give one file of vectors.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is UTF-16 text. Save it as UTF-8.")
    first, _, rest = start.partition(b"\n")
    if (header := HEADER.fullmatch(first)) and _holds_floats(rest, int(header["width"])):
        return Word2VecBinary(path, int(header["width"]))
    return TextVectors(path)


def _holds_floats(entries: bytes, width: int) -> bool:
    """Whether what follows the first word is binary."""
    last = entries.partition(b"\n")[0].split()[1:][-2:]
    is_text = len(last) >= min(width, 2) and not b"".join(last).translate(None, NUMBER_BYTES)
    return not is_text and bool(entries.partition(b" ")[2][: 4 * width].translate(None, _PRINTABLE))


def _senna_pair(path: Path) -> tuple[Path, Path] | None:
    """The release has hash/words.lst and embeddings/embeddings.txt; copies lie side by side."""

    def nearby(folder: str, pattern: str) -> Path | None:
        here = path if path.is_dir() else path.parent
        places = (here, here / folder, here.resolve().parent / folder)
        return next((found for place in places for found in sorted(place.glob(pattern))), None)

    if path.is_dir() or (".lst" in path.suffixes and path.exists()):
        words = nearby("hash", "*words*.lst*") if path.is_dir() else path
        numbers = nearby("embeddings", "*embeddings*.txt*")
        if not (words and numbers):
            raise InputError(f"{path}: SENNA's vectors need both words.lst and embeddings.txt.")
        return words, numbers
    words = nearby("hash", "*words*.lst*")
    return (words, path) if words and starts_with_numbers(path) else None
