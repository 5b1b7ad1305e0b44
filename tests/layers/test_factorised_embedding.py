import random

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from mvcnn_tf.layers.factorised_embedding import FactorisedEmbedding

TABLE = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)


@pytest.fixture
def layer():
    layer = FactorisedEmbedding(5, table_dim=8, dim=3)
    layer.build()
    layer.tables[0].assign(TABLE)
    return layer


def test_a_vector_is_its_row_times_the_kernel_and_padding_is_zero(layer):
    product, vectors = TABLE @ layer.kernel.numpy(), layer(tf.constant([[4, 2, 0]]))
    assert_allclose(vectors[0], [product[4], product[2], np.zeros(3)], atol=1e-6)
    assert_allclose(layer.get_channel(0), product, atol=1e-6)


def test_it_gives_back_the_vectors_that_it_was_set_to(layer):
    layer.set_channel(0, TABLE[:, :3])
    assert_allclose(layer.get_channel(0), TABLE[:, :3], atol=1e-5)


def test_dropout_changes_single_vectors_but_not_their_mean(layer):
    vectors = layer(tf.fill([20_000], 3), dropout=0.3).numpy()
    assert vectors.std(0).min() > 0.05
    assert_allclose(vectors.mean(0), layer.get_channel(0)[3], atol=0.06)


def test_new_words_leave_the_old_vectors_the_freezing_and_the_callers_seeds(layer):
    layer.trainable, seeds = False, random.getstate()
    longer = layer.extended([TABLE[:2]])
    assert_array_equal(longer.get_channel(0)[:5], layer.get_channel(0))
    assert_allclose(longer.get_channel(0)[5:], layer.get_channel(0)[:2], atol=1e-6)
    assert not any(weight.trainable for weight in longer.weights)
    assert random.getstate() == seeds
