"""A view describes each text as a vector, such that texts of one class tend to be alike."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from mvcnn_tf.channels import piece_table
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.teaching.tfidf import TfIdf

_AXES = 200
_TEXTS_THAT_CHOOSE_AXES = 10_000
_MOST_FEATURES_OF_AN_AXIS = 100_000
_STRETCH_EXPONENT = 0.4

_BATCH_SIZE = 128
# Of the sums of word vectors, the sentence vectors and the sums of pieces.
_WEIGHTS = (0.5, 0.5, 0.6)
_WEIGHTS_IF_FOREIGN = (0.2, 0.2, 0.8)  # The word vectors are English, and these texts are not.
_MORE_FOR_A_KNOWING_ENCODER = (-0.1, 0.4, 0)


@dataclass(frozen=True)
class View:
    """`vectors` is an array or a `TfIdf`, with a row, of length 1 at most, for each text."""

    vectors: Any
    weight: float

    def scaled(self, factor: float) -> "View":
        return dataclasses.replace(self, weight=self.weight * factor)


def one_blas_thread() -> threadpool_limits:
    """Returns a context in which linear algebra runs on one thread.

    NumPy and SciPy each have threads that spin while they wait, and so stall the other's.
    """
    return threadpool_limits(1, "blas")


def dense_view(vectors: np.ndarray, weight: float, real: int | None = None) -> View:
    """Stretches the axes along which the texts differ most, since classes tend to lie along them.

    A few labels cannot find those axes, but unlabelled texts can. Only the first `real` are asked.
    """
    vectors = normalize(vectors).astype(np.float32, copy=False)
    vectors -= vectors[:real].mean(0)
    variances, axes = np.linalg.eigh(vectors[:real].T @ vectors[:real])
    stretched = axes[:, -_AXES:] * variances[-_AXES:].clip(0) ** (_STRETCH_EXPONENT / 2)
    return View(normalize(vectors @ stretched, copy=False), weight)


def spelling_views(texts: Tokenized, real: int) -> list[View]:
    """Returns the texts' TF-IDF, and their places along its main axes, which are topics."""
    tfidf = TfIdf(texts, real)
    sample = tfidf[: real : real // _TEXTS_THAT_CHOOSE_AXES + 1]
    common = np.argsort(-sample.getnnz(0), kind="stable")[:_MOST_FEATURES_OF_AN_AXIS]
    sample = sample[:, common]
    axes = randomized_svd(sample, min(_AXES, *sample.shape), n_iter=2, random_state=0)[2]
    axes = np.ascontiguousarray(axes.T)  # or each sparse product would copy it
    topics = np.concatenate([part[:, common] @ axes for part in tfidf.parts()])
    return [View(tfidf, 1.0), dense_view(topics, 0.5, real)]


def own_views(network: Network, texts: Tokenized, real: int, knows_much: bool) -> list[View]:
    """Returns what the student knows of the texts before it has learned their labels.

    That is their spelling, the sums of their word vectors and pieces, and their sentence vectors,
    which count for more if its encoder `knows_much`. Only the first `real` texts are the user's.
    """
    word_list, weights = network.word_list, np.array(_WEIGHTS)
    if network.input_stage.pieces is not None:
        weights = np.array(_WEIGHTS_IF_FOREIGN)
    elif network.takes_pieces:  # An English model does not keep the pieces, but they help here.
        english = piece_table.read([piece_table.ENGLISH, piece_table.SYMBOLS])
        word_list = functools.partial(network.word_list, pieces=english)
    weights += knows_much * np.array(_MORE_FOR_A_KNOWING_ENCODER)

    def vectors(words: WordBatch) -> list[tf.Tensor]:
        tables = network.input_stage.embedding(words.ids)
        counts = tf.math.bincount(words.places, minlength=tf.size(words.ids), axis=-1)
        sums = tf.cast(tf.minimum(counts, 1), tables.dtype)[:, 1:] @ tables[1:]
        sentences = network.sentence_vectors(network.word_vectors(words), words.places)
        return [sums, sentences, *([] if words.pieces is None else [words.pieces.texts])]

    batches = Batches(texts, word_list, np.arange(len(texts)), _BATCH_SIZE).by_length()
    traced = tf.function(vectors, autograph=False).get_concrete_function(batches.element_spec[0])
    kinds = [np.empty((len(texts), kind.shape[1]), np.float32) for kind in traced.outputs]
    for words, rows, _ in batches:
        for kind, values in zip(kinds, traced(words), strict=True):
            kind[rows.numpy()] = values
    with one_blas_thread():
        used = weights[: len(kinds)].tolist()
        learned = [dense_view(kinds.pop(0), weight, real) for weight in used]  # Each is freed.
        return [*spelling_views(texts, real), *learned]
