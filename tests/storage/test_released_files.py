"""What release f009bf9 stored, with `tests/fixtures/write.py`, still opens and answers the same."""

import json
import pickle
import shutil
from pathlib import Path

import keras
import pytest
from numpy.testing import assert_allclose

import zoo
from mvcnn_tf import load_model
from tests.fixtures import write
from tests.fixtures.write import MODELS, QUESTIONS
from tests.toy import LABELS, TEXTS, quick_model

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "f009bf9"
ANSWERS = json.loads((RELEASED / "answers.json").read_text("utf-8"))
READY_LABELS = {
    "sst2": ["negative", "positive"],
    "sst5": ["negative", "neutral", "positive", "very negative", "very positive"],
    "subj": ["objective", "subjective"],
    "sentiment140": ["negative", "positive"],
    "trec": ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"],
}


def assert_answers(model, expected):
    found = write.answers_of(model)
    assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-5)
    assert_allclose(found["vectors"], expected["vectors"], atol=1e-5, rtol=1e-5)
    assert found["labels"] == expected["labels"]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_as_before_and_after_saving_it_again(name, tmp_path):
    model = keras.saving.load_model(RELEASED / f"{name}.keras")
    assert_answers(model, ANSWERS[name])
    model.save(tmp_path / "again.keras")
    again = load_model(tmp_path / "again.keras")
    for old, new in zip(model.get_weights(), again.get_weights(), strict=True):
        assert_allclose(new, old, atol=0)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["frozen", "multi_label", "dcnn", "highway"])
def test_the_same_models_in_format_3_answer_the_same(name):
    assert_answers(load_model(FIXTURES / "format-3" / f"{name}.keras"), ANSWERS[name])


def test_training_carries_on_from_a_stored_optimizer():
    model = load_model(RELEASED / "with_optimizer.keras")
    write.train_on(model)
    assert_answers(model, ANSWERS["with_optimizer"])


def test_an_unfinished_run_resumes_to_the_same_result(tmp_path):
    checkpoint = shutil.copy(RELEASED / "checkpoint.npz", tmp_path)
    assert_answers(write.fit_with_checkpoint(checkpoint), ANSWERS["checkpoint"])


def test_a_default_dcnn_takes_up_a_run_that_began_from_random_vectors(tmp_path):
    checkpoint = shutil.copy(RELEASED / "dcnn_checkpoint.npz", tmp_path)
    model = write.fit_with_checkpoint(checkpoint, model=write.default_dcnn())
    assert_answers(model, ANSWERS["dcnn_checkpoint"])


@pytest.mark.thorough
def test_a_default_dcnn_takes_the_weights_of_one_that_began_from_random_vectors():
    model = write.default_dcnn()
    model.fit(TEXTS, LABELS, epochs=1, keep_best=True, verbose=0)
    model.load_weights(RELEASED / "dcnn.keras")
    assert_answers(model, ANSWERS["dcnn"])


def test_a_pretraining_checkpoint_is_taken_up(tmp_path, caplog):
    checkpoint = shutil.copy(RELEASED / "pretraining.npz", tmp_path)
    with caplog.at_level("INFO"):
        assert_allclose(
            write.pretrain_with_checkpoint(checkpoint), ANSWERS["pretraining"], atol=1e-5
        )
    assert "Resuming" in caplog.text


def test_a_weights_file_fits_a_model_of_its_shape():
    model = quick_model("mvcnn_plus", **write.PLUS)
    model.fit(TEXTS, LABELS, epochs=1, keep_best=True, verbose=0)
    model.load_weights(RELEASED / "mvcnn_plus.weights.h5")
    assert_answers(model, ANSWERS["mvcnn_plus"])


def test_a_pretraining_folder_gives_its_weights():
    model = zoo.build("dcnn_lm", weights=RELEASED / "pretrained")
    assert_allclose(model.encode(QUESTIONS), ANSWERS["pretrained"], atol=1e-5)


def test_a_pickled_estimator_answers_as_before():
    estimator = pickle.loads((RELEASED / "estimator.pickle").read_bytes())
    assert_allclose(estimator.predict_proba(QUESTIONS), ANSWERS["estimator"], atol=1e-5)


@pytest.mark.parametrize("name", READY_LABELS)
def test_a_ready_classifier_keeps_its_columns_when_it_is_rebuilt(name):
    assert zoo.build("mvcnn_plus", weights=name).labels == READY_LABELS[name]
