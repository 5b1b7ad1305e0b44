"""The table's entries: the encoder's pieces and each language's most frequent words."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.shipping.pieces.encoder import WORD_START
from benchmarks.shipping.pieces.languages import Language, script_of
from mvcnn_runtime.hashing import END, LONGEST_WORD, START, joined
from mvcnn_runtime.pieces import LONGEST_PHRASE, LONGEST_PIECE, phrase_rows, piece_rows, prefix_keys
from mvcnn_runtime.tokenizer import tokenize

_MOST_TOKENS = 128
_WORDS, _WORDS_IF_MUCH_USED = 3_000, 12_000
_SCRIPTS_WITH_MANY_PIECES = ("LATIN", "CYRILLIC")


class Entry(NamedTuple):
    """A row of the table.

    Attributes:
        key: Its hash.
        text: What it stands for. That is empty if it only leads the search on to a longer phrase.
        script: That of its letters.
        piece: The encoder's piece that it is, if it is one.
        rarity: Its rank in its language, as a share of the words that are taken from that.
    """

    key: int
    text: str
    script: str
    piece: str | None
    rarity: float


def entries(languages: Iterable[Language]) -> list[Entry]:
    """By key. Of those with one key, the first with a text stands, at the least rarity of all."""
    by_key: dict[int, Entry] = {}
    for entry in itertools.chain.from_iterable(map(_entries_of_language, languages)):
        first = by_key.get(entry.key, entry)
        rarity = min(first.rarity, entry.rarity)
        by_key[entry.key] = (
            entry if entry.text and not first.text else first._replace(rarity=rarity)
        )
    return sorted(by_key.values())


def counts_of(texts: Iterable[str], chosen: list[Entry]) -> sparse.csr_matrix:
    """`[texts, rows]`: how often each row is part of each text's sum."""
    rows = {entry.key: row for row, entry in enumerate(chosen)}
    pieces = functools.cache(lambda word: piece_rows(word, rows))
    lists = []
    for text in texts:
        words = [word for run in text.split() for word in _tokens_of(run)]
        phrases = phrase_rows(list(map(_hash_of, words)), rows)
        lists.append([*itertools.chain.from_iterable(map(pieces, words)), *phrases])
    return as_counts(lists, len(chosen))


def as_counts(lists: list[list[int]], width: int) -> sparse.csr_matrix:
    columns = np.fromiter(itertools.chain.from_iterable(lists), np.int32)
    bounds = np.cumsum([0, *map(len, lists)])
    return sparse.csr_matrix((np.ones_like(columns, "f"), columns, bounds), (len(lists), width))


def _entries_of_language(language: Language) -> Iterator[Entry]:
    most = _WORDS_IF_MUCH_USED if language.is_much_used else _WORDS
    most = len(language.words) if language.is_script else most
    share = (2 if language.name in _SCRIPTS_WITH_MANY_PIECES else 1) / most
    for rank, word in enumerate(itertools.islice(language.words, most)):
        for key, text, script in _keys_of(word if language.is_script else WORD_START + word):
            is_piece = language.is_script and text == word.removeprefix(WORD_START)
            yield Entry(key, text, script, word if is_piece else None, rank * share)


def _keys_of(piece: str) -> Iterator[tuple[int, str, str]]:
    """Our tokenizer may cut the piece up. Then each token is an entry, and so is their phrase."""
    text = piece.removeprefix(WORD_START)
    tokens = _tokens_of(text)
    goes_on_a_word = text == piece and len(tokens) == 1 and len(_tokens_of(f"a{text}")) == 1
    for token in tokens:
        spelled = token if goes_on_a_word else START + token
        if len(spelled) <= LONGEST_PIECE:
            yield prefix_keys(spelled)[-1], text if len(tokens) == 1 else token, script_of(token)
    if 1 < len(tokens) <= LONGEST_PHRASE:
        _, *shorter, whole = itertools.accumulate(map(_hash_of, tokens), joined)
        yield from ((key, "", script_of(text)) for key in shorter)
        yield whole, text, script_of(text)


@functools.cache
def _tokens_of(run: str) -> list[str]:
    return tokenize(run, _MOST_TOKENS)


@functools.cache
def _hash_of(word: str) -> int:
    """As the first of `word_hashes`, whose n-grams would take most of the time here."""
    return prefix_keys(START + word[:LONGEST_WORD] + END)[-1]
