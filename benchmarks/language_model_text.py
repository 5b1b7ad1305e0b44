"""The language model's corpus, and the skip-gram vectors that start the default recipe's.

Each takes some minutes to make, and is kept in `FOLDER`.
"""

import gzip
import os
import random
import tempfile
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec

from benchmarks import unlabelled
from mvcnn_runtime.atomic import staged
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.text import Tokenizer

FOLDER = Path("runs/language-model")

_FILES = (
    "wiki/enwiki.paragraphs.txt.gz",
    "imdb/reviews.txt.gz",
    "dialogue/requests.txt.gz",
    "tatoeba/eng.txt.gz",
)
_TWEETS = 200_000
_HELD_OUT_TEXTS = 5000
_TOKENIZED_AT_ONCE = 20_000


def texts() -> tuple[list[str], list[str]]:
    """Training and held-out texts, shuffled, with no benchmark's test text among them."""
    path = FOLDER / "texts.txt"
    if not path.exists():
        with staged(path) as draft:
            draft.write_bytes("\n".join(_gathered_texts()).encode())
    lines = path.read_bytes().decode().split("\n")
    return lines[_HELD_OUT_TEXTS:], lines[:_HELD_OUT_TEXTS]


def skip_gram_vectors() -> KeyedVectors:
    """Of all the training texts, and centred."""
    path = FOLDER / "skip-gram.npz"
    if not path.exists():
        trained = _train_skip_gram(texts()[0])
        with staged(path) as draft:
            np.savez(draft, words=np.array(trained.index_to_key), vectors=trained.vectors)
    with np.load(path) as stored:
        words, vectors = stored["words"].tolist(), stored["vectors"]
    centred = KeyedVectors(vectors.shape[1])
    centred.add_vectors(words, vectors - vectors.mean(0))
    return centred


def _gathered_texts() -> list[str]:
    found = []
    for name in _FILES:
        packed = Path(os.environ["MVCNN_DATA_DIR"], name).read_bytes()
        found += gzip.decompress(packed).decode().strip().split("\n")
    found = unlabelled.without(found, unlabelled.all_test_texts())
    found += [" ".join(tweet.split()) for tweet in unlabelled.tweets(_TWEETS)]
    random.Random(0).shuffle(found)
    return found


def _train_skip_gram(training: list[str]) -> KeyedVectors:
    with tempfile.TemporaryDirectory() as scratch:
        tokens = Path(scratch, "tokens.txt")
        with tokens.open("w", encoding="utf-8") as file:
            for first in range(0, len(training), _TOKENIZED_AT_ONCE):
                texts = as_examples(training[first : first + _TOKENIZED_AT_ONCE])
                block = tokenize(texts, Tokenizer(2000))
                file.writelines(" ".join(words) + "\n" for words in block.sentences())
        model = Word2Vec(
            corpus_file=str(tokens),
            vector_size=16,
            sg=1,
            window=5,
            sample=1e-4,
            min_count=10,
            epochs=3,
            seed=0,
            workers=1,  # or the same seed would not give the same vectors
        )
    return model.wv
