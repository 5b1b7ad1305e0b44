"""Finds the texts that are copies of one another, so that a split can keep them on one side.

A text is reduced to its wording, without ids, addresses, greeting, sign-off and punctuation. Any
one word may decide a short text's label, so its copies have the same wording, apart from names or
an added last line. Long texts are also copies if MinHash (Broder, 1997) finds that they share most
of their word trigrams. Trigrams that very many texts share are boilerplate, and do not count.
"""

import itertools
import math
import re
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mvcnn_runtime.spool import TextSpool
from mvcnn_runtime.wording import CAPITALS, LONGEST_SIGNATURE, plain_words, stable_hash, text_key

_LONG = 16  # words that are not boilerplate
_FEWEST_WORDS_LEFT = 10  # when names are taken out
_LEAST_SHARED = 0.55  # of the trigrams of two texts; one typo in 20 words leaves 0.71
_HASHES = 64
_WORDS_AT_ONCE = 1 << 16

_CAPITALISED = re.compile(rf" (?<=[\w,] )(?:[{CAPITALS}][^\W{CAPITALS}]+\b ?)+")
_UP_TO_LAST_BREAK = re.compile(r".*(?=\n)|.*(?:[.!?]\s|[。！？]|\s[-–—|~])(?=\W*\w)")


