"""The DCNN's general weights: the shipped table, narrowed by a map that training learns."""

from pathlib import Path

import keras
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import mvcnn_runtime
import zoo
from mvcnn_tf import load_model
from mvcnn_tf.training.recipe import Recipe
from mvcnn_tf.training.schedule import for_size
from tests.toy import AWKWARD, LABELS, TEXTS

SMALL = {"seed": 0, "extra_words": 300, "filter_sizes": (2,), "filters": (4,)}
ANIMALS = ["dog", "cat", "horse", "cow", "sheep", "pig", "rabbit", "wolf", "bear", "deer"]
CITIES = ["paris", "london", "berlin", "rome", "tokyo", "chicago", "madrid", "boston", "sydney"]
UNSEEN = ["lion", "tiger", "mouse", "monkey", "moscow", "dallas", "toronto", "dublin"]


@pytest.fixture(scope="module")
def model():
    model = zoo.build("dcnn", **SMALL | {"extra_words": 20_000})  # which include all of `UNSEEN`
    labels = ["animal"] * len(ANIMALS) + ["city"] * len(CITIES)
    model.fit(ANIMALS + CITIES, labels, epochs=40, verbose=0)
    return model


def test_what_it_learns_carries_over_to_words_that_training_lacked(model):
    assert model.classify(UNSEEN) == ["animal"] * 4 + ["city"] * 4


def test_its_word_vectors_are_those_that_the_encoder_takes(model):
    vector = model.word_vectors()["lion"]
    assert vector.shape == (48,)
    encoded = model.encoder(vector[None, None], mask=tf.constant([[True]]))
    assert_allclose(model.encode(["lion"]), encoded, atol=1e-5)


@pytest.mark.thorough
def test_it_is_stored_and_handed_on(model, tmp_path):
    file, answers = tmp_path / "model.keras", model.predict_on_batch(UNSEEN)
    model.save(file)
    (fresh := zoo.build("dcnn", **SMALL | {"seed": 1})).load_weights(file)
    for other in (load_model(file), fresh, zoo.build("dcnn", weights=file)):
        assert_allclose(other.predict_on_batch(UNSEEN), answers, atol=1e-6)
    assert zoo.build("dcnn", weights=file, recipe="default").recipe == model.recipe
    assert_array_equal(
        zoo.build("nbow", weights=file).word_vectors().vectors, model.word_vectors().vectors
    )


def test_a_model_that_was_stored_in_format_4_answers_as_it_did():
    stored = load_model(Path(__file__).parents[1] / "fixtures" / "format-4" / "factorised.keras")
    answers = stored.predict_on_batch(["good", "a dull film", ""])
    assert_allclose(answers[:, 1], [0.77432, 0.663582, 0.507209], atol=1e-5)


def test_an_export_holds_only_the_narrow_vectors(model, tmp_path):
    file = model.export(tmp_path, "runtime")
    texts = AWKWARD + UNSEEN
    assert_allclose(
        mvcnn_runtime.load(file).predict(texts), model.predict_on_batch(texts), atol=1e-4
    )
    assert file.stat().st_size < model.embedding.tables[0].numpy().nbytes / 2


@pytest.mark.parametrize("was_read_before", [False, True])
def test_it_learns_words_that_the_table_lacks(was_read_before):
    model = zoo.build("dcnn", weights="general", **SMALL)
    if was_read_before:  # with a map that makes the vectors far smaller than the table's rows
        model.word_vectors()
        model.embedding.kernel.assign(model.embedding.kernel / 10)
    model.fit(["хороший фильм", "плохой фильм"] * 8, [1, 0] * 8, epochs=30, verbose=0)
    assert model.classify(["хороший", "плохой"]) == [1, 0]
    # Far smaller vectors would be drowned out by any word that the table happens to know.
    vectors = model.word_vectors()
    assert vectors["фильм"].std() > vectors["the"].std() / 3


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path):
    def fit(**options):
        model = zoo.build("dcnn", **SMALL)
        model.fit(TEXTS, LABELS, epochs=2, verbose=0, **options)
        return model.word_vectors().vectors

    def interrupt(epoch, logs):
        if epoch:
            raise KeyboardInterrupt

    stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "progress", callbacks=[stop])
    assert_allclose(fit(checkpoint=tmp_path / "progress"), fit(), atol=1e-5)


@pytest.mark.parametrize("options", [{"weights": None}, {"channels": []}, {"recipe": "paper"}])
def test_the_random_start_has_one_plain_table(options):
    model = zoo.build("dcnn", **options)
    assert [weight.shape for weight in model.embedding.weights] == [(2, 48)]
    assert model.network.unread_channels is None


def test_the_random_start_keeps_the_recipe_that_old_checkpoints_were_written_for():
    expected = Recipe(learning_rate=3e-3, max_epochs=2, vector_range=0.01)
    assert zoo.build("dcnn", weights=None).recipe == expected


def test_freezing_holds_the_map_too():
    frozen = zoo.build("dcnn", freeze=True, **SMALL)
    before = frozen.word_vectors()["good"]
    frozen.fit(TEXTS, LABELS, epochs=1, verbose=0)
    assert_allclose(frozen.word_vectors()["good"], before, atol=1e-6)


def test_its_dropout_and_its_epochs_fall_as_the_data_grows():
    def trained(**options):
        model = zoo.build("dcnn", **SMALL | options)
        model.fit(TEXTS, LABELS, epochs=1, verbose=0)
        return model.predict(TEXTS[:4], verbose=0)

    usual = zoo.build("dcnn").recipe
    rates = ("dropout", "word_dropout", "vector_dropout")
    a_quarter = trained(**{name: getattr(usual, name) / 4 for name in rates})
    assert_allclose(trained(full_dropout_rows=len(TEXTS) // 4), a_quarter, atol=1e-6)
    assert [for_size(usual, rows, 2).max_epochs for rows in (160_000, 320_000, 10**6)] == [6, 3, 1]
