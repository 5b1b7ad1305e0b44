"""A sentence encoder's vectors for unlabelled text, which `mvcnn_plus` learns to match."""

from pathlib import Path

import numpy as np

from benchmarks import unlabelled
from mvcnn_tf.training.teaching.sentence_encoder import SentenceEncoder

ENCODER = "intfloat/e5-small-v2"
_CACHE = Path("runs/sentence-vectors.npz")


def texts_and_vectors() -> tuple[list[str], np.ndarray]:
    if not _CACHE.exists():
        texts = unlabelled.tweets(24_000) + unlabelled.wikipedia_sentences(12_000, longest=20)
        texts.sort(key=len)
        _CACHE.parent.mkdir(exist_ok=True)
        np.savez(_CACHE, texts=texts, vectors=SentenceEncoder(ENCODER).encode(texts))
    with np.load(_CACHE) as stored:
        return stored["texts"].tolist(), stored["vectors"]
