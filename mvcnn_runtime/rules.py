"""The tokenizer's rules, as data that any RE2 engine can apply.

A text is cut to `BYTES_PER_TOKEN * max_tokens` bytes, decoded as UTF-8 (invalid bytes and C0
controls become spaces) and lower-cased. Then come `ESCAPES`. Next the text is cut at both ends of
every match of `SPELLING`, and each piece is looked up in `spellings()`. Last come `REWRITES`, and
what is left is split at ASCII spaces.

No rule looks across a space. Saved models depend on these rules: a change that gives any text
other tokens needs a new `VERSION`, with this one kept beside it.
"""

import functools
import html
import html.entities
import string
import unicodedata
from itertools import chain

VERSION = 1
BYTES_PER_TOKEN = 32

Rewrite = tuple[str, str]  # an RE2 pattern, and its replacement

ESCAPES: tuple[Rewrite, ...] = (
    (r"&(?:amp;)+", "&"),  # text from the web is often escaped twice
    (r"(&#x?)0+", r"\1"),
)

_TYPOGRAPHY = {
    **dict.fromkeys("`‘’‚‛′´ʼ", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑−", "-"),
    **dict.fromkeys("‒–—―", "--"),
    "…": "...",
    # Full-width ASCII and ligatures.
    **{
        chr(code): unicodedata.normalize("NFKC", chr(code)).lower()
        for code in chain(range(0xFF01, 0xFF5F), range(0xFB00, 0xFB07))
    },
    # Soft hyphen, direction marks, word joiner, variation selectors, byte-order mark.
    **dict.fromkeys("\xad\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufe0e\ufe0f\ufeff", ""),
}
_TREEBANK = {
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
_ACCENTS = r"[\x{300}-\x{36f}\x{3099}\x{309a}]"

SPELLING = "|".join(
    [
        r"&#?[a-z0-9]{1,10};",
        r"-[lr][rsc]b-|``|''|\\[/*]",
        r"\b(?:cannot|gonna|gotta|wanna|gimme|lemme)\b",
        rf"\pL{_ACCENTS}+",
        f"[{''.join(_TYPOGRAPHY)}]",
    ]
)

_LETTERS = string.ascii_lowercase + "".join(
    map(chr, chain(range(0xE0, 0xF7), range(0xF8, 0x100), range(0x3B1, 0x3CA), range(0x430, 0x460)))
)
_SKIN_TONE = r"[\x{1f3fb}-\x{1f3ff}]"
_STANDS_ALONE = "|".join(
    [
        r"n't\b|'(?:s|re|ve|ll|d|m)\b",
        r"[\x{1f1e6}-\x{1f1ff}]{2}",  # a flag
        rf"\p{{So}}(?:{_SKIN_TONE}|[\x{{e0020}}-\x{{e007f}}]|\x{{200d}}\p{{So}})*",
        r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30fc}]",
        r"[^\pL\pN\pM \x{200c}\x{200d}]",  # the joiners belong to Persian and Indic words
    ]
)

REWRITES: tuple[Rewrite, ...] = (
    (r"[\pZ\x{7f}-\x{9f}\x{200b}\x{fffd}]", " "),
    # "url" and "user" are also what the masks URL and USER in tweet corpora lower-case to.
    (r"(?:https?://|\bwww\.)[!-~]*[a-z0-9/=_#-]", " url "),
    (r"\B@[a-z0-9_]+", " user "),
    # RE2 has no back-references, so a run of one letter is marked first and then cut to two.
    ("|".join(letter + "{3,}" for letter in _LETTERS), "\x01\\0\x02"),
    ("\x01(..)[^\x02]*\x02", r"\1"),
    (_STANDS_ALONE, r" \0 "),
)

# A shortcut, which changes no token: the rules leave alone a run of characters between spaces
# that matches all of `PLAIN` and not all of `NOT_PLAIN_AFTER_ALL`.
PLAIN = r"[a-z0-9]+|[!-_{-~]|n't|'(?:s|re|ve|ll|d|m)"
NOT_PLAIN_AFTER_ALL = "|".join(
    [*filter(str.isalpha, _TREEBANK), f".*(?:{'|'.join(3 * c for c in string.ascii_lowercase)}).*"]
)


@functools.cache
def spellings() -> dict[str, str]:
    """Other ways to write a character or word, each with its plain form."""
    numbered = chain(
        range(1, 0x500), range(0x2000, 0x27C0), [0xFE0F, 0xFEFF], range(0x1F1E6, 0x1FB00)
    )
    entities = chain(
        (f"&{name};" for name in [*html.entities.name2codepoint, "apos"]),
        (form.format(code) for code in numbered for form in ("&#{};", "&#x{:x};")),
    )
    table = {entity.lower(): _plain(html.unescape(entity)) for entity in entities}
    # Letters whose accents are typed as separate characters, as macOS and PDFs give them.
    for code in chain(range(0xC0, 0x500), range(0x1E00, 0x1F00), range(0x3040, 0x3100)):
        letter = unicodedata.normalize("NFC", chr(code).lower())
        if (decomposed := unicodedata.normalize("NFD", letter)) != letter:
            table[decomposed] = letter
    table["i\u0307"] = "i"  # what the Turkish capital İ lower-cases to
    return table | _TYPOGRAPHY | _TREEBANK


def _plain(character: str) -> str:
    return " " if character < " " else _TYPOGRAPHY.get(character, character.lower())
