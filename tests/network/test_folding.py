"""Encoders that users write: those that fold, and those that have to be called as they are."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from mvcnn_runtime.portable import Classifier
from mvcnn_tf import TextClassifier, load_model
from mvcnn_tf.layers import (
    DynamicKMaxPooling,
    Folding,
    MultichannelEmbedding,
    SentenceLengths,
    SumOverTime,
    WideConv2D,
)
from tests.own_model import register_highway
from tests.toy import AWKWARD, LABELS, TEXTS, fitted
from zoo import registry


class Negated(WideConv2D):
    def call(self, inputs, mask=None):
        return -super().call(inputs, mask)


def pooled(x):
    return keras.layers.Flatten()(DynamicKMaxPooling(2)(x))


def with_the_convolutions_lengths(x):
    x = WideConv2D(2, 3)(x)
    return pooled(DynamicKMaxPooling(1, 1, 2)(x, sentence_lengths=SentenceLengths()(x)))


def twice(x):
    shared = keras.layers.Dense(4)
    return SumOverTime()(shared(shared(x)))


FOLDING = {
    "own lengths": lambda x: pooled(DynamicKMaxPooling(1, 1, 2)(WideConv2D(2, (1, 3))(x))),
    "a sigmoid between": lambda x: pooled(
        WideConv2D(2, 2)(keras.layers.Activation("sigmoid")(WideConv2D(2, (1, 3))(x)))
    ),
    "odd rows": lambda x: pooled(
        Folding()(WideConv2D(2, 1, rowwise=True, use_bias=False)(keras.layers.Dense(3)(x)))
    ),
    "rows under tanh": lambda x: pooled(Folding()(WideConv2D(2, 3, True, "tanh")(x))),
    "dense first": lambda x: pooled(
        WideConv2D(2, (3, 1), use_bias=False)(keras.layers.Dense(3)(x))
    ),
}
NOT_FOLDING = {
    "a subclass": lambda x: pooled(Negated(2, 2)(x)),
    "another activation": lambda x: pooled(WideConv2D(2, 2, activation="gelu")(x)),
    "a branch": lambda x: keras.layers.Concatenate()([pooled(x), SumOverTime()(x)]),
    "an op after": lambda x: pooled(x) * 2,
    "a layer used twice": twice,
    "other lengths": with_the_convolutions_lengths,
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", FOLDING | NOT_FOLDING)
def test_predictions_are_those_of_the_layers(name):
    keras.utils.set_random_seed(0)
    words = keras.Input((None, 4))
    encoder = keras.Model(words, (FOLDING | NOT_FOLDING)[name](words), name="encoder")
    embedding = MultichannelEmbedding(6, [4], embeddings_initializer="he_normal")
    model = TextClassifier(embedding, encoder, words=["a", "dull", "film", "good"], labels=[0, 1])
    kinds = [operation.kind for operation in model.folded().encoder]
    assert (kinds == ["call_keras"]) == (name in NOT_FOLDING)

    texts = ["good", "a dull film", "a good film , a dull film , good"]
    rows = [model.network.vocabulary.ids(row) for row in model.tokenizer.tokenize(texts)]
    ids = keras.utils.pad_sequences(rows, padding="post")
    expected = encoder(embedding(ids), mask=ids > 0)
    assert np.abs(expected).max() > 0.01
    assert_allclose(model.encode(texts), expected, atol=1e-5)
    assert_allclose(model.predict_on_batch(texts), model(ids), atol=1e-5)


def test_a_layer_of_the_users_trains_saves_and_exports(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "ENTRIES", dict(registry.ENTRIES))
    register_highway()
    fitted("highway").save(tmp_path / "model.keras")
    model = load_model(tmp_path)
    assert model.classify(TEXTS) == LABELS

    expected = model.predict_on_batch(AWKWARD)
    served = tf.saved_model.load(model.export(tmp_path / "1")).signatures["serving_default"]
    assert_allclose(served(tf.constant(AWKWARD))["probabilities"], expected, atol=1e-5)
    assert_allclose(
        Classifier(model.export(tmp_path, "onnx")).predict(AWKWARD), expected, atol=1e-5
    )
