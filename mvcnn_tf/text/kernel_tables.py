"""The tokenizer's data, as the one array that `mvcnn_runtime/kernel/tokenizer_tables.h` describes.

RE2, ICU and Python each know another version of Unicode. So the classes of characters and their
lower case are asked of the TensorFlow ops that the graph itself runs.
"""

import enum
import functools
import itertools
import sys
from typing import Any

import numpy as np
import tensorflow as tf

from mvcnn_runtime import normalization, rules, spellings

_CODES = np.setdiff1d(np.arange(ord("!"), sys.maxunicode + 1), np.arange(0xD800, 0xE000), True)
_WITH_CASE = _CODES[(_CODES < 0x20000) | (_CODES >> 12 == 0xE0)]  # or skipped in looking for one
_RANK_SHIFT = 16
_LENGTH_BITS = 3


class _Is(enum.IntFlag):
    """The same bits as in C."""

    REPLACED = enum.auto()
    CASED = enum.auto()
    CASE_IGNORED = enum.auto()
    JOINING = enum.auto()
    LETTER = enum.auto()
    ACCENT = enum.auto()
    RESPELLED = enum.auto()
    SEQUENCE_START = enum.auto()
    SPACE = enum.auto()
    STRETCHED = enum.auto()
    SYMBOL = enum.auto()
    ALONE = enum.auto()
    CLUSTER_LETTER = enum.auto()
    VOWEL_BEFORE = enum.auto()
    VOWEL_AFTER = enum.auto()
    STACKER = enum.auto()


@functools.cache
def kernel_tables(version: int) -> np.ndarray:
    """A read-only vector of uint32. The C tokenizer checks it when it opens it."""
    chosen = rules.rules_of(version)
    replacements = normalization.folds() if chosen.normalizes else _lower_cases()
    pairs = sorted(normalization.compositions().items()) if chosen.normalizes else []
    sections: list[Any] = [
        _characters(_properties(chosen), replacements),
        [ord(part) for parts in replacements.values() for part in parts],
        [(*pair, joined) for pair, joined in pairs],
        *_spellings(chosen.spellings()),
    ]
    header = [version, *map(len, sections)]
    tables = np.concatenate([np.ravel(part).astype(np.uint32) for part in (header, *sections)])
    tables.flags.writeable = False
    return tables


def _characters(properties: np.ndarray, replacements: dict[int, str]) -> np.ndarray:
    """A row for each range of characters that are alike: its first, its properties, its parts."""
    lengths = np.array([len(parts) for parts in replacements.values()])
    parts = np.zeros_like(properties)
    parts[list(replacements)] = (np.cumsum(lengths) - lengths) << _LENGTH_BITS | lengths
    properties[list(replacements)] |= _Is.REPLACED.value
    firsts = np.flatnonzero(np.diff(properties, prepend=-1) | np.diff(parts, prepend=0))
    return np.stack([firsts, properties[firsts], parts[firsts]], 1)


def _properties(chosen: rules.Rules) -> np.ndarray:
    """For each code point."""
    members: dict[_Is, list[int] | np.ndarray] = {
        _Is.SPACE: [ord(" "), *_matching(chosen.spaces)],
        _Is.STRETCHED: [*map(ord, chosen.stretched)],
        _Is.SYMBOL: _matching(r"\p{So}"),
        _Is.ALONE: _matching(f"{rules.CHINESE_OR_KANA}|{rules.OUTSIDE_WORDS}"),
    }
    members |= _only_in_version_2() if chosen.normalizes else _only_in_version_1()
    properties = np.zeros(sys.maxunicode + 1, np.int32)
    for flag, codes in members.items():
        properties[codes] |= flag.value
    properties[members[_Is.SPACE]] &= ~(_Is.SYMBOL | _Is.ALONE).value
    for code, rank in normalization.combining_classes().items() if chosen.normalizes else ():
        properties[code] |= rank << _RANK_SHIFT
    return properties


def _only_in_version_1() -> dict[_Is, list[int] | np.ndarray]:
    # A capital sigma is a final one after a letter with case, and some characters may lie between.
    cased, either = (
        np.array([word.endswith("ς") for word in _lowered(form)]) for form in ("{}Σ", "a{}Σ")
    )
    return {
        _Is.CASED: _WITH_CASE[cased],
        _Is.CASE_IGNORED: _WITH_CASE[either & ~cased],
        _Is.LETTER: _matching(r"\pL"),
        _Is.ACCENT: _matching(spellings.ACCENTS_1),
        _Is.RESPELLED: [*map(ord, spellings.CHARACTERS_1)],
    }


def _only_in_version_2() -> dict[_Is, list[int] | np.ndarray]:
    return {
        _Is.JOINING: list(normalization.joining()),
        _Is.RESPELLED: [*map(ord, spellings.CHARACTERS_2)],
        _Is.SEQUENCE_START: [ord(sequence[0]) for sequence in spellings.SEQUENCES_2],
        _Is.CLUSTER_LETTER: _matching(rules.CLUSTER_LETTER),
        _Is.VOWEL_BEFORE: _matching(rules.VOWEL_BEFORE),
        _Is.VOWEL_AFTER: _matching(rules.VOWEL_AFTER),
        _Is.STACKER: _matching(rules.STACKER),
    }


def _matching(pattern: str) -> np.ndarray:
    """The code points that a pattern for one character matches."""
    others = tf.strings.regex_replace(_as_text(_CODES), f"(?:{pattern})+", "").numpy().decode()
    return _CODES[~np.isin(_CODES, np.frombuffer(others.encode("utf-32-le"), "<u4"), kind="table")]


def _lower_cases() -> dict[int, str]:
    pairs = zip(_WITH_CASE.tolist(), _lowered("{}"), strict=True)
    return {code: lower for code, lower in pairs if lower != chr(code)}


def _lowered(form: str) -> list[str]:
    text = " ".join(map(form.format, _as_text(_WITH_CASE)))
    return str(tf.strings.lower(text, encoding="utf-8").numpy().decode()).split(" ")


def _as_text(codes: np.ndarray) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le")


def _spellings(table: dict[str, str]) -> tuple[list[int], np.ndarray]:
    """Where each entry starts, in the order of their bytes, and the entries."""
    entries = sorted(f"{written}\0{plain}\0".encode() for written, plain in table.items())
    *starts, size = itertools.accumulate(map(len, entries), initial=0)
    return starts, np.frombuffer(b"".join(entries) + bytes(4 - size % 4), "<u4")
