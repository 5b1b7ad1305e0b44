"""The tokenizer's rules, as data that any RE2 engine can apply.

1. A text is cut to `read_bytes * max_tokens` bytes, and decoded as UTF-8. Invalid bytes and C0
   controls become spaces. Versions 1 and 2 keep the first bytes. Version 3 keeps half from the
   start and half from the end, with a space between them.
2. Version 1 lower-cases it. Later versions normalize it, as `normalization.py` says. Version 2 then
   cuts it again, to `kept_bytes * max_tokens` bytes.
3. `ESCAPES` are applied.
4. The text is cut at both ends of every match of `spelling`, and each piece is looked up in
   `spellings()`.
5. `rewrites` are applied, and what is left is split at ASCII spaces.
6. Versions 1 and 2 keep the first `max_tokens` tokens. Version 3 keeps the last `max_tokens // 2`,
   and takes the rest from the start.

No rule looks across a space. Saved models depend on these rules: a change that gives any text
other tokens needs a new version, with the earlier ones kept beside it.
"""

import dataclasses
import functools
import string
from collections.abc import Callable
from itertools import chain

from mvcnn_runtime.errors import InputError
from mvcnn_runtime.spellings import SPELLING_1, SPELLING_2, TREEBANK, spellings_1, spellings_2

VERSION = 3  # of a new model

Rewrite = tuple[str, str]  # an RE2 pattern, and its replacement


@dataclasses.dataclass(frozen=True)
class Rules:
    """What differs from one version to another."""

    max_tokens: int  # unless the user gives another limit
    keeps_end: bool
    read_bytes: int  # for each token
    kept_bytes: int  # for each token
    normalizes: bool
    spelling: str
    spellings: Callable[[], dict[str, str]]
    spaces: str  # a pattern for what counts as a space
    stretched: str  # the letters of which a run is cut to two
    clusters: tuple[str, ...]  # patterns for the tokens of scripts that have no spaces

    @functools.cached_property
    def rewrites(self) -> tuple[Rewrite, ...]:
        return (
            (self.spaces, " "),
            # "url" and "user" are also what the masks URL and USER in tweet corpora lower-case to.
            (r"(?:https?://|\bwww\.)[!-~]*[a-z0-9/=_#-]", " url "),
            (r"\B@[a-z0-9_]+", " user "),
            # RE2 has no back-references, so a run of one letter is marked first and then cut.
            ("|".join(letter + "{3,}" for letter in self.stretched), "\x01\\0\x02"),
            ("\x01(..)[^\x02]*\x02", r"\1"),
            ("|".join([*_STANDS_ALONE, *self.clusters]), r" \0 "),
        )


ESCAPES: tuple[Rewrite, ...] = (
    (r"&(?:amp;)+", "&"),  # text from the web is often escaped twice
    (r"(&#x?)0+", r"\1"),
)

CHINESE_OR_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30fc}]"
OUTSIDE_WORDS = r"[^\pL\pN\pM \x{200c}\x{200d}]"  # the joiners belong to Persian and Indic words
_SKIN_TONE = r"[\x{1f3fb}-\x{1f3ff}]"
_STANDS_ALONE = (
    r"n't\b|'(?:s|re|ve|ll|d|m)\b",
    r"[\x{1f1e6}-\x{1f1ff}]{2}",  # a flag
    rf"\p{{So}}(?:{_SKIN_TONE}|[\x{{e0020}}-\x{{e007f}}]|\x{{200d}}\p{{So}})*",
    CHINESE_OR_KANA,
    OUTSIDE_WORDS,
)