def duplicate_keys(texts: Iterable[str]) -> np.ndarray:
    """For each text, the smallest `text_key` among itself and its near-duplicates.

    The texts are read once, and their order does not matter. Memory holds a few numbers for each.
    """
    wordings = TextSpool()
    hashes = np.fromiter((_hashes(text, wordings) for text in texts), np.dtype((np.uint64, 4)))
    own, wording, nameless, unsigned = hashes.T
    keys = _merged(own, map(_neighbours, (wording, nameless)))
    # One row stands for each cluster so far, so that its copies do not pass for boilerplate.
    order = np.lexsort((wording, own))
    rows = order[np.unique(keys[order], return_index=True)[1]]
    most_copies = max(10, math.isqrt(len(rows)) // 2)
    signed = _signed_copies(wording, unsigned, keys, most_copies)
    long, signatures = _signatures(wordings, np.isin(np.arange(len(own)), rows), most_copies)
    order = np.argsort(own[long])
    return _merged(keys, [signed, *(long[order[pairs]] for pairs in _similar(signatures[order]))])


def with_groups(keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Gives one key to all the rows that an equal key or an equal group connects."""
    return _merged(keys, [_neighbours(groups)])


def _hashes(text: str, long_wordings: TextSpool) -> tuple[int, int, int, int]:
    """Hashes of the text, of its wording, of that without names, and of that without its end."""
    words = plain_words(text)
    joined = " ".join(words)
    long_wordings.append(joined if len(words) >= _LONG else "")
    own = text_key(text)
    wording = stable_hash(joined) if words else own
    nameless = wording
    unsigned = 0
    if len(words) > _FEWEST_WORDS_LEFT:
        runs = (run.casefold().split() for run in _CAPITALISED.findall(text))
        if names := {word for run in runs if len(run) <= 3 for word in run}:
            rest = [word for word in words if word not in names]
            nameless = stable_hash(" ".join(rest)) if len(rest) >= _FEWEST_WORDS_LEFT else wording
    earliest_break = max(len(text) // 2, len(text) - LONGEST_SIGNATURE, 20)
    if body := _UP_TO_LAST_BREAK.match(text, earliest_break):
        end = plain_words(text[body.end() :])
        if len(words) > len(end) + 3 and words[-len(end) :] == end:
            unsigned = stable_hash(" ".join(words[: -len(end)]))
    return own, wording, nameless, unsigned


def _signed_copies(
    wording: np.ndarray, unsigned: np.ndarray, keys: np.ndarray, most_copies: int
) -> np.ndarray:
    """Pairs of a text and a copy with a short end added, unless very many texts begin with it."""
    distinct = np.unique(unsigned ^ keys, return_index=True)[1]
    beginnings, counts = np.unique(unsigned[distinct], return_counts=True)
    known, first = np.unique(wording, return_index=True)
    signed = np.isin(unsigned, np.setdiff1d(known, beginnings[counts > most_copies]))
    return np.stack([np.flatnonzero(signed), first[np.searchsorted(known, unsigned[signed])]])


def _trigrams(wordings: Iterable[str]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of each trigram's row, its hash, and how much of a word it adds to its text."""
    rows: list[int] = []
    lengths: list[int] = []
    words: list[str] = []
    for row, wording in itertools.chain(enumerate(wordings), [(-1, "")]):
        if wording:
            rows.append(row)
            lengths.append(len(split := wording.split()))
            words += split
        if len(words) >= _WORDS_AT_ONCE or (words and row < 0):
            owner = np.repeat(rows, lengths)
            codes = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint32)
            # A word of one character is mostly an ideograph or a letter, which says less.
            sizes = np.where(np.fromiter(map(len, words), int) > 1, 1, 0.4)
            hashes = _mixed(_mixed(_mixed(codes[:-2]) + codes[1:-1]) + codes[2:])
            whole = owner[:-2] == owner[2:]
            yield owner[2:][whole], hashes[whole], sizes[2:][whole]
            rows, lengths, words = [], [], []


def _mixed(values: np.ndarray) -> np.ndarray:
    values = values * np.uint32(0x9E3779B1)
    return values ^ (values >> 15)


def _signatures(
    wordings: TextSpool, chosen: np.ndarray, most_copies: int
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen rows that are long without their boilerplate, and their MinHash signatures."""
    counts = np.zeros(min(wordings.bytes + 1, 1 << 24), np.uint32)
    for owner, hashes, _ in _trigrams(wordings):
        once = np.unique((owner << 32 | hashes)[chosen[owner]]).astype(np.uint32)
        np.add.at(counts, once % len(counts), np.uint32(1))
    most = most_copies + counts.mean()  # The mean allows for trigrams that share a counter.
    rows, signatures = [np.zeros(0, int)], [np.zeros((0, _HASHES), np.uint16)]
    for owner, hashes, sizes in _trigrams(wordings):
        kept = chosen[owner] & (counts[hashes % len(counts)] <= most)
        local = owner - owner[0]
        kept &= np.bincount(local, sizes * kept)[local] >= _LONG - 2
        long, starts = np.unique(owner[kept], return_index=True)
        hashes = hashes[kept]
        signature = np.empty((len(long), _HASHES), np.uint16)
        for column in signature.T:
            hashes = _mixed(hashes)
            column[:] = np.minimum.reduceat(hashes, starts)  # its low 16 bits
        rows.append(long)
        signatures.append(signature)
    return np.concatenate(rows), np.concatenate(signatures)


def _similar(signatures: np.ndarray) -> Iterator[np.ndarray]:
    """Pairs of signatures that agree in a band of four hashes, and in most of the others."""
    for band in signatures.view(np.uint64).T:
        pairs = _neighbours(band)
        shared = (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1)
        yield pairs[:, shared >= _LEAST_SHARED]


def _neighbours(values: np.ndarray) -> np.ndarray:
    """Pairs each position with the next of equal value, so n copies make n - 1 pairs."""
    order = np.argsort(values, kind="stable")
    pairs = np.stack([order[:-1], order[1:]])
    return pairs[:, values[pairs[0]] == values[pairs[1]]]


def _merged(keys: np.ndarray, pairs: Iterable[np.ndarray]) -> np.ndarray:
    """Gives the smallest of their keys to all rows that a pair or an equal key connects."""
    first, second = np.concatenate([_neighbours(keys), *pairs], axis=1)
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(keys),) * 2)
    count, cluster = connected_components(graph, directed=False)
    smallest = np.full(count, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(smallest, cluster, keys)
    return smallest[cluster]
