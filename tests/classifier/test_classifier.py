import pickle
import random
from types import SimpleNamespace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from mvcnn_tf import InputError
from mvcnn_tf.datasets.examples import as_examples
from mvcnn_tf.datasets.split import held_out
from mvcnn_tf.training.callbacks import KeepBestEpoch
from tests.toy import LABELS, TEXTS, fitted, quick_model


@pytest.fixture(scope="module")
def model():
    return fitted()


def pairs():
    return tf.data.Dataset.from_tensor_slices((TEXTS, LABELS))


def assert_same_weights(one, other, tolerance=0):
    for a, b in zip(one.get_weights(), other.get_weights(), strict=True):
        assert_allclose(a, b, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "data",
    [
        lambda: (np.array(TEXTS), np.array(LABELS)),
        lambda: (pd.Series(TEXTS, index=range(160, 0, -1)), pd.Series(LABELS, dtype="category")),
        lambda: (pairs(),),
        lambda: (pairs().batch(16),),
    ],
    ids=["arrays", "series", "dataset", "batched dataset"],
)
def test_every_kind_of_input_and_the_same_seed_give_the_same_weights(model, data):
    other = quick_model()
    other.fit(*data(), epochs=6, verbose=0)
    assert_same_weights(other, model)
    assert model.classify(data()[0]) == LABELS


def test_the_seed_decides_a_convolutional_models_weights_and_global_generators_are_left_alone():
    state = random.getstate()
    small = {"random_channels": 2, "layers": 1, "filter_sizes": (2,), "k_top": 2}
    one, same, other = (quick_model("mvcnn", seed=n, word_dropout=0.2, **small) for n in (1, 1, 2))
    assert not np.allclose(one.encoder.get_weights()[0], other.encoder.get_weights()[0])
    for model in (one, same):
        model.fit(TEXTS, LABELS, epochs=2, verbose=0)
    assert_same_weights(one, same)
    random.setstate(state)
    quick_model()
    assert random.getstate() == state


@pytest.mark.parametrize("names", [{"neg": 10, "pos": 9}, {"neg": False, "pos": True}])
def test_labels_come_back_in_their_own_type(names):
    labels = [names[label] for label in LABELS]
    model = quick_model()
    model.fit(TEXTS, np.array(labels), epochs=6, verbose=0)
    answers = pickle.loads(pickle.dumps(model)).classify(TEXTS)
    assert answers == labels
    assert type(answers[0]) is type(labels[0])


def test_automatic_fit_validates_keeps_the_best_epoch_and_calibrates():
    noisy = [label if n % 5 else LABELS[n - 4] for n, label in enumerate(LABELS)]
    model = quick_model(min_steps=0, max_epochs=40, learning_rate=0.1)
    history = model.fit(TEXTS, noisy, verbose=0).history
    assert len(history["loss"]) < 40
    held = held_out(as_examples(TEXTS, noisy))
    scores = model.evaluate(np.array(TEXTS)[held], np.array(noisy)[held], verbose=0)
    assert scores[1] == pytest.approx(max(history["val_accuracy"]))
    assert float(model.network.head.calibration.temperature) != 1


def test_given_arguments_keep_their_keras_meaning():
    model, steps = quick_model(), []
    history = model.fit(
        TEXTS,
        LABELS,
        epochs=5,
        initial_epoch=2,
        batch_size=50,
        validation_split=0.25,
        verbose=0,
        callbacks=[
            keras.callbacks.LambdaCallback(on_train_batch_end=lambda n, logs: steps.append(n)),
            keras.callbacks.LearningRateScheduler(lambda epoch, _: 0.01 * epoch),
        ],
    )
    assert history.epoch == [2, 3, 4]
    assert steps == [0, 1, 2] * 3
    assert history.history["learning_rate"] == pytest.approx([0.02, 0.03, 0.04])
    last_quarter = model.evaluate(TEXTS[120:], LABELS[120:], verbose=0, return_dict=True)
    assert history.history["val_loss"][-1] == pytest.approx(last_quarter["loss"], rel=1e-4)
    assert "tone" not in model.word_vectors()  # it occurs only in the held-out rows


def test_each_fit_decays_the_rate_from_its_start():
    model, rates = quick_model(), []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda n, logs: rates.append(float(model.optimizer.learning_rate))
    )
    for _ in range(2):
        model.fit(TEXTS, LABELS, epochs=2, batch_size=80, callbacks=[watch], verbose=0)
    assert rates == pytest.approx([0.02, 0.015, 0.01, 0.005] * 2)


def test_a_repeating_dataset_trains_for_the_given_steps():
    model = quick_model()
    model.fit(pairs().batch(8).repeat(), epochs=2, steps_per_epoch=3, verbose=0)
    assert int(model.optimizer.iterations) == 6


@pytest.mark.parametrize(
    "weights", [{"class_weight": {"pos": 9}}, {"sample_weight": [1, 9] * 20}], ids=str
)
def test_weights_tip_the_balance(weights):
    model = quick_model(dropout=0.0)
    model.fit(["same"] * 40, ["neg", "pos"] * 20, epochs=30, batch_size=40, verbose=0, **weights)
    assert model.predict(["same"], verbose=0)[0, 1] == pytest.approx(0.9, abs=0.04)


def test_soft_targets_are_learnt():
    model = quick_model(labels=["x", "y"], dropout=0.0)
    model.fit(["same"] * 16, [[0.3, 0.7]] * 16, epochs=60, verbose=0)
    assert_allclose(model.predict(["same"], verbose=0), [[0.3, 0.7]], atol=0.03)


