"""How often a new text will read each row of a model's tables.

Three things tell: the texts that guide the export; the linear path, whose IDF records how many
training texts had each feature; and how common a word is in general.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from mvcnn_runtime.hashing import BASE, END, PRIME
from mvcnn_runtime.planning import Plan
from mvcnn_tf.channels import shared_table
from mvcnn_tf.text import Tokenizer, pieces
from mvcnn_tf.text.spelling import spell
from mvcnn_tf.text.vocabulary import RESERVED, UNKNOWN

_DISCOUNT = 0.6  # A feature that was seen n times comes about n - 0.6 times in as many new texts.
_USUAL_LENGTH = 15
_COMMON_WORDS = 1000
_NEW_WORDS_IN_A_TEXT = 0.3  # at least
_NEW_PIECES_IN_A_TEXT = 2.0
_SHARE_OF_UNSEEN_WORDS = 0.2  # beside the rarer words that have been seen
_WEIGHT_OF_HINTS = 0.2  # beside texts, which show without doubt which pieces are used
_PROBES, _MOST_GIVEN_PROBES = 400, 360


class Usage(NamedTuple):
    """For each row of a table, how often one text reads it.

    Attributes:
        words: For the tables of words, with their reserved rows.
        spelling: For the table of n-grams. A read counts by the square of its share in the word.
        spellings: `[words, rows of that table]`, each word's shares.
        linear: A read counts by the square of its share in its group, so each group sums to 1.
        pieces: For the table of pieces and phrases.
        probes: Some texts like those that will come.
    """

    words: np.ndarray
    spelling: np.ndarray
    spellings: sparse.csr_array
    linear: np.ndarray
    pieces: np.ndarray
    probes: list[str]


class _Record:
    """The share of new texts that will have each feature, by the linear path's IDF."""

    def __init__(self, plan: Plan) -> None:
        self.idf = np.zeros(1) if plan.idf.floats is None else plan.idf.floats.astype(np.float64)
        shares = (self.idf > 0) / np.expm1(np.maximum(self.idf - 0.5, np.log(2)))
        self.shares = np.maximum(shares - _DISCOUNT * shares[shares > 0].min(initial=1), 0)

    def of(self, hashes: np.ndarray) -> np.ndarray:
        return self.shares[hashes % len(self.shares)]


