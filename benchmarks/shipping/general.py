"""The general weights that see no label and no test text."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks import language_model
from benchmarks.shipping.matching import Student, match
from benchmarks.shipping.sentence_vectors import texts_and_vectors
from mvcnn_tf import TextClassifier, load_model
from mvcnn_tf.channels import shared_table
from mvcnn_tf.layers import RowBias, WideConv2D
from mvcnn_tf.network import Network
from mvcnn_tf.seeding import new_layers
from mvcnn_tf.storage.config import Origin
from zoo import registry

_MATCHED_AXES = 128
_MATCHING_EPOCHS = 6
# Pretraining leaves the filters twice as large as random ones, and the vectors larger still. They
# then give way slowly to what many labels say, which costs SST a point of validation accuracy.
_LANGUAGE_MODEL_SCALE = 0.5


def _on_the_shared_table(name: str) -> TextClassifier:
    """A model with an untrained encoder."""
    entry, embedding = registry.find(name), shared_table.embedding()
    with new_layers(0):
        parts = entry.builder(embedding, entry.architecture)
    return TextClassifier(
        embedding,
        parts,
        name=name,
        words=shared_table.read().words,
        recipe=entry.recipe,
        origin=Origin(name, dataclasses.asdict(entry.architecture)),
    )


class _ThroughAHead(Student):
    """Predicts a sentence encoder's vector from ours, through a head that is thrown away."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.head = keras.layers.Dense(_MATCHED_AXES)
        self.head.build(network.encoder.output_shape)

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        return tf.reduce_mean(tf.square(y - self.head(y_pred)))


def mvcnn_plus() -> TextClassifier:
    model = _on_the_shared_table("mvcnn_plus")
    texts, vectors = texts_and_vectors()
    vectors = vectors - vectors.mean(0)
    targets = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -_MATCHED_AXES:]
    with new_layers(0):
        student = _ThroughAHead(model.network)
    match(student, texts, targets / targets.std(), _MATCHING_EPOCHS, batch_size=48)
    return model


def dcnn_lm() -> TextClassifier:
    model = load_model(language_model.kept_model("default"))
    transferred = [
        layer for layer in model.encoder.layers if isinstance(layer, WideConv2D | RowBias)
    ]
    for layer in (model.embedding, *transferred):
        layer.set_weights([values * _LANGUAGE_MODEL_SCALE for values in layer.get_weights()])
    return model
