"""Applies the tokenizer's rules in Python, and traces each token back to its characters."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import re2

from mvcnn_runtime.normalization import normalized, normalized_origins
from mvcnn_runtime.rules import ESCAPES, VERSION, Rules, rules_of

Origins = list[tuple[int, int]]  # for each character of a rewritten text, where it came from
Edit = tuple[int, int, str]  # the start and end of some characters, and what replaces them
Item = TypeVar("Item")

_REMEMBERED_RUNS = 50_000
_LONGEST_REMEMBERED_RUN = 64
_RUN = re.compile("[^ ]+")


class Token(NamedTuple):
    """A token, which came from `original[start:end]`."""

    text: str
    start: int
    end: int


def tokenize(text: str, max_tokens: int, version: int = VERSION) -> list[str]:
    """Returns the tokens of `text` that a model reads, which are `max_tokens` at most."""
    return _kept(_all_tokens(text, max_tokens, version), max_tokens, rules_of(version))


def token_spans(text: str, max_tokens: int, version: int = VERSION) -> list[Token]:
    """Returns the same tokens, each with its span in `text`."""
    rules, tokens = rules_of(version), []
    for offset, part in _parts_read(text, max_tokens, rules):
        if rules.normalizes:
            origins = normalized_origins(part)
        else:
            origins = [(at, at + 1) for at in range(len(part))]
        for run in _RUN.finditer(_prepared(part, max_tokens, rules)):
            for word, start, end in _tokens_of(run[0], version):
                first, last = origins[run.start() + start], origins[run.start() + end - 1]
                tokens.append(Token(word, offset + first[0], offset + last[1]))
    return _kept(tokens, max_tokens, rules)


def is_cut(text: str, max_tokens: int, version: int = VERSION) -> bool:
    """Returns whether `text` has more bytes or more tokens than a model reads."""
    most_bytes = rules_of(version).kept_bytes * max_tokens
    if len(_encoded(text[: most_bytes + 1])) > most_bytes:
        return True
    return len(_all_tokens(text, max_tokens, version)) > max_tokens


def _all_tokens(text: str, max_tokens: int, version: int) -> list[str]:
    rules = rules_of(version)
    parts = (_prepared(part, max_tokens, rules) for _, part in _parts_read(text, max_tokens, rules))
    return [token.text for run in " ".join(parts).split(" ") for token in _tokens_of(run, version)]


def _kept(tokens: list[Item], max_tokens: int, rules: Rules) -> list[Item]:
    if len(tokens) <= max_tokens:
        return tokens
    from_end = max_tokens // 2 if rules.keeps_end else 0
    return tokens[: max_tokens - from_end] + tokens[len(tokens) - from_end :]


def _parts_read(text: str, max_tokens: int, rules: Rules) -> list[tuple[int, str]]:
    """Returns each part's position in `text`, and its characters."""
    limit = rules.read_bytes * max_tokens
    start = _encoded(text[: limit + 1])
    if len(start) <= limit or not rules.keeps_end:
        return [(0, start[:limit].decode(errors="ignore"))]
    half = limit // 2
    end = _encoded(text[-half:])[-half:].decode(errors="ignore")
    return [(0, start[:half].decode(errors="ignore")), (len(text) - len(end), end)]


def _prepared(part: str, max_tokens: int, rules: Rules) -> str:
    part = normalized(part) if rules.normalizes else part
    if rules.kept_bytes == rules.read_bytes:
        return part
    return _encoded(part)[: rules.kept_bytes * max_tokens].decode(errors="ignore")


def _encoded(text: str) -> bytes:
    return re.sub("[\x00-\x1f\ud800-\udfff]", " ", text).encode()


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
