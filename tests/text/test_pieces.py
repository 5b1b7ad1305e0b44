"""The search for word pieces and phrases, in Python and in the graph, against plain strings."""

import itertools

import numpy as np
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mvcnn_runtime.hashing import START, joined, word_hashes
from mvcnn_runtime.pieces import phrase_rows, piece_rows, prefix_keys
from mvcnn_tf.quantization import Quantized
from mvcnn_tf.text.piece_vectors import PieceTable
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.text.word_list import WordList

PIECES = [f"{START}a", f"{START}ab", f"{START}很", "a", "b", "ab", "abü", "🙂", "b" * 16, "b" * 17]
PHRASES = [tuple("很好很好很好很"[:size]) for size in range(2, 8)] + [("a", "b", "a"), ("好", "ab")]
WORDS = st.text("abü很🙂", min_size=1, max_size=7) | st.sampled_from(["b" * 300, "ab", *"ab很好"])
TEXTS = st.lists(st.lists(WORDS, max_size=9), min_size=1, max_size=4)


def key_of(entry):
    if isinstance(entry, str):
        return prefix_keys(entry)[-1]
    return list(itertools.accumulate((word_hashes(word)[0] for word in entry), joined))[-1]


ENTRIES = sorted(PIECES + PHRASES, key=key_of)
ROWS = {key_of(entry): row for row, entry in enumerate(ENTRIES)}


def pieces_of(word):
    rest = START + word[:256]
    while rest:
        piece = max((p for p in PIECES if rest[:16].startswith(p)), key=len, default="")
        yield from [ENTRIES.index(piece)] if piece else []
        rest = rest[len(piece) or 1 :]


def phrases_of(text):
    for start in range(len(text)):
        runs = [tuple(text[start:end]) for end in range(start + 2, min(start + 6, len(text)) + 1)]
        yield from map(ENTRIES.index, itertools.takewhile(PHRASES.__contains__, runs))


@given(TEXTS)
@example([list("很好很好很好很好"), ["很"], ["好", "ab"], [], ["a", "b", "a", "üü"]])
@example([[]])
def test_a_texts_vector_is_the_sum_of_its_longest_pieces_and_its_phrases(texts):
    values = np.random.default_rng(0).integers(-127, 128, (len(ENTRIES), 5), np.int8)
    scales = np.float32([[0.01, 0.02, 0.03, 0.04, 0.05]])
    table = PieceTable(np.int32(list(ROWS)), Quantized(values, scales))
    words, width = list(dict.fromkeys(["", *itertools.chain(*texts)])), max(map(len, texts)) + 1
    numbers = [[words.index(word) for word in text] + [0] * (width - len(text)) for text in texts]
    listed = WordList(tf.constant(words), Vocabulary(), True, pieces=table)
    found = listed.batch(tf.constant(numbers)).pieces

    for word, vector in zip(words, found.words, strict=True):
        assert piece_rows(word, ROWS) == list(pieces_of(word))
        assert_allclose(vector, (values * scales)[list(pieces_of(word))].sum(0), atol=1e-3)
    for text, vector in zip(texts, found.texts, strict=True):
        assert phrase_rows([word_hashes(word)[0] for word in text], ROWS) == list(phrases_of(text))
        rows = [*itertools.chain(*map(pieces_of, text)), *phrases_of(text)]
        total = (values * scales)[rows].sum(0)
        assert_allclose(vector, total / (np.linalg.norm(total) or 1), atol=1e-4)
