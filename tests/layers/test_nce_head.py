import keras
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mvcnn_tf.layers import NCEHead
from mvcnn_tf.training import RowwiseAdam
from tests import equations


@given(st.lists(st.integers(0, 9), min_size=1, max_size=3), st.integers(0, 3), st.integers(0, 999))
def test_loss_matches_the_equation(lengths, t, seed):
    random = np.random.default_rng(seed)
    head = NCEHead(8, context_size=t, noise_words=4)
    head.build((None, 3))
    counts = np.array([0, *random.integers(1, 9, 7)])
    head.set_noise(counts)
    tables = [random.normal(size=weight.shape) for weight in head.trainable_weights]
    for weight, table in zip(head.trainable_weights, tables, strict=True):
        weight.assign(table)
    ids = random.integers(1, 8, (len(lengths), 9)) * (np.arange(9) < np.array(lengths)[:, None])
    sentences = random.normal(size=(len(lengths), 3))
    noise_ids = random.integers(1, 8, (*ids.shape, 4))

    expected = np.zeros(ids.shape)
    for row, at in zip(*ids.nonzero(), strict=True):
        words, noise = ids[row, : lengths[row]], counts / counts.sum()
        expected[row, at] = equations.nce_loss(
            sentences[row], words, at, noise_ids[row, at], *tables, noise, t
        )
    assert_allclose(head(sentences, ids, noise_ids), expected, rtol=1e-4, atol=1e-5)


def test_scores_converge_to_the_true_probabilities_without_being_normalised():
    truth = np.array([[0.6, 0.25, 0.1, 0.05], [0.05, 0.15, 0.3, 0.5]])
    head = NCEHead(5, context_size=0, seed=0)
    head.build((None, 2))
    head.set_noise([0, 1, 4, 2, 1])  # unlike either row, so only the correction can undo it
    optimizer = RowwiseAdam(keras.optimizers.schedules.PolynomialDecay(0.05, 600, 0.0))
    optimizer.build(head.trainable_weights)
    ids = tf.constant([np.repeat([1, 2, 3, 4], (200 * row).round().astype(int)) for row in truth])

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(head(tf.eye(2), ids))
        optimizer.apply(tape.gradient(loss, head.trainable_weights))

    for _ in range(600):
        step()
    assert_allclose(np.exp(head.targets.numpy().T + head.biases.numpy())[:, 1:], truth, atol=0.01)


def test_works_in_a_functional_model_and_survives_saving(tmp_path):
    sentences, ids = keras.Input((3,)), keras.Input((None,), dtype="int32")
    head = NCEHead(6, seed=1)
    model = keras.Model([sentences, ids], head(sentences, ids))
    head.set_noise([0, 0, 3, 0, 1, 0])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    losses = loaded([np.ones((1, 3)), np.array([[2, 1, 4, 0]])]).numpy()
    assert np.isfinite(losses).all()
    assert (losses[0] > 0).tolist() == [True, False, True, False]
