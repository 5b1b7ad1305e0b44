"""Finds the texts that are copies of one another, so that a split can keep them on one side.

A text is reduced to its wording, without ids, addresses, greeting, sign-off and punctuation. Any
one word may decide a short text's label, so its copies have the same wording, apart from names or
an added last line. Long texts are also copies if MinHash (Broder, 1997) finds that they share most
of their word trigrams. Trigrams that very many texts share are boilerplate, and do not count.
"""

import hashlib
import itertools
import math
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mvcnn_tf.datasets.spool import TextSpool

_LONG = 16  # words that are not boilerplate
_FEWEST_WORDS_LEFT = 10  # when names are taken out
_LEAST_SHARED = 0.55  # of the trigrams of two texts; one typo in 20 words leaves 0.71
_LONGEST_SIGNATURE = 80  # characters
_HASHES = 64
_WORDS_AT_ONCE = 1 << 16

_ADDRESS = re.compile(r"(?:https?://|www\.)[!-~]+|(?<![\w.+-])[\w.+-]*@[\w.-]+", re.ASCII)
_CUE = r"(?:ticket|case|order|invoice|issue|ref|reference|id|no|number)"
_MONTH = (
    "(?:january|february|march|april|may|june|july|august|september|october|november|december"
    "|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_ID = re.compile(
    rf"""
    [\[(] (?=[^\])]{{0,40}}\d|\w+[ ]\#)  # [Ticket #12345]
        (?:[^\[\]()\#]{{0,20}}\#|{_CUE}\b) [ \w:.-]{{0,40}} [\])]
    | \#\d\d+\b
    | \b(?=[\w-]{{0,20}}[ :.]{{0,2}}[\d\#])(?:  # The look-ahead passes quickly over plain words.
        ({_CUE}) (?:[ :.]{{1,2}}\d{{3,}}\b | [ ]?\#[\w-]+)  # order 123, of which "order" stays
        | \d{{1,4}}[-/.年]\d\d?[-/.月]\d{{1,4}}(?:日|t[\d:.]+z?)?
        | \d\d?:\d\d(?::\d\d)?(?:[ ]?[ap]m\b)?
        | (?:{_MONTH}\.?[ ]{_DAY}|{_DAY}[ ]{_MONTH})\b(?:,?[ ]\d{{4}})?
        # Five characters or more, with three digits or with digits among letters: AB-123, a3f9c
        | (?<!error[ ])(?<!-)(?=[\w-]{{5}})
            (?=(?:[a-z_-]{{0,20}}\d){{3}}|[\w-]{{0,20}}[a-z]\d\d?[a-z])[\w-]+
    )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_CAPITALS = "".join(filter(str.isupper, map(chr, range(0x530))))  # Latin, Greek and Cyrillic
_NAME = rf"[{_CAPITALS}]\w*\b"
_CAPITALISED = re.compile(rf" (?<=[\w,] )(?:[{_CAPITALS}][^\W{_CAPITALS}]+\b ?)+")
_OPENING = re.compile(
    rf"(?:\W{{0,4}}(?:(?i:rt\b|(?:re|fwd?|aw|wg) ?:|(?!no){_CUE}\W*:)"
    rf"|(?i:hi|hey|hello|dear)(?:(?: {_NAME}\.?){{0,3}}| \w+) ?[,!:]))+"
)
_SIGN_OFF = re.compile("sent from|regards|wishes|sincerely|thank|cheers")  # a quick first look
_SIGNATURE = re.compile(
    r"\s(?:Sent from .*|(?i:sent from my (?:iphone|ipad|android).*)"
    r"|(?i:(?:(?:best|kind|warm) )?regards|best wishes|sincerely|(?:many )?thanks|thank you|cheers)"
    rf"(?:,\s+\w+\b)?(?:\W+{_NAME})*)\W*$"
)
_UP_TO_LAST_BREAK = re.compile(r".*(?=\n)|.*(?:[.!?]\s|[。！？]|\s[-–—|~])(?=\W*\w)")
_DIGIT = re.compile(r"[0-9#]")
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def text_key(text: str) -> int:
    """A stable hash, which texts that differ only in case and spacing share."""
    return _hash(" ".join(text.casefold().split()))


def wording_key(text: str) -> int:
    """A stable hash, which texts share if they differ only in ids, links, punctuation and such."""
    return _hash(" ".join(words)) if (words := _wording(text)) else text_key(text)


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


def _hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "big")


class _Separators(dict[int, str]):
    """A table for `str.translate` that blanks punctuation and sets apart emoji and ideographs."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in "'’\ufe0f" or category == "Cf":
            self[code] = ""
        elif category[0] in "PZC" or character in "|~<>^`=":
            self[code] = " "
        elif category == "So" or unicodedata.name(character, "").startswith(_UNSPACED):
            self[code] = f" {character} "
        else:
            self[code] = character
        return self[code]


_SEPARATORS = _Separators()


def _wording(text: str) -> list[str]:
    """The words of a text, without what commonly differs between copies."""
    text = unicodedata.normalize("NFKC", text)
    if "@" in text or "://" in text or "www." in text:
        text = _ADDRESS.sub(" ", text)
    if _DIGIT.search(text):
        text = _ID.sub(lambda found: f" {found[1] or ''} ", text)
    text = text[opening.end() :] if (opening := _OPENING.match(text)) else text
    end = max(len(text) - _LONGEST_SIGNATURE, 10)
    if _SIGN_OFF.search(text[end:].lower()) and (signature := _SIGNATURE.search(text, end)):
        text = text[: signature.start()]
    text = text.casefold().replace(":)", "🙂").replace(":(", "🙁")
    return text.translate(_SEPARATORS).split()


def _hashes(text: str, long_wordings: TextSpool) -> tuple[int, int, int, int]:
    """Hashes of the text, of its wording, of that without names, and of that without its end."""
    words = _wording(text)
    joined = " ".join(words)
    long_wordings.append(joined if len(words) >= _LONG else "")
    own = text_key(text)
    wording = _hash(joined) if words else own
    nameless = wording
    unsigned = 0
    if len(words) > _FEWEST_WORDS_LEFT:
        runs = (run.casefold().split() for run in _CAPITALISED.findall(text))
        if names := {word for run in runs if len(run) <= 3 for word in run}:
            rest = [word for word in words if word not in names]
            nameless = _hash(" ".join(rest)) if len(rest) >= _FEWEST_WORDS_LEFT else wording
    earliest_break = max(len(text) // 2, len(text) - _LONGEST_SIGNATURE, 20)
    if body := _UP_TO_LAST_BREAK.match(text, earliest_break):
        end = _wording(text[body.end() :])
        if len(words) > len(end) + 3 and words[-len(end) :] == end:
            unsigned = _hash(" ".join(words[: -len(end)]))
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
