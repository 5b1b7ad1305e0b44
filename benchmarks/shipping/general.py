"""The general weights, which see no benchmark's labels and no test text."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks import language_model
from benchmarks.shipping.sentence_vectors import texts_and_vectors
from mvcnn_tf import TextClassifier, load_model
from mvcnn_tf.channels import shared_table
from mvcnn_tf.datasets.batches import Batches
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.tokenized import tokenize
from mvcnn_tf.layers import RowBias, WideConv2D
from mvcnn_tf.seeding import new_layers
from mvcnn_tf.storage.config import Origin
from mvcnn_tf.text.word_list import WordBatch
from mvcnn_tf.training.callbacks import LinearDecay
from mvcnn_tf.training.optimizers import RowwiseAdam
from mvcnn_tf.training.pretraining.objectives import Objective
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


class _Matching(Objective):
    """Predicts a sentence encoder's vector from ours, through a head that is thrown away."""

    def add_head(self) -> None:
        self.head = keras.layers.Dense(_MATCHED_AXES)
        self.head.build(self.network.encoder.output_shape)

    def call(self, words: WordBatch) -> tf.Tensor:
        rows = self.network.word_vectors(words)
        return self.head(self.network.sentence_vectors(rows, words.places))

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *args: Any, **kwargs: Any) -> tf.Tensor:
        return tf.reduce_mean(tf.square(y - y_pred))


def mvcnn_plus() -> TextClassifier:
    model = _on_the_shared_table("mvcnn_plus")
    texts, vectors = texts_and_vectors()
    vectors = vectors - vectors.mean(0)
    targets = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -_MATCHED_AXES:]
    examples = tokenize(as_examples(texts), model.tokenizer)
    batches = Batches(examples, model.network.word_list, targets / targets.std(), 48)
    ngrams = model.network.input_stage.spelling
    assert ngrams is not None
    ngrams.trainable = False  # its rows are left for the user's own words and language
    with new_layers(0):
        matching = _Matching(model.network, np.zeros(0))
    matching.compile(RowwiseAdam(3e-3), jit_compile=False)
    matching.fit(
        batches.shuffled(seed=0),
        steps_per_epoch=batches.steps,
        epochs=_MATCHING_EPOCHS,
        callbacks=[LinearDecay()],
        shuffle=False,
        verbose=2,
    )
    ngrams.trainable = True
    return model


def dcnn_lm() -> TextClassifier:
    model = load_model(language_model.kept_model("default"))
    transferred = [
        layer for layer in model.encoder.layers if isinstance(layer, WideConv2D | RowBias)
    ]
    for layer in (model.embedding, *transferred):
        layer.set_weights([values * _LANGUAGE_MODEL_SCALE for values in layer.get_weights()])
    return model
