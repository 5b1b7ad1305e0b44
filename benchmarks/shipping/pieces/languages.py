"""The words of each language, and the encoder's pieces in each script, with their frequencies."""

import math
import unicodedata
from collections import defaultdict
from typing import NamedTuple

from benchmarks.shipping.pieces import encoder

SYMBOLS = "SYMBOLS"
UNSPACED_SCRIPTS = ("CJK", "THAI", "LAO", "KHMER", "MYANMAR")

_MOST_USED = ("ar", "de", "en", "es", "fr", "hi", "it", "ja", "ko", "pt", "ru", "tr", "zh", "THAI")
_FEWEST_PIECES = 200  # in a script of its own


class Language(NamedTuple):
    """A script's pieces stand in for a language too.

    Attributes:
        name: A language's code, or in capitals the name of a script.
        words: Each with its frequency, the most frequent first. A script's pieces keep their marks.
    """

    name: str
    words: dict[str, float]

    @property
    def is_script(self) -> bool:
        return self.name.isupper()

    @property
    def is_much_used(self) -> bool:
        return self.name in _MOST_USED

    @property
    def space(self) -> str:
        return "" if self.name in ("ja", "zh", *UNSPACED_SCRIPTS) else " "


def languages() -> dict[str, Language]:
    """The scripts, and then the languages."""
    import wordfreq

    scripts: dict[str, dict[str, float]] = defaultdict(dict)
    for piece, score in encoder.pieces().items():
        if score < 0 and piece != encoder.WORD_START:  # special tokens score 0
            scripts[script_of(piece)][piece] = math.exp(score)
    lists = {name: pieces for name, pieces in scripts.items() if len(pieces) >= _FEWEST_PIECES}
    for code in sorted(wordfreq.available_languages("small")):
        lists[code] = wordfreq.get_frequency_dict(code, "small")
    return {
        name: Language(name, dict(sorted(words.items(), key=lambda word: -word[1])))
        for name, words in lists.items()
    }


def script_of(piece: str) -> str:
    """That of its first letter, as Unicode names it."""
    letters = [character for character in piece if unicodedata.category(character)[0] == "L"]
    letters += [character for character in piece if unicodedata.category(character)[0] == "M"]
    script = unicodedata.name(letters[0], "?").split()[0] if letters else SYMBOLS
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA", "IDEOGRAPHIC")) else script