# A cluster is a letter with the vowels and marks around it, and the letters stacked under it. It is
# at most a syllable, so that a word has the same clusters wherever it stands.
CLUSTER_LETTER = (
    r"[\x{e01}-\x{e30}\x{e32}\x{e33}\x{e40}-\x{e46}"  # Thai
    r"\x{e81}-\x{eb0}\x{eb2}\x{eb3}\x{ebd}-\x{ec6}\x{edc}-\x{edf}"  # Lao
    r"\x{1000}-\x{102a}\x{103f}\x{1050}-\x{1055}\x{105a}-\x{105d}\x{1075}-\x{1081}"  # Myanmar
    r"\x{1061}\x{1065}\x{1066}\x{106e}-\x{1070}\x{108e}\x{a9e0}-\x{a9e4}\x{a9e6}-\x{a9ef}"
    r"\x{a9fa}-\x{a9fe}\x{aa60}-\x{aa76}\x{aa7a}\x{aa7e}\x{aa7f}"  # its letters for Shan and Karen
    r"\x{1950}-\x{19c9}\x{aa80}-\x{aaaf}"  # Tai Le, New Tai Lue and Tai Viet
    r"\x{1a00}-\x{1a16}\x{3105}-\x{312f}"  # Buginese and Bopomofo
    r"\x{1780}-\x{17b3}\x{1a20}-\x{1a54}"  # Khmer and Tai Tham
    r"\x{1b05}-\x{1b33}\x{a984}-\x{a9b2}\x{a000}-\x{a48c}]"  # Balinese, Javanese and Yi
)
VOWEL_BEFORE = r"[\x{e40}-\x{e44}\x{ec0}-\x{ec4}]"
VOWEL_AFTER = r"[\pM\x{e30}\x{e32}\x{e33}\x{e45}\x{eb0}\x{eb2}\x{eb3}\x{ebd}]"
STACKER = r"[\x{1039}\x{17d2}\x{1a60}]"
_CLUSTER = f"{VOWEL_BEFORE}?{CLUSTER_LETTER}(?:{STACKER}{CLUSTER_LETTER}|{VOWEL_AFTER})*"

_SPACES = r"\pZ\x{7f}-\x{9f}\x{200b}\x{fffd}"
_TIBETAN_SYLLABLE_ENDS = r"\x{f0b}\x{f0c}"
_LATIN_GREEK_CYRILLIC = string.ascii_lowercase + "".join(
    map(chr, chain(range(0xE0, 0xF7), range(0xF8, 0x100), range(0x3B1, 0x3CA), range(0x430, 0x460)))
)
_HEBREW_ARABIC_THAI_JAMO = "".join(
    map(
        chr,
        chain(range(0x5D0, 0x5EB), range(0x627, 0x64B), range(0xE01, 0xE33), range(0x3131, 0x3164)),
    )
)

RULES = {
    1: Rules(
        max_tokens=512,
        keeps_end=False,
        read_bytes=32,
        kept_bytes=32,
        normalizes=False,
        spelling=SPELLING_1,
        spellings=spellings_1,
        spaces=f"[{_SPACES}]",
        stretched=_LATIN_GREEK_CYRILLIC,
        clusters=(),
    ),
    2: Rules(
        max_tokens=512,
        keeps_end=False,
        read_bytes=128,  # decomposed text is up to three times as long
        kept_bytes=32,
        normalizes=True,
        spelling=SPELLING_2,
        spellings=spellings_2,
        spaces=f"[{_SPACES}{_TIBETAN_SYLLABLE_ENDS}]",
        stretched=_LATIN_GREEK_CYRILLIC + _HEBREW_ARABIC_THAI_JAMO,
        clusters=(_CLUSTER,),
    ),
}
RULES[3] = dataclasses.replace(
    RULES[2], max_tokens=8192, keeps_end=True, read_bytes=64, kept_bytes=64
)

# A shortcut, which changes no token: the rules leave alone a run of characters between spaces
# that matches all of `PLAIN` and not all of `NOT_PLAIN_AFTER_ALL`.
PLAIN = r"[a-z0-9]+|[!-_{-~]|n't|'(?:s|re|ve|ll|d|m)"
NOT_PLAIN_AFTER_ALL = "|".join(
    [*filter(str.isalpha, TREEBANK), f".*(?:{'|'.join(3 * c for c in string.ascii_lowercase)}).*"]
)


def rules_of(version: int) -> Rules:
    if version not in RULES:
        raise InputError(f"There is no tokenizer version {version!r}. Choose from {list(RULES)}.")
    return RULES[version]


def notice_of_cutting(max_tokens: int, version: int) -> str:
    """Returns what a model says, once, when it meets a text past its limit."""
    rules = rules_of(version)
    return (
        f"A text is longer than this model's limit of {max_tokens:,} tokens (or "
        f"{rules.kept_bytes * max_tokens:,} bytes). Such texts are cut, and only their "
        f"{'start and end are' if rules.keeps_end else 'start is'} read. To read more, train with "
        "a larger max_tokens."
    )
