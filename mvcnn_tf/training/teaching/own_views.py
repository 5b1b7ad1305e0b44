"""What the student already knows of the texts, before it has learned their labels."""

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.teaching.views import View, dense_view, one_blas_thread, spelling_views

_BATCH = 128
_WEIGHTS = (0.5, 0.5)
_WEIGHTS_WITH_PIECES = (0.2, 0.2, 0.8)  # The word vectors are English, and these texts are not.


def own_views(network: Network, texts: Tokenized, real: int) -> list[View]:
    """The texts' spelling, the sums of their word vectors and pieces, and their sentence vectors.

    After the first `real` texts come variants.
    """

    def vectors(words: WordBatch) -> list[tf.Tensor]:
        tables = network.input_stage.embedding(words.ids)
        counts = tf.math.bincount(words.places, minlength=tf.size(words.ids), axis=-1)
        sums = tf.cast(tf.minimum(counts, 1), tables.dtype)[:, 1:] @ tables[1:]
        sentences = network.sentence_vectors(network.word_vectors(words), words.places)
        return [sums, sentences, *([] if words.pieces is None else [words.pieces.texts])]

    batches = Batches(texts, network.word_list, np.arange(len(texts)), _BATCH).by_length()
    traced = tf.function(vectors, autograph=False).get_concrete_function(batches.element_spec[0])
    kinds = [np.empty((len(texts), kind.shape[1]), np.float32) for kind in traced.outputs]
    for words, rows, _ in batches:
        for kind, values in zip(kinds, traced(words), strict=True):
            kind[rows.numpy()] = values
    weights = _WEIGHTS if network.input_stage.pieces is None else _WEIGHTS_WITH_PIECES
    with one_blas_thread():
        learned = [dense_view(kinds.pop(0), weight, real) for weight in weights]  # Each is freed.
        return [*spelling_views(texts, real), *learned]