def test_compile_takes_a_stock_optimizer_and_a_sparse_loss():
    model, optimizer = quick_model(), keras.optimizers.Adam(0.02)
    model.compile(optimizer, "sparse_categorical_crossentropy")
    model.fit(TEXTS, LABELS, epochs=3, verbose=0)
    assert model.optimizer is optimizer
    assert model.evaluate(TEXTS, LABELS, verbose=0, return_dict=True)["accuracy"] == 1


@pytest.mark.parametrize(
    ("texts", "accuracies", "kept", "stops"),
    [
        (None, [0.7, 0.8, 0.78, 0.77], 1, True),
        (100, [0.7, 0.8, 0.78, 0.77], 3, False),  # the standard error is 0.04
        (100, [0.8, 0.77, 0.74, 0.71], 1, True),  # and is measured from the peak
        (10_000, [0.7, 0.8, 0.78, 0.77], 1, True),
    ],
)
def test_a_later_epoch_is_kept_within_a_standard_error(texts, accuracies, kept, stops):
    weight, model = keras.Variable(0.0), SimpleNamespace(stop_training=False)
    keeper = KeepBestEpoch([weight], patience=2, first_epoch=0, by_loss=False, texts=texts)
    keeper.set_model(model)
    for epoch, accuracy in enumerate(accuracies):
        weight.assign(epoch)
        keeper.on_epoch_end(epoch, {"val_accuracy": accuracy, "val_loss": 1.0})
    keeper.on_train_end()
    assert (weight.numpy(), keeper.kept_epoch, model.stop_training) == (kept, kept, stops)


def test_xla_trains_to_the_same_weights():
    short = [(t, label) for t, label in zip(TEXTS, LABELS, strict=True) if t.startswith("a ")]
    # XLA draws other random numbers.
    no_dropout = {"dropout": 0.0, "word_dropout": 0.0, "vector_dropout": 0.0}
    small = {"dim": 8, "random_channels": 2, "filter_sizes": (2, 3), "k_top": 2}
    plain, compiled = (
        quick_model("mvcnn", optimizer="sgd", **small, **no_dropout) for _ in range(2)
    )
    for model, jit_compile in ((plain, False), (compiled, True)):
        model.compile(jit_compile=jit_compile)
        model.fit(*zip(*short, strict=True), epochs=1, verbose=0)
    assert compiled.trainer.settings.uses_xla and not plain.trainer.settings.uses_xla
    assert_same_weights(plain, compiled, tolerance=1e-5)


def test_word_dropout_drops_single_tokens_and_scales_the_rest():
    network = quick_model("nbow", dim=2, word_dropout=0.25).network
    rows, places = tf.constant([[0.0, 0.0], [0.3, 0.6]]), tf.ones([2000, 1], tf.int32)
    vectors = np.arctanh(network.sentence_vectors(rows, places, drops_out=True))
    assert_allclose(np.unique(vectors, axis=0), [[0, 0], [0.4, 0.8]], atol=1e-5)
    assert (vectors == 0).mean() == pytest.approx(0.25, abs=0.03)


def test_a_later_fit_appends_words_and_labels_and_moves_only_the_rows_it_uses(model, tmp_path):
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    texts, labels = ["middling", "good", "bad"] * 16, ["fair", "pos", "neg"] * 16
    loaded.fit(texts, labels, epochs=15, verbose=0)
    assert loaded.labels == ["neg", "pos", "fair"]
    assert loaded.classify(["middling", "a warm film", "a dull film"]) == ["fair", "pos", "neg"]
    assert_array_equal(loaded.word_vectors()["warm"], model.word_vectors()["warm"])


def test_stock_checkpoints_hold_a_whole_model(tmp_path):
    model = quick_model()
    checkpoint = keras.callbacks.ModelCheckpoint(str(tmp_path / "last.keras"))
    model.fit(TEXTS, LABELS, epochs=2, callbacks=[checkpoint], verbose=0)
    assert_same_weights(keras.saving.load_model(tmp_path / "last.keras"), model)


def test_no_texts_give_no_answers(model):
    assert model.predict([], verbose=0).shape == (0, 2)
    assert model.classify([]) == []
    assert model.encode([]).shape == (0, 48)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "one text", "y": ["a"]}, "Expected a list of texts"),
        ({"x": ["a", None], "y": ["a", "b"]}, "Text 1 is None"),
        ({"x": ["a", "b"], "y": ["a", float("nan")]}, "Label 1 is nan"),
        ({"x": ["a", "b"], "y": ["a"]}, "2 texts but 1 labels"),
        ({"x": ["a", "b"], "y": ["a", 1]}, "mix int and str"),
        ({"x": ["a", "b"], "y": ["a", "a"]}, "only one class"),
        ({"x": ["a", "b"], "y": [[0.9, 0.9], [0.0, 1.0]]}, "sum to 1"),
        ({"x": ["a", "b"]}, "no labels"),
        ({"x": [], "y": []}, "no examples"),
        ({"x": TEXTS, "y": LABELS, "class_weight": {"poz": 2}}, "Did you mean 'pos'"),
        ({"x": TEXTS, "y": LABELS, "validation_data": (["a"], ["odd"])}, "not trained on"),
    ],
)
def test_bad_input_is_refused_before_the_model_changes(arguments, message):
    model = quick_model()
    with pytest.raises(InputError, match=message):
        model.fit(**arguments, verbose=0)
    assert model.labels == []


def test_an_untrained_model_says_so():
    with pytest.raises(InputError, match="no labels yet"):
        zoo.build("nbow").predict(["a"])


def test_a_model_that_is_told_its_labels_answers_before_any_fit():
    model = pickle.loads(pickle.dumps(zoo.build("nbow", labels=np.array(["y", "x"]))))
    assert model.labels == ["y", "x"]
    assert_allclose(model.predict(["a"], verbose=0), [[0.5, 0.5]])