def estimate(plan: Plan, vocabulary: list[str], texts: Sequence[str]) -> Usage:
    """`plan` is that of the full model, and `texts` may be empty."""
    tokenizer, record = Tokenizer(plan.max_tokens, int(plan.tokenizer_tables[0])), _Record(plan)
    tokens = tokenizer.distinct(tf.constant(texts or [""], tf.string))
    met = [word.decode() for word in tokens.words.numpy()]
    # The rows of the vocabulary, and then the texts' other words.
    known = set(vocabulary)
    words = [*[""] * RESERVED, *vocabulary, *(word for word in met if word not in known)]
    numbers = {word: number for number, word in enumerate(words)}
    places = np.array([numbers[word] for word in met], int)[tokens.places.numpy()]
    hashes, grams, owners = (part.numpy() for part in spell(tf.constant(words))[:3])

    # Features share rows, so a word has been seen only if all of its n-grams have.
    recorded = record.of(hashes)
    np.minimum.at(recorded, owners, record.of(grams))
    recorded[:RESERVED] = 0
    seen = np.maximum(recorded, _rates(places, len(words), len(texts)))
    rows = RESERVED + len(vocabulary)
    rates = seen.copy()
    rates[RESERVED:rows] += _general_rates(vocabulary, seen[RESERVED:rows])
    of_words = rates[:rows].copy()
    of_words[UNKNOWN] = _NEW_WORDS_IN_A_TEXT + 2 * seen[rows:].sum()

    buckets = max(plan.spelling.rows, 1)
    readers = np.concatenate([np.arange(len(words)), owners])
    shares = (np.bincount(readers) ** -0.5)[readers].astype(np.float32)
    cells = (readers, np.concatenate([hashes, grams]) % buckets)
    spellings = sparse.csr_array((shares, cells), (len(words), buckets))
    # Unknown words are spelled like those that the texts brought, and like rare known ones.
    like_unknown = np.minimum(rates, rates[RESERVED:].mean() if len(words) > RESERVED else 1)
    like_unknown[rows:] = rates[rows:]
    of_spelling = like_unknown @ spellings.power(2) * of_words[UNKNOWN] / (like_unknown.sum() or 1)

    is_gram = np.zeros(len(record.shares), bool)
    is_gram[grams[seen[owners] > 0] % len(is_gram)] = True
    of_linear = record.shares * record.idf**2
    of_linear /= np.bincount(is_gram, of_linear, 2)[1 * is_gram] + 1e-30

    of_pieces: np.ndarray = np.zeros(0)
    if (keys := plan.pieces.keys) is not None:
        used = np.flatnonzero(rates[RESERVED:] > 0) + RESERVED
        cut = pieces.piece_rows(tf.constant([words[at] for at in used]), tf.constant(keys))
        of_pieces = np.bincount(cut[1], rates[used][cut[0].numpy()], len(keys))
        line = tf.constant(hashes[places])
        phrases = pieces.phrase_rows(line, tokens.splits, tf.constant(keys))[1].numpy()
        of_pieces += _rates(phrases, len(keys), len(texts)) + _piece_rates(keys, record, len(texts))

    probes = _probes(texts, words[RESERVED:], rates[RESERVED:])
    return Usage(of_words, of_spelling, spellings[:rows], of_linear, of_pieces, probes)


def _rates(reads: np.ndarray, rows: int, texts: int) -> np.ndarray:
    return np.maximum(np.bincount(reads, minlength=rows) - _DISCOUNT, 0) / max(texts, 1)


def _general_rates(vocabulary: list[str], seen: np.ndarray) -> np.ndarray:
    """By Zipf's law, scaled to how many of the vocabulary's rarer words a text has.

    A vocabulary lists the common words first, and then those that training added.
    """
    shipped = set(shared_table.words())
    is_added = np.array([word not in shipped for word in vocabulary], bool)
    ranks = np.arange(1, len(vocabulary) + 1)
    ranks = np.where(is_added, np.minimum(ranks, _COMMON_WORDS + is_added.cumsum()), ranks)
    zipf, is_rare = 1 / ranks, ranks > _COMMON_WORDS
    if not seen[is_rare].any():
        return zipf * _USUAL_LENGTH / zipf.sum()
    return zipf * _SHARE_OF_UNSEEN_WORDS * seen[is_rare].sum() / zipf[is_rare].sum()


def _piece_rates(keys: np.ndarray, record: _Record, texts: int) -> np.ndarray:
    """For the pieces that the texts lack. A key may be that of a recorded n-gram, pair or word."""
    as_words = (keys.astype(np.int64) * BASE + ord(END)) % PRIME
    hints = record.of(as_words) + np.sqrt(record.of(keys) * record.of(keys).mean())
    return hints * (_WEIGHT_OF_HINTS if texts else 1) + _NEW_PIECES_IN_A_TEXT / len(keys)


def _probes(texts: Sequence[str], words: list[str], rates: np.ndarray) -> list[str]:
    """Made-up texts fill the places that the given ones leave. Each has an unknown word."""
    chance = np.random.default_rng(0)
    given = [texts[at] for at in chance.permutation(len(texts))[:_MOST_GIVEN_PROBES]]
    if not rates.any():
        return given or ["text"]
    drawn = chance.choice(len(words), (_PROBES - len(given), _USUAL_LENGTH), p=rates / rates.sum())
    return given + [" ".join(words[at] for at in row) + words[row[0]] for row in drawn]
