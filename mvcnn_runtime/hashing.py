"""Hashes of words and of their character n-grams, in integer arithmetic that any runtime has.

The hash of code points c1 ... cn is h(n), where h(0) = 0 and h(i) = (h(i-1) * BASE + ci) mod PRIME.
A word is its first `LONGEST_WORD` characters between the marks `START` and `END`. The hash of two
words a and b is (a * PAIR_BASE + b + 1) mod PRIME, where either end of a text counts as a word of
hash 0. That of three, which only the tokens of scripts without spaces have, joins the first pair's
to the third word's in the same way. Saved models depend on all of this.
"""

import functools
from collections.abc import Sequence
from typing import Any

from mvcnn_runtime.rules import VERSION, rules_of

BASE = 1_500_450_271
PAIR_BASE = 1_103_515_245  # not the characters' own, or shifted spellings would collide
PRIME = 2**31 - 1
LONGEST_WORD = 256
GRAM_SIZES = (2, 3, 4, 5)
START, END = "\x02", "\x03"  # controls, which no token holds

UNSPACED = range(0x3040, 0xA000)  # kana and Chinese characters, each of which is a token
# Thai and Lao, Myanmar, and Khmer. From tokenizer 2 on, a token that starts in one is unspaced too.
CLUSTERED = (range(0xE00, 0xF00), range(0x1000, 0x10A0), range(0x1780, 0x1800))

_REMEMBERED_WORDS = 50_000


@functools.lru_cache(_REMEMBERED_WORDS)
def word_hashes(word: str) -> tuple[int, ...]:
    """The hash of the whole word, then those of its character n-grams. One character has none."""
    marked = START + word[:LONGEST_WORD] + END
    pieces = [marked]
    for size in GRAM_SIZES if len(word) > 1 else ():
        pieces += [marked[at : at + size] for at in range(len(marked) - size + 1)]
    return tuple(map(_hash, pieces))


@functools.lru_cache(_REMEMBERED_WORDS)
def word_hash(word: str) -> int:
    """The first of `word_hashes`, at a tenth of the cost."""
    return _hash(START + word[:LONGEST_WORD] + END)


def joined(first: Any, second: Any) -> Any:
    """The hash of a word, or of a pair, that is followed by a word. It takes tensors too."""
    return (first * PAIR_BASE + second + 1) % PRIME


def text_features(words: Sequence[str], version: int = VERSION) -> tuple[list[int], list[int]]:
    """The linear path's two groups: words with their pairs and triples, and character n-grams."""
    if not words:
        return [], []
    line = [0, *(word_hashes(word)[0] for word in words), 0]
    pairs = [joined(line[at], line[at + 1]) for at in range(len(line) - 1)]
    unspaced = [_is_unspaced(word, version) for word in words]
    triples = [
        joined(pairs[at + 1], line[at + 3])
        for at in range(len(words) - 2)
        if all(unspaced[at : at + 3])
    ]
    distinct = [word_hashes(word) for word in dict.fromkeys(words)]
    of_words = [*{*pairs, *triples}, *(hashes[0] for hashes in distinct)]
    return of_words, [gram for hashes in distinct for gram in hashes[1:]]


def _is_unspaced(word: str, version: int) -> bool:
    first = ord(word[0])
    if first < UNSPACED.start:
        return any(first in codes for codes in CLUSTERED) and bool(rules_of(version).clusters)
    return len(word) == 1 and first in UNSPACED


def _hash(characters: str) -> int:
    value = 0
    for character in characters:
        value = (value * BASE + ord(character)) % PRIME
    return value
