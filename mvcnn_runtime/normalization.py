"""Gives one form to all the ways of writing a text: the first step of tokenizer 2.

Each character is replaced as `folds()` says, and the result is put in Unicode's composed form, NFC.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterator

# A Hangul syllable is a leading consonant, a vowel and perhaps a trailing consonant.
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
HANGUL_LEADS = range(0x1100, 0x1113)
HANGUL_VOWELS = range(0x1161, 0x1176)
HANGUL_TRAILS = range(0x11A8, 0x11C3)

# Soft hyphen, direction marks, word joiner, variation selectors, byte-order mark.
INVISIBLE = "\xad\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufe0e\ufe0f\ufeff"
# Those, the other direction marks and variation selectors, and the tatweel that stretches Arabic.
_DROPPED = {*map(ord, f"{INVISIBLE}\u061c\u0640"), *range(0x2066, 0x206A), *range(0xFE00, 0xFE0E)}
_GLYPH_SELECTORS = range(0xE0100, 0xE01F0)  # Each picks a shape of a Chinese character.

# Other shapes of ordinary letters. Signs such as ™, ½ and ² mean something else, and stay.
_OTHER_SHAPES = (
    range(0x132, 0x134),  # ĳ
    range(0x1C4, 0x1CD),  # ǆ, ǉ and ǌ
    range(0xEDC, 0xEDE),  # Lao ligatures
    range(0x2E80, 0x2FD6),  # radicals, which PDFs give for Chinese characters
    range(0xFB00, 0xFDFA),  # ligatures, and Hebrew and Arabic presentation forms
    range(0xFDFC, 0xFDFD),  # the rial sign; the two before it are whole phrases
    range(0xFE70, 0xFFEF),  # more Arabic presentation forms, and full and half widths
    range(0x1D400, 0x1D800),  # bold and italic letters
)
# Outside these, no character has a case, parts or a place among the accents.
_SEARCHED = (range(0xAC00), range(0xF900, 0x1F000), range(0x2F800, 0x2FA1E))
_NONCHARACTERS = (
    *range(0xFDD0, 0xFDF0),
    *(plane + last for plane in range(0, 0x110000, 0x10000) for last in (0xFFFE, 0xFFFF)),
)


def normalized(text: str) -> str:
    """`text` in lower case, with plain shapes of letters, and composed."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.translate(folds()))


def normalized_origins(text: str) -> list[tuple[int, int]]:
    """For each character of `normalized(text)`, the span of `text` that it came from."""
    starts = [at for at, character in enumerate(text) if not at or not _may_join(character)]
    spans = itertools.pairwise([*starts, len(text)])
    return [(start, end) for start, end in spans for _ in normalized(text[start:end])]


@functools.cache
def folds() -> dict[int, str]:
    """The characters that change, each with its parts. Hangul syllables stay whole."""
    changed = {code: parts for code in _codes() if (parts := _folded(chr(code))) != chr(code)}
    return changed | dict.fromkeys(_GLYPH_SELECTORS, "") | dict.fromkeys(_NONCHARACTERS, " ")


@functools.cache
def combining_classes() -> dict[int, int]:
    """The marks that NFC sorts, each with its rank."""
    return {code: rank for code in _codes() if (rank := unicodedata.combining(chr(code)))}


@functools.cache
def compositions() -> dict[tuple[int, int], int]:
    """The pairs that NFC joins in a folded text, apart from those of Hangul."""
    pairs = {}
    for code in folds():
        parts = unicodedata.decomposition(chr(code)).split()
        if len(parts) == 2 and normalized(chr(code)) == chr(code):
            pairs[int(parts[0], 16), int(parts[1], 16)] = code
    return pairs


@functools.cache
def joining() -> frozenset[int]:
    """The characters that NFC may move, or join to one before them."""
    seconds = (second for _, second in compositions())
    return frozenset((*combining_classes(), *seconds, *HANGUL_VOWELS, *HANGUL_TRAILS))


def _codes() -> Iterator[int]:
    return itertools.chain(*_SEARCHED)


def _may_join(character: str) -> bool:
    parts = character.translate(folds())
    return not parts or ord(parts[0]) in joining()


def _folded(character: str) -> str:
    if ord(character) in _DROPPED:
        return ""
    if unicodedata.decomposition(character):
        if (parts := unicodedata.normalize("NFD", character)) != character:
            return "".join(map(_folded, parts))
        if any(ord(character) in shapes for shapes in _OTHER_SHAPES):
            codes = unicodedata.decomposition(character).split()[1:]  # after a tag, such as <wide>
            return "".join(_folded(chr(int(code, 16))) for code in codes).lstrip(" ")
    # Marks have to be sorted before any becomes a letter. The micro sign of "µg" is not Greek.
    if unicodedata.combining(character) or character == "\xb5":
        return character
    # By way of the capital, so that Turkish ı, whose capital is I, is i.
    caseless = character.upper().casefold()
    return character if caseless == character else "".join(map(_folded, caseless))
