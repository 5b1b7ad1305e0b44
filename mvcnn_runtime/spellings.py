"""Other ways to write a character or a word: the patterns that find them, and their plain forms."""

import functools
import html
import html.entities
import unicodedata
from collections.abc import Callable
from itertools import chain

from mvcnn_runtime.normalization import INVISIBLE, normalized

_PUNCTUATION = {
    **dict.fromkeys("`‘’‚‛′´ʼ", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑−", "-"),
    **dict.fromkeys("‒–—―", "--"),
    "…": "...",
}
_TYPOGRAPHY = {
    **_PUNCTUATION,
    # Full-width ASCII and ligatures.
    **{
        chr(code): unicodedata.normalize("NFKC", chr(code)).lower()
        for code in chain(range(0xFF01, 0xFF5F), range(0xFB00, 0xFB07))
    },
    **dict.fromkeys(INVISIBLE, ""),
}
TREEBANK = {
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
    "``": '"',
    "''": '"',
    "\\/": "/",
    "\\*": "*",
    "cannot": "can not",
    "gonna": "gon na",
    "gotta": "got ta",
    "wanna": "wan na",
    "gimme": "gim me",
    "lemme": "lem me",
}
_DOTTED_I = {"i\u0307": "i"}  # what the Turkish capital İ lower-cases to
# Capitals leave these out. An iota under a letter becomes a letter of its own.
_GREEK_ACCENTS = dict.fromkeys(range(0x300, 0x345), "") | {0x345: "ι"}
_UNACCENTED_GREEK = {
    letter: unicodedata.normalize("NFD", letter).translate(_GREEK_ACCENTS)
    for letter in map(chr, chain([0x345], range(0x390, 0x3CF), range(0x1F00, 0x1FF8)))
    if (letter.islower() and not unicodedata.is_normalized("NFD", letter)) or letter == "\u0345"
}
# Thai and Lao vowels that are typed as the two characters that they look like.
_TYPED_IN_TWO = {
    "เเ": "แ",
    "ເເ": "ແ",
    **{f"\u0e4d{tone}า": f"{tone}ำ" for tone in ("", *"\u0e48\u0e49\u0e4a\u0e4b")},
    **{f"\u0ecd{tone}າ": f"{tone}ຳ" for tone in ("", *"\u0ec8\u0ec9\u0eca\u0ecb")},
}

# What each version respells, beside entities and the treebank's forms.
CHARACTERS_1 = _TYPOGRAPHY
CHARACTERS_2 = _PUNCTUATION | _UNACCENTED_GREEK
SEQUENCES_2 = _DOTTED_I | _TYPED_IN_TWO
ACCENTS_1 = r"[\x{300}-\x{36f}\x{3099}\x{309a}]"

_IN_ASCII = (
    r"&#?[a-z0-9]{1,10};",
    r"-[lr][rsc]b-|``|''|\\[/*]",
    r"\b(?:cannot|gonna|gotta|wanna|gimme|lemme)\b",
)
SPELLING_1 = "|".join([*_IN_ASCII, rf"\pL{ACCENTS_1}+", f"[{''.join(CHARACTERS_1)}]"])
SPELLING_2 = "|".join([*_IN_ASCII, *SEQUENCES_2, f"[{''.join(CHARACTERS_2)}]"])


@functools.cache
def spellings_1() -> dict[str, str]:
    table = _entities(lambda character: CHARACTERS_1.get(character, character.lower()))
    # Letters whose accents are typed as separate characters, as macOS and PDFs give them.
    for code in chain(range(0xC0, 0x500), range(0x1E00, 0x1F00), range(0x3040, 0x3100)):
        letter = unicodedata.normalize("NFC", chr(code).lower())
        if (decomposed := unicodedata.normalize("NFD", letter)) != letter:
            table[decomposed] = letter
    return table | _DOTTED_I | CHARACTERS_1 | TREEBANK


@functools.cache
def spellings_2() -> dict[str, str]:
    return _entities(plain_letters) | SEQUENCES_2 | CHARACTERS_2 | TREEBANK


def plain_letters(word: str) -> str:
    """`word` as tokenizer 2 spells it, but not split, and with entities and the like left in."""
    word = normalized(word)
    for sequence, plain in SEQUENCES_2.items():
        word = word.replace(sequence, plain)
    return word.translate(_PLAIN_CHARACTERS)


_PLAIN_CHARACTERS = {ord(character): plain for character, plain in CHARACTERS_2.items()}


def _entities(plain: Callable[[str], str]) -> dict[str, str]:
    numbered = chain(
        range(1, 0x500), range(0x2000, 0x27C0), [0xFE0F, 0xFEFF], range(0x1F1E6, 0x1FB00)
    )
    entities = chain(
        (f"&{name};" for name in [*html.entities.name2codepoint, "apos"]),
        (form.format(code) for code in numbered for form in ("&#{};", "&#x{:x};")),
    )
    meanings = ((entity.lower(), html.unescape(entity)) for entity in entities)
    return {entity: " " if meaning < " " else plain(meaning) for entity, meaning in meanings}
