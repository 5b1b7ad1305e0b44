"""Traces tokens back to the characters that they came from, without TensorFlow."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import re2

from mvcnn_runtime import rules

Spans = list[tuple[int, int]]  # for each character of a rewritten text, where it came from


class Token(NamedTuple):
    """A token, which came from `original[start:end]`."""

    text: str
    start: int
    end: int


def token_spans(original: str, max_tokens: int) -> list[Token]:
    """The tokens that `Tokenizer(max_tokens)` gives, each with its span in `original`."""
    limit = rules.BYTES_PER_TOKEN * max_tokens
    cleaned = re.sub("[\x00-\x1f\ud800-\udfff]", " ", original[:limit])
    cleaned = cleaned.encode()[:limit].decode(errors="ignore")
    text = cleaned.lower()
    spans = [(at, at + 1) for at, character in enumerate(cleaned) for _ in character.lower()]

    for pattern, template in rules.ESCAPES:
        text, spans = _rewrite(text, spans, pattern, template)
    text, spans = _rewrite(text, spans, rules.SPELLING, _respelled)
    for pattern, template in rules.REWRITES:
        text, spans = _rewrite(text, spans, pattern, template)
    found = list(re.finditer("[^ ]+", text))[:max_tokens]
    return [Token(word[0], spans[word.start()][0], spans[word.end() - 1][1]) for word in found]


def _respelled(match: Any) -> str:
    return rules.spellings().get(match[0], match[0])


def _rewrite(
    text: str, spans: Spans, pattern: str, template: str | Callable[[Any], str]
) -> tuple[str, Spans]:
    pieces: list[str] = []
    traced: Spans = []
    done = 0
    for match in re2.finditer(pattern, text):
        start, end = match.span()
        if isinstance(template, str):
            parts = re.split(r"\\(\d)", template)  # literals, with group numbers between them
            parts[1::2] = [match[int(group)] for group in parts[1::2]]
            replacement = "".join(parts)
        else:
            replacement = template(match)
        whole = (spans[start][0], spans[end - 1][1])
        pieces += [text[done:start], replacement]
        traced += spans[done:start]
        traced += spans[start:end] if replacement == match[0] else [whole] * len(replacement)
        done = end
    return "".join([*pieces, text[done:]]), traced + spans[done:]
