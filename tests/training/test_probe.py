"""The regression from which a new head starts, and what the classes' names add to it."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from mvcnn_tf.training import probe
from mvcnn_tf.training.class_names import name_directions
from mvcnn_tf.training.probe import fit_probe

CENTRES = np.eye(40)[:3]


def clusters(rows, seed):
    classes = np.arange(rows) % 3
    noise = np.random.default_rng(seed).normal(size=(rows, 40))
    return 5 + CENTRES[classes] + 0.6 * noise, np.eye(3)[classes]


def accuracy(fitted):
    vectors, targets = clusters(3000, seed=9)
    return np.mean((vectors @ fitted.kernel + fitted.bias).argmax(1) == targets.argmax(1))


@pytest.mark.parametrize("rows", [12, 90])
def test_it_is_a_weighted_ridge_regression_at_some_scale(monkeypatch, rows):
    monkeypatch.setattr(probe, "_PENALTIES", [3.0])
    vectors, targets = clusters(rows, seed=0)
    weights = np.random.default_rng(1).random(rows) + 0.5
    weights /= weights.mean()
    variance = np.square(vectors - weights @ vectors / rows).sum(1).mean()
    wanted = Ridge(3 * variance).fit(vectors, targets, weights).predict(vectors) - 1 / 3
    kernel, bias = fit_probe(vectors, targets, weights, multi_label=False)
    logits = vectors @ kernel + bias
    np.testing.assert_allclose(logits / logits.std(), wanted / wanted.std(), atol=1e-6)


def test_names_that_fit_help_and_others_do_no_harm():
    def mean_accuracy(names):
        draws = (clusters(24, seed) for seed in range(8))
        return np.mean([accuracy(fit_probe(*x, np.ones(24), False, names)) for x in draws])

    right, plain = name_directions(CENTRES, np.ones(3, bool)), mean_accuracy(None)
    assert mean_accuracy(right) > plain + 0.1
    assert mean_accuracy(np.roll(right, 1, 0)) == pytest.approx(plain, abs=0.01)
    assert mean_accuracy(name_directions(CENTRES, np.zeros(3, bool))) == plain


@pytest.mark.parametrize("multi_label", [False, True])
def test_texts_that_are_all_alike_give_finite_logits(multi_label):
    fitted = fit_probe(np.ones((4, 5)), np.eye(3)[[0, 0, 1, 1]], np.ones(4), multi_label)
    assert np.isfinite(fitted.kernel).all() and np.isfinite(fitted.bias).all()
