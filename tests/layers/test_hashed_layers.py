"""The layers of `mvcnn_plus`, against plain NumPy."""

import numpy as np
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mvcnn_runtime.hashing import text_features, word_hashes
from mvcnn_tf.layers import GatedContext, MaxMeanPooling, WideConv2D
from mvcnn_tf.layers.channel_projection import ChannelProjection
from mvcnn_tf.layers.character_ngrams import CharacterNGrams
from mvcnn_tf.layers.linear_ngrams import LinearNGrams
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.text.word_list import WordList
from tests import equations
from tests.layers.test_layers import LENGTHS, SEEDS, assert_matches, padded_batch

WORDS = st.text("abü很🙂", min_size=1, max_size=7) | st.sampled_from(["long" * 80, *"很好す"])
TEXTS = st.lists(st.lists(WORDS, max_size=6), min_size=1, max_size=4)


def spelled(texts):
    """The distinct words, and the texts as a batch."""
    width = max(map(len, texts)) + 1
    words = list(dict.fromkeys(["", *(word for row in texts for word in row)]))
    numbers = [[words.index(word) for word in row] + [0] * (width - len(row)) for row in texts]
    return words, WordList(tf.constant(words), Vocabulary(), True).batch(tf.constant(numbers))


def randomised(layer, random):
    layer.set_weights([random.normal(size=weight.shape) / 3 for weight in layer.weights])
    return layer.get_weights()


@given(TEXTS, SEEDS)
def test_a_words_vector_is_the_scaled_sum_of_its_rows(texts, seed):
    layer = CharacterNGrams(3, 101)
    (table,) = randomised(layer, np.random.default_rng(seed))
    words, batch = spelled(texts)
    vectors = layer(batch.spelling, tf.range(len(words)) % 2 == 1).numpy()
    for word, vector in zip(words[1::2], vectors[1::2], strict=True):
        whole, grams = equations.word_and_gram_hashes(word)
        rows = table[np.array([whole, *grams]) % 101]
        assert_allclose(vector, rows.sum(0) / len(rows) ** 0.5, atol=1e-4)
    assert not vectors[::2].any()


@given(TEXTS, SEEDS)
@example([list("很好很好很a好す")], 0)
def test_the_linear_path_is_linear_in_tf_idf_features(texts, seed):
    layer = LinearNGrams(3, 211)
    table, idf, bias = randomised(layer, np.random.default_rng(seed))
    expected = [equations.linear_features(words, idf) @ table + bias for words in texts]
    assert_allclose(layer(spelled(texts)[1]), expected, atol=1e-3)


@given(TEXTS)
@example([list("很好很好很a好す")])
def test_python_and_tensorflow_find_the_same_features(texts):
    for words in texts:
        of_words, of_characters = text_features(words)
        expected = np.bincount(np.array(of_words + of_characters, int) % 211, minlength=211)
        assert LinearNGrams(2, 211).count(spelled([words])[1]).numpy().tolist() == expected.tolist()
        for word in words:
            whole, grams = equations.word_and_gram_hashes(word)
            assert sorted(word_hashes(word)) == sorted([whole, *grams])


def test_the_linear_path_descends_the_squared_hinge_loss():
    texts, targets = [["good", "film"], ["bad", "film"]], np.eye(2, dtype=np.float32)
    layer, batch = LinearNGrams(2, 4099), spelled(texts)[1]
    layer.weigh_new_rows(layer.count(batch).numpy(), len(texts))
    layer.learn(batch, targets, tf.ones([2, 1]), 0.1)
    features = np.array([equations.linear_features(words, layer.idf.numpy()) for words in texts])
    assert_allclose(layer.table, 0.1 * features.T @ (2 * targets - 1), atol=1e-6)


def test_the_linear_path_does_not_overshoot_on_a_batch_of_one_text():
    layer, batch = LinearNGrams(2, 4099), spelled([["same", "words"]] * 256)[1]
    layer.weigh_new_rows(layer.count(batch).numpy(), 256)
    for _ in range(10):
        layer.learn(batch, tf.one_hot([0, 0, 0, 1] * 64, 2), tf.fill([256, 1], 30.0), 0.1)
    assert_allclose(layer(batch)[0], [0.5, -0.5], atol=0.05)


@given(LENGTHS, SEEDS)
def test_gated_context_values_and_gradients(lengths, seed):
    random = np.random.default_rng(seed)
    x, mask = padded_batch(lengths, (3,), random)
    layer = GatedContext()
    layer.build(x.shape)
    weights = randomised(layer, random)

    def call(x):
        return layer(x, mask=mask) * mask[..., None]

    assert_matches(call, lambda words: equations.gated_context(words, *weights), x, lengths, random)


@given(LENGTHS, SEEDS)
def test_many_filters_under_max_and_mean_pooling(lengths, seed):
    random = np.random.default_rng(seed)
    x, mask = padded_batch(lengths, (3,), random)
    layer = WideConv2D(32, (1, 4), activation="relu")
    layer.build(x.shape)
    *kernels, bias = randomised(layer, random)
    pooled = MaxMeanPooling()(layer(tf.constant(x), mask=tf.constant(mask)))
    for row, length in enumerate(lengths):
        pairs = zip(kernels, np.split(bias, 2), strict=True)
        maps = [np.maximum(equations.wide_conv(x[row, :length], k) + b, 0) for k, b in pairs]
        parts = [m.max(0, initial=0) for m in maps] + [m.sum(0) / (length + 3) for m in maps]
        assert_allclose(pooled[row], np.concatenate(parts), atol=1e-4)


def test_the_projection_is_one_matrix_and_its_dropout_keeps_the_mean():
    layer, random = ChannelProjection([40, 2], 3), np.random.default_rng(0)
    kernel = np.vstack(randomised(layer, random))
    parts = [np.ones((20_000, width), np.float32) for width in (40, 2)]
    assert_allclose(layer(parts)[0], kernel.sum(0), atol=1e-5)
    noisy = layer(parts, dropout=0.3).numpy()
    assert noisy.std(0).min() > 0.5
    assert_allclose(noisy.mean(0), kernel.sum(0), atol=0.1)
