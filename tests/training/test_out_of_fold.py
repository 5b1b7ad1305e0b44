"""`fit` with `folds`: every row is trained on, and answered by a model that never saw it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvcnn_tf import InputError
from mvcnn_tf.datasets.folds import assign_folds
from mvcnn_tf.training import folds as fold_scoring
from mvcnn_tf.training.stepping import SteppingModel
from tests.toy import TINY_PLUS, quick_model

# Each text has a word of its own, so its label can be remembered and cannot be found out.
TEXTS = [f"{a}{b}x {a}{b}x here" for a in "bcdfghjk" for b in "lmnpqrst"]
COINS = np.random.default_rng(2).permutation(64) % 2  # which its letters do not predict either
QUIET = {"verbose": 0, "keep_best": True}


@pytest.mark.thorough
@pytest.mark.parametrize("teaching", [{}, {"unlabelled": [f"{x} too" for x in TEXTS]}])
def test_labels_that_can_only_be_remembered_get_a_coins_score(teaching):
    model = quick_model("mvcnn_plus", **TINY_PLUS)
    history = model.fit(TEXTS * 2, [*COINS] * 2, folds=2, epochs=4, **QUIET, **teaching)
    assert (model.classify(TEXTS) == COINS).mean() > 0.95
    assert (history.out_of_fold[:64].argmax(1) == COINS).mean() < 0.7
    assert history.out_of_fold.max(1).mean() < 0.7
    assert model.predict(TEXTS, verbose=0).max(1).mean() < 0.9
    assert_array_equal(history.folds[:64], history.folds[64:])
    assert len(history.history["val_loss"]) == len(history.history["loss"]) == 4


def test_the_folds_leave_no_trace_in_the_model_and_share_its_traced_step(monkeypatch):
    plain, folded, steps = quick_model(), quick_model(), set()
    plain.fit(TEXTS, COINS, epochs=2, verbose=0)
    keras_fit = SteppingModel.fit

    def fit_and_note(model, *arguments, **options):
        history = keras_fit(model, *arguments, **options)
        steps.add(model.train_function)
        return history

    monkeypatch.setattr(SteppingModel, "fit", fit_and_note)
    monkeypatch.setattr(fold_scoring, "_MOST_BATCHES_KEPT", 0)  # as on large data
    history = folded.fit(TEXTS, COINS, epochs=2, folds=2, verbose=0)
    assert history.out_of_fold.std() > 0
    assert len(steps) == 1 and folded.trainer.fits == 1
    for ours, theirs in zip(folded.trainable_weights, plain.trainable_weights, strict=True):
        assert_array_equal(ours.numpy(), theirs.numpy())


@pytest.mark.parametrize("wrong", [{"folds": 1}, {"folds": 2, "validation_split": 0.2}])
def test_a_mistake_is_refused_before_the_model_changes(wrong):
    model = quick_model()
    with pytest.raises(InputError, match="folds"):
        model.fit(TEXTS, COINS, **wrong)
    assert not model.labels


def test_folds_share_each_class_evenly_in_any_order():
    random = np.random.default_rng(0)
    keys, classes = random.permutation(100), np.repeat([0, 1, 2], [80, 15, 5])
    folds = assign_folds(keys, classes, 5)
    assert all(np.bincount(classes[folds == fold]).tolist() == [16, 3, 1] for fold in range(5))
    order = random.permutation(100)
    assert_array_equal(assign_folds(keys[order], classes[order], 5), folds[order])
    marks = np.stack([np.ones(100), classes == 2], 1)
    assert sorted(assign_folds(keys, marks, 5)[classes == 2]) == [0, 1, 2, 3, 4]
