"""The public layers take what their Keras relatives take, from raw text to an export."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_tf import InputError, channels, layers
from mvcnn_tf.text import Tokenizer
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.step import set_penalties
from tests import toy
from tests.toy import LABELS, TEXTS, quick_model

ALONE, PADDED = tf.constant([[3, 4]]), tf.constant([[3, 4, 0, 0, 0, 0]])
VECTORS = tf.ones([2, 5, 4])
WEIGHTED = {
    "kernel": [
        (lambda **options: layers.WideConv2D(2, (1, 3), **options), [VECTORS]),
        (lambda **options: layers.WideConv2D(2, 3, rowwise=True, **options), [VECTORS]),
        (layers.GatedContext, [VECTORS]),
    ],
    "bias": [
        (lambda **options: layers.WideConv2D(2, 3, **options), [VECTORS]),
        (layers.GatedContext, [VECTORS]),
        (layers.RowBias, [VECTORS]),
    ],
    "embeddings": [
        (lambda **options: layers.MultichannelEmbedding(5, (2, 3), **options), [ALONE]),
        (lambda **options: layers.NCEHead(5, **options), [tf.ones([1, 3]), ALONE]),
    ],
}
NAMES = {"kernel": "kernel", "bias": "bias", "embeddings": ("channel", "contexts", "targets")}


@keras.saving.register_keras_serializable("tests")
def minus_twos(shape, dtype=None):
    return np.full(shape, -2.0)


@pytest.mark.parametrize(
    ("kind", "make", "inputs"), [(kind, *case) for kind in WEIGHTED for case in WEIGHTED[kind]]
)
def test_initializers_regularizers_and_constraints_act_and_are_stored(kind, make, inputs):
    options = {"initializer": minus_twos, "regularizer": "l1", "constraint": "non_neg"}
    first = make(**{f"{kind}_{name}": value for name, value in options.items()})
    layer = type(first).from_config(first.get_config())
    layer(*inputs)
    weights = [weight for weight in layer.weights if weight.name.startswith(NAMES[kind])]
    values = np.concatenate([weight.numpy().ravel() for weight in weights])
    assert set(values) == {-2}
    assert_allclose(sum(layer.losses), 0.01 * 2 * len(values), rtol=1e-5)
    keras.optimizers.SGD().apply([tf.zeros(weight.shape) for weight in weights], weights)
    assert not any(weight.numpy().any() for weight in weights)


def test_an_embedding_starts_from_given_weights():
    joined = np.arange(25.0).reshape(5, 5)
    for weights in (joined, [joined], np.split(joined, [2], 1)):
        layer = layers.MultichannelEmbedding(5, (2, 3), weights=weights)
        assert_array_equal(layer(ALONE)[0], joined[3:])
    with pytest.raises(ValueError, match="shapes"):
        layers.MultichannelEmbedding(5, (2, 3), weights=np.split(joined, [3], 1))


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_the_nce_head_gives_the_same_losses_under_mixed_precision(policy):
    full, mixed = layers.NCEHead(5, seed=0), layers.NCEHead(5, seed=0, dtype=policy)
    for head in (full, mixed):
        head.build((None, 3))
    mixed.set_weights(full.get_weights())
    sentences = tf.ones([1, 3], mixed.compute_dtype)
    assert_allclose(mixed(sentences, PADDED), full(tf.ones([1, 3]), PADDED), rtol=1e-6)


def pooled(ids, between, pooling=None):
    keras.utils.set_random_seed(0)
    x = layers.WideConv2D(4, (1, 3))(layers.MultichannelEmbedding(5, (3,))(ids))
    return (pooling or layers.DynamicKMaxPooling(3))(between(x))


@pytest.mark.filterwarnings("error:.*mask")
@pytest.mark.parametrize("function", [keras.ops.tanh, lambda x: 2 * keras.ops.sigmoid(x) + 1])
def test_a_functional_model_keeps_its_mask_through_ops(function, tmp_path):
    ids = keras.Input((None,), dtype="int32")
    keras.Model(ids, pooled(ids, function)).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    expected = pooled(ALONE, keras.layers.Activation(function))
    assert_allclose(model(PADDED), expected, atol=1e-6)
    assert_allclose(model.predict(PADDED, verbose=0), expected, atol=1e-6)


@pytest.mark.parametrize("pooling", [None, layers.SumOverTime(), layers.MaxMeanPooling()])
def test_any_other_loss_of_the_mask_gives_a_warning(pooling):
    with pytest.warns(UserWarning, match="padding will change"):
        pooled(PADDED, keras.ops.tanh, pooling)
    ids = keras.Input((None,), dtype="int32")
    model = keras.Model(ids, pooled(ids, keras.layers.Lambda(keras.ops.tanh), pooling))
    with pytest.warns(UserWarning, match="padding will change"):
        model.predict(PADDED, verbose=0)


def test_input_that_never_had_a_mask_gives_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        top = pooled(PADDED, lambda x: x)
        layers.SumOverTime()(keras.ops.tanh(layers.WideConv2D(2, 3)(top)))


def test_token_ids_are_the_tokenizers_words():
    ids = layers.TokenIds()
    with pytest.raises(InputError, match="adapt"):
        ids(["a film"])
    ids.adapt(toy.AWKWARD)
    words = [[ids.vocabulary[n] for n in row if n] for row in ids(toy.AWKWARD).numpy()]
    assert words == Tokenizer().tokenize(toy.AWKWARD)
    assert_array_equal(ids([""]), [[0]])
    assert layers.TokenIds(ids.vocabulary).vocabulary == ids.vocabulary


def source(words, vectors):
    keyed = KeyedVectors(vectors.shape[1])
    keyed.add_vectors(words, vectors)
    return keyed


@pytest.mark.parametrize("mutual_learning", [True, False])
def test_a_channels_missing_word_is_learned_from_the_other(mutual_learning):
    random, words = np.random.default_rng(0), [f"w{a}{b}" for a in "abcdefgh" for b in "ijklmnop"]
    first = random.normal(size=(len(words), 2))
    second = first @ random.normal(size=(2, 2))
    sources = [source(words, first), channels.Channel(source(words[1:], second[1:]), None, False)]
    layer = channels.embedding(sources, ["", "[UNK]", *words[:2]], mutual_learning=mutual_learning)
    table = layer.get_channel(1)
    assert (layer.dims, layer.frozen) == ((2, 2), (1,))
    assert not table[:2].any()
    scaled = second[:2] * table[3, 0] / second[1, 0]
    assert_allclose(table[3], scaled[1], rtol=1e-4)
    assert np.allclose(table[2], scaled[0], atol=1e-4) == mutual_learning


def test_a_trained_channel_needs_texts_and_a_vocabulary_needs_padding():
    with pytest.raises(InputError, match="texts="):
        channels.embedding("train:word2vec", ["", "good"])
    with pytest.raises(InputError, match="TokenIds"):
        channels.embedding("random", ["good"])
    assert channels.embedding("train:word2vec", ["", "good"], dim=4, texts=toy.TEXTS).dims == (4,)


def test_the_public_layers_go_from_raw_text_to_an_export(tmp_path):
    ids, text = layers.TokenIds(), keras.Input((), dtype="string")
    ids.adapt(toy.TEXTS)
    x = channels.embedding(["shipped:web", "shipped:reviews"], ids.vocabulary)(ids(text))
    x = layers.DynamicKMaxPooling(2)(keras.ops.tanh(layers.WideConv2D(4, (2, 3))(x)))
    model = keras.Model(text, keras.layers.Dense(1, "sigmoid")(keras.layers.Flatten()(x)))
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    history = model.fit(tf.constant(toy.TEXTS), np.array(toy.LABELS) == "pos", epochs=6, verbose=0)
    assert history.history["accuracy"][-1] > 0.9
    model.save(tmp_path / "model.keras")
    keras.saving.load_model(tmp_path / "model.keras").export(tmp_path / "export", verbose=False)
    served, asked = tf.saved_model.load(tmp_path / "export"), tf.constant(toy.AWKWARD)
    assert_allclose(served.serve(asked), model(asked), atol=1e-5)


def test_a_recipe_clears_its_own_penalties_and_leaves_those_of_the_builder():
    model = quick_model()
    model.fit(TEXTS, LABELS, epochs=1, verbose=0)
    network, own = model.network, keras.regularizers.L1(0.1)
    kernel = network.head.dense.kernel
    set_penalties(network, Recipe(dense_l2=0.2))
    assert kernel.regularizer.l2 == pytest.approx(0.1)
    set_penalties(network, Recipe())
    assert kernel.regularizer is None
    kernel.regularizer = own
    set_penalties(network, Recipe())
    assert kernel.regularizer is own
