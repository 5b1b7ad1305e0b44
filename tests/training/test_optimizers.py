import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from mvcnn_tf.training import RowwiseAdagrad, RowwiseAdam
from mvcnn_tf.training.optimizers import RowCountingAdam


def adagrad(gradients):
    squares = np.cumsum(np.square(gradients), 0)
    return -0.1 * (gradients / (np.sqrt(squares) + 1e-6)).sum(0)


def adam(gradients):
    mean = square = change = 0
    for step, gradient in enumerate(gradients, 1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        change -= 0.1 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-7)
    return change


@pytest.mark.parametrize("rows", [[2, 0, 2], [2, 0, 3]])
@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(
    ("kind", "rule"), [(RowwiseAdagrad, adagrad), (RowwiseAdam, adam), (RowCountingAdam, adam)]
)
def test_a_row_is_updated_by_the_sum_of_its_gradients(kind, rule, sparse, rows):
    table, optimizer = keras.Variable(np.zeros((4, 2), np.float32)), kind(0.1)
    dense = []
    for values in np.random.default_rng(0).normal(size=(3, 3, 2)).astype(np.float32):
        slices = tf.IndexedSlices(tf.constant(values), tf.constant(rows), tf.constant([4, 2]))
        dense.append(tf.convert_to_tensor(slices))
        optimizer.apply([slices if sparse else dense[-1]], [table])
    assert_allclose(table.numpy(), rule(np.array(dense)), atol=1e-4)


@pytest.mark.parametrize("row_shape", [(), (2,)])
def test_a_rare_row_moves_as_if_the_steps_without_it_had_not_been(row_shape):
    table, optimizer = keras.Variable(np.zeros((2, *row_shape), np.float32)), RowCountingAdam(0.1)
    gradients = np.random.default_rng(0).normal(size=(60, *row_shape)).astype(np.float32)
    rows = (np.arange(60) % 20 == 19).astype(np.int32)
    for row, gradient in zip(rows, gradients, strict=True):
        slices = tf.IndexedSlices(tf.constant([gradient]), tf.constant([row]), table.shape)
        optimizer.apply([slices], [table])
    assert_allclose(table.numpy(), [adam(gradients[rows == row]) for row in (0, 1)], atol=1e-4)


@pytest.mark.parametrize("kind", [RowwiseAdagrad, RowwiseAdam, RowCountingAdam])
def test_it_trains_a_stock_model_the_same_with_xla(kind):
    tables = []
    for jit_compile in (False, True):
        embedding = keras.layers.Embedding(5, 1, embeddings_initializer="ones")
        model = keras.Sequential([embedding, keras.layers.GlobalAveragePooling1D()])
        model.compile(kind(0.1), "mse", jit_compile=jit_compile)
        model.train_on_batch(np.array([[1, 1, 3], [3, 4, 1]]), np.zeros((2, 1)))
        tables.append(embedding.get_weights()[0].ravel())
    assert_allclose(tables, [[1, 0.9, 1, 0.9, 0.9]] * 2, atol=1e-4)
