"""The five channels of `mvcnn:general`."""

import numpy as np

from benchmarks.shipping import channel_corpora, channel_methods
from benchmarks.shipping.channel_methods import Vectors
from mvcnn_runtime.atomic import staged
from mvcnn_tf.channels import corpus_tables, shipped_vectors
from mvcnn_tf.channels.loading import standardised
from mvcnn_tf.channels.shared_table import SCALE

_DIM = 50
_LEARNED_FROM = {
    "reviews": ("reviews", channel_methods.skip_gram),
    "topics": ("reviews", channel_methods.whole_texts),
    "tweets": ("tweets", channel_methods.cbow),
    "wikipedia": ("wikipedia", channel_methods.word_order),
}


def rebuild() -> None:
    learned = {name: _learned(name) for name in corpus_tables.NAMES}
    for name, (words, vectors) in learned.items():
        corpus_tables.write(name, words, standardised(vectors, _DIM))
    with staged(shipped_vectors.WEB_DECODER) as draft, draft.open("wb") as file:
        np.save(file, _web_decoder(learned["reviews"], learned["topics"]).astype(np.float16))


def _learned(name: str) -> Vectors:
    """At length 1, since a vector's length tells little but its word's frequency."""
    corpus, method = _LEARNED_FROM[name]
    kept = channel_corpora.FOLDER / f"{corpus}.{method.__name__}.npz"
    if not kept.exists():
        words, vectors = method(channel_corpora.tokenized(corpus))
        with staged(kept) as draft:
            np.savez(draft, words=np.array(words), vectors=vectors)
    with np.load(kept) as stored:
        words, vectors = stored["words"].tolist(), stored["vectors"]
    return words, vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _web_decoder(*guides: Vectors) -> np.ndarray:
    """The directions of the shared table that best predict `guides`: a reduced-rank regression.

    The table's own first components make a channel that serves the classifier less well.
    """
    table = shipped_vectors.ShippedVectors("general")
    shared = set(table.frequent_words(10**7)).intersection(*(words for words, _ in guides))
    words = sorted(shared)
    targets = []
    for guide_words, vectors in guides:
        rows = {word: row for row, word in enumerate(guide_words)}
        targets.append(vectors[[rows[word] for word in words]])
    inputs, outputs = _centred(table.vectors(words)), _centred(np.hstack(targets))
    mapping = np.linalg.lstsq(inputs, outputs)[0]
    _, _, axes = np.linalg.svd(inputs @ mapping, full_matrices=False)
    return SCALE * mapping @ axes[:_DIM].T


def _centred(rows: np.ndarray) -> np.ndarray:
    return rows - rows.mean(0)
