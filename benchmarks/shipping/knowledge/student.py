"""Trains the English encoder on the teachers' vectors, and one for other languages on its own."""

import os
import random
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import zoo
from benchmarks.shipping.knowledge import corpus, targets
from benchmarks.shipping.matching import Student, match
from benchmarks.shipping.pieces import sources
from mvcnn_tf import TextClassifier
from mvcnn_tf.channels import piece_table
from mvcnn_tf.network import Network
from mvcnn_tf.text.vocabulary import UNKNOWN
from mvcnn_tf.text.word_list import WordBatch
from zoo import shipped

_VARIANCE = 45.0  # of the sentence vectors, in all, which the recipe's rates suit
_WEIGHT_OF_THE_GEOMETRY = 0.3
_TRANSLATIONS = 220_000
_ENGLISH_BESIDE_THEM = {"tweets": 70_000, "requests": 8000, "phrases": 15_000, "wikipedia": 8000}


class _OfTeachers(Student):
    """Predicts their vectors through a map that is thrown away.

    The map's transpose has to give the sentence vector back. So the map becomes a rotation, and
    texts lie as near to each other as the teachers have them, which is what few labels go by.
    """

    def __init__(self, network: Network, centre: np.ndarray, axes: int) -> None:
        super().__init__(network)
        start = keras.initializers.Orthogonal(0.3, seed=0)
        self.rotation = self.add_weight((len(centre), axes), start)
        self.centre = self.add_weight(centre.shape, keras.initializers.Constant(centre))

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        vectors = (y_pred - self.centre) / _VARIANCE**0.5
        predicted, is_known = vectors @ self.rotation, tf.math.is_finite(y)
        errors = predicted - tf.where(is_known, tf.cast(y, tf.float32), tf.stop_gradient(predicted))
        lost = vectors - tf.matmul(predicted, self.rotation, transpose_b=True)
        return _mean_square(errors) + _WEIGHT_OF_THE_GEOMETRY * _mean_square(lost)


class _OfEnglish(Student):
    """Gives a text the English encoder's vector for it, or for its English original.

    Some of the table's rows are hidden, so that English texts teach it to read the pieces too.
    """

    def call(self, words: WordBatch) -> tf.Tensor:
        is_hidden = tf.random.uniform(tf.shape(words.ids)) < 1.4 * tf.random.uniform([]) - 0.2
        ids = tf.where(is_hidden & (words.ids > 0), tf.cast(UNKNOWN, words.ids.dtype), words.ids)
        return super().call(words._replace(ids=ids))

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        return _mean_square(y_pred - tf.cast(y, tf.float32)) / _VARIANCE


def rebuild() -> None:
    """Writes the English weights, and then the encoder that takes their place beside pieces."""
    model = zoo.build("mvcnn_plus", weights=shipped.UNSUPERVISED, seed=0)
    _teach_english(model)
    shipped.write(model, shipped.GENERAL)
    model = zoo.build("mvcnn_plus", seed=0)  # as it was rounded
    english = model.network.encoder_weights()
    _teach_other_languages(model)
    piece_table.write_encoder(model.network.encoder_weights(), english)


def _teach_english(model: TextClassifier) -> None:
    taught = targets.read()
    centre = model.encode(taught.texts[::100]).mean(0)
    student = _OfTeachers(model.network, centre, taught.vectors.shape[1])
    match(student, taught.texts, taught.vectors, epochs=5, batch_size=128)


def _teach_other_languages(model: TextClassifier) -> None:
    """`model` has the English encoder, and ends with one that reads the word pieces."""
    pairs = sources.translations(Path(os.environ["MVCNN_DATA_DIR"]))
    pairs = random.Random(0).sample(pairs, _TRANSLATIONS)
    for kind, count in _ENGLISH_BESIDE_THEM.items():
        pairs += [(text, text) for text in corpus.texts()[kind][:count]]
    originals, texts = map(list, zip(*pairs, strict=True))
    vectors = model.encode(originals).astype(np.float16)

    network, pieces = model.network, piece_table.read(piece_table.groups())
    network.take_pieces(pieces.table.values.shape)
    assert network.input_stage.pieces is not None
    network.input_stage.pieces.fill(pieces)
    match(_OfEnglish(network), texts, vectors, epochs=2, batch_size=128)


def _mean_square(differences: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.reduce_sum(tf.square(differences), 1))
