"""A model takes the word pieces of its texts' languages, and keeps them wherever it goes."""

import contextlib
import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import mvcnn_runtime
import zoo
from mvcnn_runtime.portable import Classifier
from mvcnn_tf import load_model
from tests import toy
from tests.fixtures import write

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-4"
TEXTS = ["собака", "кошка", "лошадь", "小狗", "деньги", "банк", "зарплата", "银行"]
LABELS = ["animal"] * 4 + ["money"] * 4
# They share no word and no Chinese character with the training texts, and some no script.
UNSEEN = {
    "кролик": "animal",
    "猫咪": "animal",
    "puppy": "animal",
    "кредит": "money",
    "贷款": "money",
}
QUESTIONS = [*UNSEEN, *toy.AWKWARD, "我的小狗在银行里, собака!", "я" * 2 + "бы" * 200]


def tiny(**options):
    """With `weights=None` it has no pieces, and the English table would slow these tests."""
    model = toy.quick_model("mvcnn_plus", **toy.TINY_PLUS | options)
    model.network.takes_pieces = True
    return model


@pytest.fixture(scope="module")
def model():
    trained = tiny()
    trained.fit(TEXTS, LABELS, epochs=5, keep_best=True, verbose=0)
    return trained


def test_it_knows_words_that_it_was_not_trained_on(model):
    assert model.classify(list(UNSEEN)) == list(UNSEEN.values())
    assert model.explain("вот это кролик").words[0].text == "кролик"


def test_only_the_general_weights_bring_pieces_and_only_for_other_languages():
    general = zoo.build("mvcnn_plus")
    general.network.learn_pieces([text.split() for text in toy.TEXTS])
    assert general.network.piece_shape is None
    general.network.learn_pieces([[text] for text in TEXTS])
    assert general.network.piece_shape is not None
    assert not zoo.build("mvcnn_plus", word_pieces=False).network.takes_pieces
    assert not zoo.build("mvcnn_plus", weights=None).network.takes_pieces


@pytest.mark.thorough
def test_the_layers_and_each_export_answer_as_predict_does(model, tmp_path):
    expected = model.predict_on_batch(QUESTIONS)
    serve = tf.saved_model.load(model.export(tmp_path / "serving")).signatures["serving_default"]
    assert_allclose(serve(tf.constant(QUESTIONS))["probabilities"], expected, atol=1e-5)
    assert_allclose(model(tf.constant(QUESTIONS)), expected, atol=1e-5)
    readers = {"runtime": mvcnn_runtime.load, "onnx": Classifier, "litert": Classifier}
    for name, read in readers.items():
        exported = read(model.export(tmp_path / name, name))
        assert_allclose(exported.predict(QUESTIONS), expected, atol=1e-4, err_msg=name)
    quantized = mvcnn_runtime.load(model.export(tmp_path / "small", "runtime", quantize=True))
    assert_allclose(quantized.predict(QUESTIONS), expected, atol=0.03)


@pytest.mark.thorough
def test_training_on_adds_a_script_and_a_class_and_keeps_what_was_learned(model, tmp_path):
    model.save(tmp_path / "model.keras")
    heir = zoo.build("mvcnn_plus", weights=tmp_path / "model.keras")
    assert_allclose(heir.predict_on_batch(QUESTIONS), model.predict_on_batch(QUESTIONS), atol=1e-6)
    heir.fit(["βροχή", "χιόνι", "σκύλος", "τράπεζα"], ["sky", "sky", "animal", "money"], epochs=25)
    assert heir.classify(["snow", *TEXTS]) == ["sky", *LABELS]

    heir.save_weights(tmp_path / "model.weights.h5")
    (fresh := tiny()).load_weights(tmp_path / "model.weights.h5")
    assert_allclose(fresh.predict_on_batch(QUESTIONS), heir.predict_on_batch(QUESTIONS), atol=1e-6)


def test_a_text_may_have_several_labels():
    tagger = tiny()
    tags = [[label] for label in LABELS] + [["animal", "money"], []]
    tagger.fit([*TEXTS, "собака и деньги", "сегодня"], tags, epochs=25, verbose=0)
    assert tagger.classify(["кролик", "кредит"]) == [["animal"], ["money"]]


@pytest.mark.thorough
@pytest.mark.parametrize("began_with_pieces", [True, False])
def test_a_run_resumes_as_it_began(began_with_pieces, tmp_path):
    def fitted(takes_pieces, **options):
        model = tiny()
        model.network.takes_pieces = takes_pieces
        with contextlib.suppress(KeyboardInterrupt):
            model.fit(TEXTS, LABELS, epochs=2, verbose=0, **options)
        return model.get_weights()

    stop = keras.callbacks.LambdaCallback(on_epoch_begin=write.interrupt)
    fitted(began_with_pieces, checkpoint=tmp_path / "run.npz", callbacks=[stop])
    resumed = fitted(True, checkpoint=tmp_path / "run.npz")
    assert all(map(np.allclose, resumed, fitted(began_with_pieces)))


def test_a_weights_file_from_before_the_pieces_replaces_them():
    released = FIXTURE.with_name("f009bf9")
    model = toy.quick_model("mvcnn_plus", **write.PLUS)
    model.network.take_pieces((3, 2))
    model.train_on_batch(toy.TEXTS, toy.LABELS)
    model.network.take_words(load_model(released / "mvcnn_plus.keras").network.vocabulary.words)
    model.load_weights(released / "mvcnn_plus.weights.h5")
    expected = json.loads((released / "answers.json").read_text("utf-8"))["mvcnn_plus"]
    assert_allclose(model.predict_on_batch(write.QUESTIONS), expected["probabilities"], atol=1e-5)


def test_a_model_in_format_4_answers_as_before():
    answers = json.loads((FIXTURE / "answers.json").read_text("utf-8"))
    found = load_model(FIXTURE).predict_on_batch(list(answers))
    assert_allclose(found, list(answers.values()), atol=1e-5)
