"""What the student already knows of the texts, before it has learned their labels."""

import numpy as np
import tensorflow as tf

from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.tokenized import Tokenized
from mvcnn_tf.network import Network
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.teaching.views import View, dense_view, spelling_views

_BATCH = 128


def own_views(network: Network, texts: Tokenized) -> list[View]:
    """The texts' spelling, the sums of their word vectors, and their sentence vectors."""

    def vectors(words: WordBatch) -> tuple[tf.Tensor, tf.Tensor]:
        tables = network.input_stage.embedding(words.ids)
        counts = tf.math.bincount(words.places, minlength=tf.size(words.ids), axis=-1)
        sums = tf.cast(tf.minimum(counts, 1), tables.dtype)[:, 1:] @ tables[1:]
        return sums, network.sentence_vectors(network.word_vectors(words), words.places)

    batches = Batches(texts, network.word_list, np.arange(len(texts)), _BATCH).by_length()
    traced = tf.function(vectors, autograph=False).get_concrete_function(batches.element_spec[0])
    columns = zip(*((rows, *traced(words)) for words, rows, _ in batches), strict=True)
    rows, *kinds = map(np.concatenate, columns)
    learned = [dense_view(kind[np.argsort(rows)], 0.5) for kind in kinds]
    return [*spelling_views(list(texts.sentences())), *learned]
