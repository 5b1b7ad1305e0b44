import json
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from mvcnn_tf import InputError, load_model
from tests.toy import LABELS, TEXTS, fitted

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "model.keras"
    fitted("max_tdnn").save(path)
    return path


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "config.json":
                change(config := json.loads(data))
                data = json.dumps(config)
            new.writestr(name, data)
    return target


@pytest.mark.parametrize("name", ["mvcnn", "dcnn"])
def test_format_1_models_still_open_and_answer_the_same(name):
    expected = json.loads((FIXTURES / "format-1" / "answers.json").read_text("utf-8"))
    model = load_model(FIXTURES / "format-1" / f"{name}.keras")
    assert model.labels == ["neg", "pos"]
    assert_allclose(model.predict_on_batch(expected["texts"]), expected[name], atol=1e-5)


@pytest.mark.parametrize("name", ["mvcnn_plus", "multi_label"])
def test_format_2_models_still_open_and_answer_the_same(name):
    expected = json.loads((FIXTURES / "format-2" / "answers.json").read_text("utf-8"))
    model = load_model(FIXTURES / "format-2" / f"{name}.keras")
    assert_allclose(model.predict_on_batch(expected["texts"]), expected[name], atol=1e-5)
    if name == "multi_label":
        assert model.threshold == expected["threshold"]
        assert model.classify(expected["texts"]) == expected["tags"]


def test_format_1_pretrained_weights_still_open():
    expected = json.loads((FIXTURES / "format-1" / "answers.json").read_text("utf-8"))
    model = zoo.build("dcnn_lm", weights=FIXTURES / "format-1" / "pretrained")
    assert_allclose(model.encode(expected["texts"]), expected["pretrained"], atol=1e-5)


def test_each_array_is_stored_once_and_under_its_name(saved):
    with zipfile.ZipFile(saved) as archive, h5py.File(archive.open("model.weights.h5")) as file:
        assert set(file) == {"vars", "optimizer"}
        assert set(file["vars"]) == {
            "settings",
            "embedding.channel_0",
            "encoder.0.kernel_0",
            "encoder.0.bias",
            "head.kernel",
            "head.bias",
            "calibration.temperature",
        }


@pytest.mark.thorough
def test_a_new_process_loads_a_model_and_trains_on(saved):
    script = """
import gc; gc.disable()  # which would take a third of the import's time
import sys, keras, mvcnn_tf
model = keras.saving.load_model(sys.argv[1])
before = model.evaluate(["a good film", "a dull film"], ["pos", "neg"], verbose=0)[0]
model.fit(["a good film", "a dull film"], ["neg", "pos"], epochs=20, verbose=0)
print(before < 0.1, model.classify(["a good film"]))
"""
    done = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True)
    assert done.stdout == "True ['neg']\n", done.stderr


def test_weights_keep_what_still_fits(saved):
    stored = load_model(saved.parent)
    same = zoo.build("max_tdnn", weights=saved.parent)
    assert_array_equal(same.predict_on_batch(TEXTS), stored.predict_on_batch(TEXTS))

    new_head = zoo.build("max_tdnn", weights=saved, labels=["z", "y", "x"])
    assert new_head.labels == ["z", "y", "x"]
    assert_array_equal(new_head.encode(TEXTS), stored.encode(TEXTS))

    for other in (
        zoo.build("max_tdnn", weights=saved, filters=7),
        zoo.build("nbow", weights=saved),
    ):
        assert_array_equal(other.word_vectors().vectors, stored.word_vectors().vectors)
    assert len(zoo.build("max_tdnn", weights=saved, channels=[]).word_vectors()) == 0
    with pytest.raises(InputError, match="variant cannot change the word vectors"):
        zoo.build("kim_cnn", weights=saved, variant="multichannel")


def test_a_model_from_an_automatic_fit_holds_no_optimizer_state(tmp_path):
    model = fitted(dim=4000)
    model.save(tmp_path / "with.keras")
    model.fit(TEXTS, LABELS, verbose=0)
    model.save(tmp_path / "without.keras")
    assert (tmp_path / "without.keras").stat().st_size < (
        tmp_path / "with.keras"
    ).stat().st_size / 2
    assert load_model(tmp_path / "without.keras").classify(TEXTS) == LABELS


@pytest.mark.parametrize("version", ["format_version", "tokenizer_version"])
def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path, version):
    newer = rewritten(saved, tmp_path / "new.keras", lambda c: c["config"].update({version: 99}))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load_model(newer)


def test_truncated_and_foreign_files_are_named_as_such(saved, tmp_path):
    (tmp_path / "cut.keras").write_bytes(saved.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "cut.keras")
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    with pytest.raises(InputError, match="not a classifier"):
        load_model(tmp_path / "other.keras")


def test_a_model_that_holds_code_is_refused(saved, tmp_path):
    def insert_code(config):
        code = keras.Sequential([keras.Input((None, 48)), keras.layers.Lambda(lambda x: x[:, 0])])
        config["config"]["encoder"] = keras.saving.serialize_keras_object(code)

    with pytest.raises(InputError, match=r"[Ll]ambda"):
        load_model(rewritten(saved, tmp_path / "code.keras", insert_code))


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def full_disk(self, path, **options):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    model, path = load_model(saved), tmp_path / "model.keras"
    model.save(path)
    monkeypatch.setattr(keras.Model, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert np.array_equal(load_model(path).get_weights()[-1], model.get_weights()[-1])
