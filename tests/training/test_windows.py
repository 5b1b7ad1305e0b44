import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from mvcnn_tf.datasets.corpus import tokenize_block
from mvcnn_tf.text.vocabulary import Vocabulary
from mvcnn_tf.training.pretraining.fixed_shape import as_fixed_shape
from mvcnn_tf.training.pretraining.windows import MIDDLE, WINDOW, WindowSampler
from tests.toy import quick_model

WORDS = [f"w{n}" for n in range(2, 102)]  # each is named for its id


def sampled_middles(noise, subsampling):
    """How often each id is in a text that follows Zipf's law, and in either kind of window."""
    shares = 1 / np.arange(1, len(WORDS) + 1)
    ids = 2 + np.random.default_rng(0).choice(len(WORDS), (4000, 10), p=shares / shares.sum())
    block = tokenize_block([" ".join(f"w{n}" for n in sentence) for sentence in ids])
    counts = np.bincount(ids.ravel())
    windows, is_true = WindowSampler(Vocabulary(WORDS), counts, noise, subsampling).pairs(block, 1)
    true, corrupted = (np.bincount(windows[is_true == kind, MIDDLE]) for kind in (1, 0))
    return counts, true, corrupted


def test_each_window_is_paired_with_a_copy_that_differs_only_in_the_middle():
    block = tokenize_block([" ".join(WORDS[:14]), "w2 unknown"])
    counts = np.array([0, 0] + [1] * len(WORDS))
    windows, is_true = WindowSampler(Vocabulary(WORDS), counts, "even", 0).pairs(block, seed=1)
    true, corrupted = windows[is_true == 1], windows[is_true == 0]
    padded = [0] * 5 + list(range(2, 16)) + [0] * 5
    expected = [padded[n : n + 11] for n in range(14)] + [[0] * 5 + [2, 1] + [0] * 4]
    assert sorted(true.tolist()) == sorted(expected)
    assert ((true != corrupted) == (np.arange(11) == 5)).all()
    assert corrupted[:, 5].min() >= 2


@pytest.mark.parametrize(
    ("noise", "subsampling", "least", "most"),
    [("even", 0, 0.7, 0.75), ("frequency", 0, 0.5, 0.525), ("frequency", 1e-3, 0.5, 0.525)],
)
def test_only_even_noise_can_be_told_from_the_middle_word_alone(noise, subsampling, least, most):
    _, true, corrupted = sampled_middles(noise, subsampling)
    best_accuracy = np.maximum(true, corrupted).sum() / (true.sum() + corrupted.sum())
    assert least <= best_accuracy <= most


def test_subsampling_thins_the_frequent_words_and_keeps_the_rare():
    counts, true, _ = sampled_middles("even", 0.02)
    assert true[2] / counts[2] == pytest.approx(np.sqrt(0.02 * counts.sum() / counts[2]), rel=0.15)
    assert true[50:].sum() / counts[50:].sum() > 0.98


def test_subsampling_leaves_most_windows_of_a_small_vocabulary():
    counts, true, _ = sampled_middles("frequency", 1e-5)
    assert true.sum() / counts.sum() > 0.6


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dcnn_lm", {}),
        ("dcnn", {"dim": 5, "filter_sizes": (2, 3, 2), "filters": (2, 3, 2)}),
        ("dcnn", {"dim": 2, "filter_sizes": (2,), "filters": (2,), "k_top": 14}),
    ],
    ids=["the paper's", "odd rows and three layers", "fewer steps than k"],
)
def test_the_fixed_shape_dcnn_has_the_layers_outputs_and_gradients(name, options):
    encoder, random = quick_model(name, **options).encoder, np.random.default_rng(0)
    encoder.set_weights([random.normal(size=weight.shape) / 4 for weight in encoder.weights])
    vectors = tf.constant(random.normal(size=(3, WINDOW, encoder.input_shape[-1])), tf.float32)
    is_word = np.ones((3, WINDOW, 1), np.float32)
    is_word[1, :MIDDLE] = is_word[1, MIDDLE + 1 :] = 0  # padding, whose outputs tie

    def with_gradients(encode):
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            sentences = encode(vectors * is_word)
            loss = tf.reduce_sum(tf.sin(sentences))
        return [sentences, *tape.gradient(loss, [vectors, *encoder.trainable_weights])]

    fast = with_gradients(as_fixed_shape(encoder).encode)
    for found, expected in zip(fast, with_gradients(encoder), strict=True):
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["nbow", "mvcnn"])
def test_other_encoders_have_no_fixed_shape_form(name):
    assert as_fixed_shape(quick_model(name).encoder) is None
