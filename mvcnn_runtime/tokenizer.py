"""Applies the tokenizer's rules in Python, and traces each token back to its characters."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import re2

from mvcnn_runtime.normalization import normalized, normalized_origins
from mvcnn_runtime.rules import BYTES_PER_TOKEN, ESCAPES, VERSION, Rules, rules_of

Origins = list[tuple[int, int]]  # for each character of a rewritten text, where it came from
Edit = tuple[int, int, str]  # the start and end of some characters, and what replaces them

_REMEMBERED_RUNS = 50_000
_LONGEST_REMEMBERED_RUN = 64
_RUN = re.compile("[^ ]+")


class Token(NamedTuple):
    """A token, which came from `original[start:end]`."""

    text: str
    start: int
    end: int


def tokenize(text: str, max_tokens: int, version: int = VERSION) -> list[str]:
    """The first `max_tokens` tokens of `text`."""
    rules = rules_of(version)
    text = _cleaned(text, rules.read_bytes * max_tokens)
    if rules.normalizes:
        text = _cleaned(normalized(text), BYTES_PER_TOKEN * max_tokens)
    runs = text.split(" ")
    return [token.text for run in runs for token in _tokens_of(run, version)][:max_tokens]


def token_spans(text: str, max_tokens: int, version: int = VERSION) -> list[Token]:
    """The same tokens, each with its span in `text`."""
    rules = rules_of(version)
    text = _cleaned(text, rules.read_bytes * max_tokens)
    if rules.normalizes:
        origins = normalized_origins(text)
        text = _cleaned(normalized(text), BYTES_PER_TOKEN * max_tokens)
    else:
        origins = [(at, at + 1) for at in range(len(text))]
    tokens = []
    for run in _RUN.finditer(text):
        for word, start, end in _tokens_of(run[0], version):
            first, last = origins[run.start() + start], origins[run.start() + end - 1]
            tokens.append(Token(word, first[0], last[1]))
    return tokens[:max_tokens]


def _cleaned(text: str, limit: int) -> str:
    text = re.sub("[\x00-\x1f\ud800-\udfff]", " ", text[:limit])
    return text.encode()[:limit].decode(errors="ignore")


def _tokens_of(run: str, version: int) -> list[Token]:
    """No rule looks across a space, so a run between spaces always has the same tokens."""
    return (_remembered if len(run) <= _LONGEST_REMEMBERED_RUN else _by_the_rules)(run, version)


def _by_the_rules(run: str, version: int) -> list[Token]:
    rules = rules_of(version)
    lower = str if rules.normalizes else str.lower
    text = lower(run)
    origins = [(at, at + 1) for at, character in enumerate(run) for _ in lower(character)]
    for rule in ESCAPES:
        text, origins = _edited(text, origins, _rewrites(text, *rule))
    text, origins = _edited(text, origins, _respellings(text, rules))
    for rule in rules.rewrites:
        text, origins = _edited(text, origins, _rewrites(text, *rule))
    words = _RUN.finditer(text)
    return [Token(word[0], origins[word.start()][0], origins[word.end() - 1][1]) for word in words]


_remembered = functools.lru_cache(_REMEMBERED_RUNS)(_by_the_rules)
_compiled = functools.cache(re2.compile)


def _rewrites(text: str, pattern: str, template: str) -> Iterator[Edit]:
    for match in _compiled(pattern).finditer(text):
        parts = re.split(r"\\(\d)", template)  # literals, with group numbers between them
        parts[1::2] = [match[int(group)] for group in parts[1::2]]
        yield match.start(), match.end(), "".join(parts)


def _respellings(text: str, rules: Rules) -> Iterator[Edit]:
    cuts = [at for match in _compiled(rules.spelling).finditer(text) for at in match.span()]
    for start, end in itertools.pairwise([0, *cuts, len(text)]):
        if text[start:end] in rules.spellings():
            yield start, end, rules.spellings()[text[start:end]]


def _edited(text: str, origins: Origins, edits: Iterable[Edit]) -> tuple[str, Origins]:
    pieces: list[str] = []
    traced: Origins = []
    done = 0
    for start, end, replacement in edits:
        pieces += [text[done:start], replacement]
        traced += origins[done:start]
        if replacement == text[start:end]:
            traced += origins[start:end]
        else:
            traced += [(origins[start][0], origins[end - 1][1])] * len(replacement)
        done = end
    return "".join([*pieces, text[done:]]), traced + origins[done:]
